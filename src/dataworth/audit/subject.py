"""What an audit is about: a model's decisions, logged ones, or both."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dataworth.audit.decisions import decide, favoured, model_inputs
from dataworth.audit.logged import Log, fit_stand_in, read_log, spelling
from dataworth.audit.population import Population
from dataworth.audit.records import Decision
from dataworth.qii.building import build_system
from dataworth.qii.system import System
from dataworth.settings.audit import AuditSettings


@dataclass(frozen=True)
class Subject:
    """Influence is always the model's. Rates are those of the `log`, if there is one."""

    model: Any
    inputs: pd.DataFrame
    system: System
    decision: Decision
    log: Log | None

    @property
    def favoured(self) -> np.ndarray:
        return self.log.favoured if self.log else favoured(self.system)

    @property
    def decided(self) -> np.ndarray:
        return self.log.known if self.log else np.ones(len(self.inputs), bool)

    @property
    def explainable(self) -> np.ndarray:
        """The model can give no reasons for a logged decision that it does not share."""
        return (self.favoured == favoured(self.system)) | ~self.decided


def make_subject(model: Any, population: Population, settings: AuditSettings, seed: int) -> Subject:
    """With logged decisions and no `model`, a stand-in is fitted."""
    log = read_log(population, settings)
    if log is None:
        inputs = model_inputs(model, population)
        return Subject(model, inputs, *decide(model, inputs, settings), log)
    if is_stand_in := model is None:
        model, names, agreement = fit_stand_in(population.columns[population.features], log, seed)
        inputs = population.columns[names]
        system = build_system(model, inputs, len(inputs), favourable=1)
        source = (
            "Influences, uses and reasons are those of a stand-in model, which was fitted to "
            f"imitate them and gets {agreement:.1%} of them right. "
            "Set model.uri to audit the real one."
        )
    else:
        inputs = model_inputs(model, population)
        system, _ = decide(model, inputs, _as_logged(model, inputs, log, settings))
        agreement = float(np.mean((favoured(system) == log.favoured)[log.known]))
        source = (
            f"Influences are the model's, which agrees with {agreement:.1%} of them. "
            f"For it, t{system.rule.describe()[1:]}"
        )
    assumed = spelling(settings.favourable) != spelling(log.favourable)
    text = f"The decisions are logged in {log.column}, where “{log.favourable}” is favourable"
    decision = Decision(
        favourable=log.favourable,
        threshold=system.rule.threshold,
        assumed=assumed,
        rate=log.favoured[log.known].mean(),
        text=f"{text}{' (assumed; audit.favourable names it)' * assumed}. {source}",
        column=log.column,
        stand_in=is_stand_in,
        agreement=agreement,
    )
    return Subject(model, inputs, system, decision, log)


def _as_logged(
    model: Any, inputs: pd.DataFrame, log: Log, settings: AuditSettings
) -> AuditSettings:
    """The model's outputs may be named otherwise than the log's, and are matched by agreement."""
    system = build_system(model, inputs, len(inputs))
    readings, logged = system.readings[log.known], log.favoured[log.known]
    centred = logged - logged.mean()
    if system.rule.classes is None:
        is_high = readings @ centred >= 0
        # Unless a threshold is set, the model favours as many as the log does.
        cut = float(np.quantile(readings, 1 - logged.mean() if is_high else logged.mean()))
        changes = {"favourable": "high" if is_high else "low", "threshold": cut}
        return settings.model_copy(
            update=changes | settings.model_dump(include={"threshold"}, exclude_none=True)
        )
    labels = system.rule.labels
    best = int(np.bincount(readings, centred, len(labels)).argmax())
    # A model's 1 may be a default where the log's 1 is an approval, so 0 and 1 prove nothing.
    named = {spelling(settings.favourable)} - {"0", "1"}
    favourable = next((label for label in labels if spelling(label) in named), labels[best])
    return settings.model_copy(update={"favourable": favourable})
