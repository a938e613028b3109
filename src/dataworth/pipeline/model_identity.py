"""What a model's name stands for today: an alias can move, and a module can be edited."""

from importlib.util import find_spec
from pathlib import Path

from dataworth.base.hashing import file_hash
from dataworth.settings.root import Settings


def model_identity(settings: Settings) -> str | None:
    if settings.model.uri:
        from dataworth.services.mlflow_models import outside_model_identity

        return outside_model_identity(settings)
    module = (settings.model.name or "").replace(":", ".").rpartition(".")[0]
    if not module or module.startswith("sklearn."):
        return None
    try:
        spec = find_spec(module)
    except (ImportError, ValueError):
        return None  # Refused by name when the estimator is made.
    return file_hash(Path(spec.origin)) if spec and spec.origin and spec.has_location else None
