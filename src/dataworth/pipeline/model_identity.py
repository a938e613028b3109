"""What a model's name stands for today: an alias can move, and a module can be edited."""

from pathlib import Path

from dataworth.base.hashing import json_hash
from dataworth.services.mlflow_models import load_outside_model, outside_model_identity
from dataworth.services.model_code import ModelCode, imported_code, modules_of
from dataworth.settings.root import Settings

# Each has a preset of its name.
BOOSTING_LIBRARIES = ("catboost", "lightgbm", "xgboost")


def model_identity(settings: Settings) -> str | None:
    """None for scikit-learn's models, which the version of our own code covers."""
    if uri := settings.model.uri:
        content = outside_model_identity(settings)
        # One on a server is not fetched just to ask.
        held = modules_of(load_outside_model(settings)) if Path(uri).exists() else ()
        return json_hash(
            content, imported_code([*held, *BOOSTING_LIBRARIES, "onnxruntime"]).digest()
        )
    code = model_code(settings)
    return code.digest() if code != ModelCode() else None


def model_code(settings: Settings) -> ModelCode:
    """The code behind model.name."""
    name = (settings.model.name or "").replace(":", ".")
    is_outside = name in BOOSTING_LIBRARIES or ("." in name and not name.startswith("sklearn."))
    return imported_code([name] if is_outside else [])
