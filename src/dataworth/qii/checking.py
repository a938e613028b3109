"""A fast path is used only after it has matched the model itself, on the rows at hand."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dataworth.models import links
from dataworth.models.fitted import refusing_a_misfit
from dataworth.models.known import Unsupported
from dataworth.models.linear import CLASSIFIERS, REGRESSORS, Linear, to_linear
from dataworth.models.outside.boosters import Boosted
from dataworth.models.trees.convert import converter_of, to_ensemble
from dataworth.models.trees.ensemble import Ensemble
from dataworth.qii.encoding import encode_once, is_indifferent, split_pipeline
from dataworth.qii.forest import without_own_trees
from dataworth.qii.inputs import MatrixInputs, mix_cells
from dataworth.qii.rule import Rule
from dataworth.qii.system import MIXED, System

MIXED_ROWS, REPEATED_ROWS = 512, 2048
# Scores may differ by this share of their size, since a library may add in single precision.
TOLERANCE = 1e-5
UNCHANGED = "use the library's own class, unchanged since it was fitted"
MISMATCH = "its fast form does not give the model's own outputs on these rows", UNCHANGED
SUBCLASS = "it is a subclass, which may predict anything", UNCHANGED
RANDOM = (
    "The model gives the same row different outputs, at random or by the rows beside it. "
    "Influences are therefore sampled and never exact, and the seed does not fix the model's draws."
)


class Probe(NamedTuple):
    """Rows that each mix a person and a donor, from nearly all one to nearly all the other."""

    people: np.ndarray
    donors: np.ndarray
    replaced: np.ndarray

    @classmethod
    def of(cls, system: System) -> "Probe":
        rng = np.random.default_rng(0)
        people, donors = rng.integers(len(system.codes), size=(2, MIXED_ROWS))
        shares = np.linspace(0, 1, MIXED_ROWS)[:, None]
        return cls(people, donors, rng.random((MIXED_ROWS, system.n_inputs)) < shares)


def with_fast_path(plain: System) -> System:
    """The same system in the quickest form that matches it, or with a note on why there is none."""
    steps, last = split_pipeline(plain.estimator)
    core = last.model if isinstance(last, Boosted) else last
    system, notes = plain, []
    try:
        probe = Probe.of(plain)
        system = _encoded(plain, steps, last, probe)
        system = _with_form(system, core, probe)
    except Unsupported as refusal:
        if _is_like_a_fast_one(core) or (steps and system is plain and is_indifferent(last)):
            notes.append(
                f"The model is called on every mixed row, which is slow, because {refusal.cause}. "
                f"For the fast path, {refusal.fix}."
            )
    if system.linear or system.ensemble or not _is_random(plain):
        return replace(system, notes=tuple(notes))
    return replace(plain, random=True, notes=(RANDOM,))


def _is_like_a_fast_one(model: Any) -> bool:
    kinds = type(model).__mro__
    return any(kind in CLASSIFIERS + REGRESSORS or converter_of(kind) for kind in kinds)


def _encoded(plain: System, steps: list, last: Any, probe: Probe) -> System:
    with _unsupported_if_failing():
        inputs = encode_once(steps, last, plain.inputs, len(plain.codes))
    if inputs is None:
        raise Unsupported(*SUBCLASS)
    system = replace(plain, estimator=last, inputs=inputs)
    if last is not plain.estimator or type(inputs) is not type(plain.inputs):
        with refusing_a_misfit(plain.estimator, MIXED):
            expected = _finest(plain, probe)
        with _unsupported_if_failing():
            _check_close(_finest(system, probe), expected)
    return system


def _with_form(system: System, core: Any, probe: Probe) -> System:
    rule, inputs = system.rule, system.inputs
    with _unsupported_if_failing():
        linear = to_linear(core, rule.probability or rule.threshold is not None)
        if linear and isinstance(inputs, MatrixInputs):
            linear = linear.raw_score(rule.scored[0]) if rule.scored else linear
            _check_form(system, linear, inputs.matrix, probe)
            return replace(system, linear=linear)
        if ensemble := to_ensemble(core, inputs.take(slice(None))):
            ensemble = ensemble.raw_score(rule.scored[0]) if rule.scored else ensemble
            if rule.classes is None and ensemble.link is links.LOGISTIC:
                ensemble = replace(ensemble, link=links.SHARE_AS_AMOUNT)
            _check_form(system, ensemble, ensemble.cells, probe)
            estimator = without_own_trees(system.estimator, ensemble)
            return replace(system, estimator=estimator, ensemble=ensemble)
    if linear:
        raise Unsupported("its columns are not plain numbers", "give them as floats")
    raise Unsupported(*SUBCLASS)


def _check_form(system: System, form: Linear | Ensemble, cells: np.ndarray, probe: Probe) -> None:
    """Its readings must match on every row as it stands, and its scores too on mixed rows."""
    rule = system.rule
    _check_readings(rule, form.scores(form.sums(cells)), system.readings)
    sums = form.sums(mix_cells(cells, system.inputs.owners, *probe))
    scores, mixed = form.scores(sums), system.inputs.mix(*probe)
    if rule.classes is None:
        _check_close(scores, rule.amounts(system.estimator, mixed))
        return
    if isinstance(form, Linear) and not (rule.probability or rule.threshold):
        _check_close(sums, system.estimator.decision_function(mixed).reshape(len(sums), -1))
    else:
        _check_close(scores, system.estimator.predict_proba(mixed))
    if not (rule.probability or rule.threshold):
        _check_readings(rule, scores, rule.read(system.estimator, mixed))


def _check_readings(rule: Rule, scores: np.ndarray, expected: np.ndarray) -> None:
    readings = rule.from_scores(scores)
    if rule.numeric or rule.probability:
        _check_close(readings, expected)
    elif ((readings != expected) & ~rule.in_doubt(scores, TOLERANCE)).any():
        raise Unsupported(*MISMATCH)


def _check_close(found: np.ndarray, expected: np.ndarray) -> None:
    if found.shape != expected.shape or not are_close(found, expected):
        raise Unsupported(*MISMATCH)


def are_close(found: np.ndarray, expected: np.ndarray) -> bool:
    return bool(np.abs(found - expected).max() <= TOLERANCE * np.abs(expected).max())


def _finest(system: System, probe: Probe) -> np.ndarray:
    """The output that shows a difference soonest."""
    rows, estimator = system.inputs.mix(*probe), system.estimator
    methods = ["decision_function", "predict_proba", "predict"]
    if isinstance(split_pipeline(estimator)[1], Boosted):
        methods = methods[1:]
    name = next(name for name in methods if hasattr(estimator, name))
    if name == "predict" and system.rule.classes is not None:
        return system.rule.read(estimator, rows)
    return np.asarray(getattr(estimator, name)(rows), float)


def _is_random(system: System) -> bool:
    """Rows are read again, in another order and in other company."""
    n_rows = len(system.codes)
    rows = np.resize(
        np.random.default_rng(0).permutation(n_rows), min(REPEATED_ROWS, 32 * n_rows + 1)
    )
    unchanged = np.zeros((len(rows), system.n_inputs), bool)
    again = system.rule.read(system.estimator, system.inputs.mix(rows, rows, unchanged))
    expected = system.readings[rows]
    return bool(np.abs(again - expected).max() > 10 * TOLERANCE * np.abs(expected).max())


@contextmanager
def _unsupported_if_failing() -> Iterator[None]:
    """A fast path reads a library's insides, which a new release may change."""
    try:
        yield
    except Unsupported:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: " + str(error).partition("\n")[0]
        raise Unsupported(
            f"its insides could not be read ({cause})",
            "use a release of its library that dataworth knows",
        ) from error
