"""A model or a metric as JSON that is the same in every process, and differs where they do."""

import hashlib
import inspect
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator

from dataworth.models.presets import is_torch_module

# These change how a model runs, and not what it learns.
_OF_NO_EFFECT = {"n_jobs", "nthread", "thread_count", "verbose", "verbosity", "silent", "memory"}


def describe(thing: Any, seed: int, within: tuple[int, ...] = ()) -> Any:
    """`seed` is what an unset `random_state` stands for. `within` ends a walk in circles."""
    if isinstance(thing, np.generic):
        thing = thing.item()
    if isinstance(thing, float) and thing.is_integer():
        return int(thing)
    if thing is None or isinstance(thing, str | int | float):
        return thing
    if id(thing) in within:
        return "itself"
    inner = partial(describe, seed=seed, within=(*within, id(thing)))
    if isinstance(thing, Mapping):
        return sorted(([inner(key), inner(part)] for key, part in thing.items()), key=str)
    if isinstance(thing, set | frozenset):
        return sorted(map(inner, thing), key=str)
    if isinstance(thing, list | tuple):
        return list(map(inner, thing))
    name = thing if isinstance(thing, type) or inspect.isroutine(thing) else type(thing)
    return [_path(name), inner(_parts(thing, seed))]


def _path(named: Any) -> str:
    """Without the modules in between, which libraries rearrange."""
    return f"{str(getattr(named, '__module__', '')).partition('.')[0]}.{named.__qualname__}"


def _parts(thing: Any, seed: int) -> Any:
    if isinstance(thing, FunctionType):
        return _of_function(thing)
    if isinstance(thing, CodeType):
        return [thing.co_code.hex(), thing.co_consts, thing.co_names]
    if isinstance(thing, MethodType):
        return [thing.__self__, thing.__func__]
    if isinstance(thing, partial):
        return [thing.func, thing.args, thing.keywords]
    if inspect.ismodule(thing):
        return thing.__name__
    if isinstance(thing, type) or inspect.isroutine(thing):
        return None
    if isinstance(thing, pd.DataFrame | pd.Series | np.ndarray):
        return _of_cells(thing)
    if is_torch_module(thing):
        fixed = [weights for weights in thing.parameters() if not weights.requires_grad]
        return [str(thing), [weights.cpu().numpy() for weights in fixed]]
    if isinstance(thing, FrozenEstimator):
        return vars(thing.estimator)
    if hasattr(thing, "get_params"):
        return _changed_parameters(thing, seed)
    if getattr(thing, "__dict__", None):
        return vars(thing)
    with suppress(Exception):  # What cannot be pickled, such as a lock, holds no setting.
        return joblib.hash(thing)
    return None


def _of_function(function: FunctionType) -> Any:
    """A library's function is known by its name. One's own may be any lambda, or be edited."""
    used = inspect.getclosurevars(function)
    if {"site-packages", "dist-packages"} & {*Path(function.__code__.co_filename).parts}:
        return getattr(function, "__wrapped__", None) or used.nonlocals
    defaults = [function.__defaults__, function.__kwdefaults__]
    return [function.__code__, defaults, used.nonlocals, used.globals]


def _of_cells(table: Any) -> Any:
    cells = np.asarray(table)
    text = str(cells.tolist()).encode() if cells.dtype == object else cells.tobytes()
    return [cells.shape, hashlib.sha256(text).hexdigest()]


def _changed_parameters(estimator: Any, seed: int) -> dict[str, Any]:
    """Only these, so that a parameter which its library adds later changes no id."""
    signature = inspect.signature(type(estimator)).parameters
    changed = {}
    for name, given in estimator.get_params(deep=False).items():
        default = signature[name].default if name in signature else None
        usual = [default, None, seed] if name == "random_state" else [default]
        if name not in _OF_NO_EFFECT and str(describe(given, seed)) not in {
            str(describe(one, seed)) for one in usual
        }:
            changed[name] = given
    return changed
