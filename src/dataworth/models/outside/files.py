"""Models in files and in MLflow.

A pickle, a skops file and an MLflow model can run their author's code when they are loaded. The
formats of XGBoost, LightGBM, CatBoost and ONNX hold only data.
"""

import json
import os
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from dataworth.base.errors import InputError
from dataworth.models.outside.declared import PythonFunction, with_signature
from dataworth.models.outside.onnx_models import Onnx

# Loaded as themselves, these keep their probabilities and their fast paths.
OWN_FLAVOURS = ("sklearn", "xgboost", "lightgbm", "catboost", "onnx")


class Format(NamedTuple):
    name: str
    load: Callable[[Path], Any]
    runs_code: bool = False


def _xgboost(path: Path) -> Any:
    import xgboost

    content = bytearray(path.read_bytes())
    booster = xgboost.Booster(model_file=content)
    if not (saved_by := booster.attr("scikit_learn")):
        return booster
    # As an estimator, it predicts with the rounds that early stopping chose.
    classifies = json.loads(saved_by).get("_estimator_type") == "classifier"
    estimator = xgboost.XGBClassifier() if classifies else xgboost.XGBRegressor()
    estimator.load_model(content)
    return estimator


def _lightgbm(path: Path) -> Any:
    import lightgbm

    text = path.read_text(encoding="utf-8")
    # Given a file that was cut short, LightGBM ends the process.
    if "\nend of trees" not in text:
        raise ValueError("the file is cut short")
    return lightgbm.Booster(model_str=text)


def _catboost(path: Path) -> Any:
    import catboost

    with path.open("rb") as file:
        kind = "cbm" if file.read(3) == b"CBM" else "json"
    return catboost.CatBoost().load_model(str(path), kind)


def _skops(path: Path) -> Any:
    import skops.io

    return skops.io.load(path, trusted=skops.io.get_untrusted_types(file=path))


def _pickle(path: Path) -> Any:
    import joblib

    return joblib.load(path)


XGBOOST, CATBOOST = Format("XGBoost", _xgboost), Format("CatBoost", _catboost)
PICKLE = Format("pickle", _pickle, runs_code=True)
# A file's first bytes say what it is, since the libraries accept any name for it.
BY_START = {
    b"CBM": CATBOOST,
    b"tree": Format("LightGBM", _lightgbm),
    b"PK": Format("skops", _skops, runs_code=True),
    b"\x08": Format("ONNX", Onnx),
    # Plain, or compressed in one of joblib's ways.
    **dict.fromkeys(
        [b"\x80", b"\x78", b"\x1f\x8b", b"BZh", b"\xfd7z", b"\x5d\0", b'\x04"M'], PICKLE
    ),
}


def format_of(path: Path) -> Format:
    with path.open("rb") as file:
        start = file.read(256)
    if start.startswith(b"{"):
        if b"learner" in start or b"Config" in start:
            return XGBOOST
        if b"ctr_data" in start or b"features_info" in start:
            return CATBOOST
    for first, found in BY_START.items():
        if start.startswith(first):
            return found
    raise InputError(
        f"{path} is no model that can be read: give a file written by save_model of XGBoost (JSON "
        "or UBJSON), LightGBM or CatBoost, an ONNX, skops, joblib or pickle file, or an MLflow "
        "folder."
    )


def runs_code(source: str | Path) -> bool:
    """Whether loading the model at this path or URI could run its author's code."""
    return not os.path.isfile(source) or format_of(Path(source)).runs_code  # noqa: PTH113


def read_model(source: str | Path) -> Any:
    """The model in this file, or the one that MLflow holds at this URI or folder."""
    # Unlike Path's, this test takes a URI of any length.
    if not os.path.isfile(source):  # noqa: PTH113
        return _refusing(_logged, str(source), "an MLflow model")
    if Path(source).name == "MLmodel":
        return read_model(Path(source).parent)
    found = format_of(Path(source))
    return _refusing(found.load, Path(source), f"a model in {found.name}'s format")


def _refusing(load: Callable[[Any], Any], source: str | Path, what: str) -> Any:
    try:
        return load(source)
    except InputError:
        raise
    except ModuleNotFoundError as error:
        raise InputError(
            f"The model at {source} needs the module {error.name}: install it."
        ) from error
    except Exception as error:
        # Each library has errors of its own, and a pickle can raise any.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(
            f"{source} cannot be read as {what} ({cause}): correct the path, or save it again."
        ) from error


def _logged(uri: str) -> Any:
    if ":" not in uri and not Path(uri).exists():
        raise InputError(f"No MLflow model or model file is at {uri}: correct the path.")
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    import mlflow

    logged = mlflow.models.Model.load(uri)
    flavour = next((name for name in OWN_FLAVOURS if name in logged.flavors), "pyfunc")
    model = import_module(f"mlflow.{flavour}").load_model(uri)
    return with_signature(
        PythonFunction(model) if flavour == "pyfunc" else model, logged.get_input_schema()
    )


def from_pyfunc(loaded: Any) -> Any:
    """A model that the user loaded with `mlflow.pyfunc`, which would give only its labels."""
    own = any(name in loaded.metadata.flavors for name in OWN_FLAVOURS if name != "onnx")
    model = loaded.get_raw_model() if own else PythonFunction(loaded)
    return with_signature(model, loaded.metadata.get_input_schema())
