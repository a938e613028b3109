"""Models in MLflow's format. Only these functions' callers pay for importing it."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from dataworth.base.errors import InputError
from dataworth.base.hashing import file_hash, folder_hashes, json_hash
from dataworth.services.environment import switch_telemetry_off
from dataworth.services.mlflow_store import (
    TRACKING_URI,
    open_own_database,
    tracking_database,
    tracking_uri,
    users_uri,
)
from dataworth.services.model_code import imported_code, modules_of
from dataworth.settings.root import Settings

_choosing_uri = threading.Lock()


def save_model(model: Any, folder: Path) -> None:
    """With the releases of the libraries that it needs, and the user's own modules."""
    import mlflow.sklearn
    import skops.io

    code = imported_code([*modules_of(model), "sklearn", "skops"])
    releases = {"dataworth": version("dataworth"), **dict(sorted(code.releases.items()))}
    with TemporaryDirectory() as sources:
        code.write(Path(sources))
        mlflow.sklearn.save_model(
            model,
            folder,
            serialization_format="skops",
            skops_trusted_types=skops.io.get_untrusted_types(data=skops.io.dumps(model)),
            # MLflow takes seconds to infer these.
            pip_requirements=[f"{name}=={release}" for name, release in releases.items()],
            code_paths=sorted(map(str, Path(sources).iterdir())) or None,
        )


def outside_model_identity(settings: Settings) -> str:
    path = Path(str(settings.model.uri))
    if path.exists():
        # Loading a model with code of its own leaves bytecode beside that code.
        hashes = folder_hashes(path) if path.is_dir() else {"": file_hash(path)}
        return json_hash({name: one for name, one in hashes.items() if "__pycache__" not in name})
    with _reading_model(settings) as mlflow:
        return json_hash(mlflow.models.Model.load(settings.model.uri).to_yaml())


def load_outside_model(settings: Settings) -> Any:
    from dataworth.models.fitted import load_model

    with _reading_model(settings):
        return load_model(settings.model.uri, settings.model.columns)


@contextmanager
def _reading_model(settings: Settings) -> Iterator[Any]:
    switch_telemetry_off()
    import mlflow
    from mlflow.exceptions import MlflowException

    try:
        with _looking_in_store(settings):
            yield mlflow
    except (MlflowException, OSError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(
            f"No model could be read from {settings.model.uri} ({cause}); "
            "correct model.uri or MLFLOW_TRACKING_URI."
        ) from error


@contextmanager
def _looking_in_store(settings: Settings) -> Iterator[None]:
    """Unless the user names a server, `models:/` and `runs:/` mean the runs that we logged."""
    with _choosing_uri:
        if users_uri() or not str(settings.model.uri).startswith(("models:", "runs:")):
            yield
            return
        store = settings.output.store_folder
        if not tracking_database(store).exists():
            raise FileNotFoundError(f"{TRACKING_URI} is not set, and no run is logged in {store}")
        open_own_database(store)
        os.environ[TRACKING_URI] = tracking_uri(store)
        try:
            yield
        finally:
            del os.environ[TRACKING_URI]
