"""What the settings in someone else's output folder may make us import and call."""

import os
import re
from importlib import import_module
from pathlib import Path
from typing import Any

from dataworth.base.errors import InputError
from dataworth.embedding.model import needs_download
from dataworth.models.presets import PRESETS
from dataworth.pipeline.model_identity import BOOSTING_LIBRARIES
from dataworth.settings.root import Settings

# Through these, the libraries' own estimators read or write files, or open connections.
_REACHING_OUT = re.compile(
    r"file|path|_dir|memory|machine|port$|callback|config|snapshot|^(input|output)_|^save_|^node_"
    r"|^fs$|^forced_splits$|^(workers|nodes|mlist)$"
)
# No dotted name, path or space. LightGBM joins its parameters with spaces and splits them again.
_PLAIN_TEXT = re.compile(r"([\w:;,=+()\[\]-]|\.(?=\d))*")


def refuse_foreign_code(settings: Settings, out: Path) -> None:
    # The current folder may be theirs, and Python would put it first on the workers' path.
    os.environ["PYTHONSAFEPATH"] = "1"
    if named := _foreign_code(settings):
        raise InputError(
            f"The run in {out} names {named}, which could run its author's code on this machine; "
            "if you made that folder, or trust whoever did, add --trust."
        )
    if absent := [name for name in settings.data.embed.values() if needs_download(name)]:
        raise InputError(
            f"The run in {out} names the model {absent[0]!r} (data.embed), which this machine "
            "lacks; add --trust to allow its download."
        )


def _foreign_code(settings: Settings) -> str | None:
    model = settings.model
    if model.uri:
        return f"the model at {model.uri!r} (model.uri)"
    if model.name and model.name not in PRESETS and not _is_known_estimator(model.name):
        return f"{model.name!r} (model.name)"
    for key, value in model.model_dump(exclude={"name", "uri"}).items():
        for name, given in value.items() if isinstance(value, dict) else ():
            if not _is_plain(name, given):
                return f"{given!r} (model.{key}.{name})"
    return None


def _is_known_estimator(path: str) -> bool:
    """Only a library's public module is imported, and no chain of attributes is followed."""
    import sklearn

    module, _, name = path.replace(":", ".").rpartition(".")
    library, *below = module.split(".")
    if library == "sklearn" and below and below[0] in sklearn.__all__:
        public = f"sklearn.{below[0]}"
    elif library in BOOSTING_LIBRARIES:
        public = library
    else:
        return False
    try:
        kind = getattr(import_module(public), name, None)
    except ImportError:
        # Making the model says that the library is missing.
        return module in BOOSTING_LIBRARIES
    is_estimator = isinstance(kind, type) and hasattr(kind, "fit") and hasattr(kind, "predict")
    return is_estimator and module in (public, kind.__module__)


def _is_plain(name: str, value: Any) -> bool:
    if not name.isidentifier() or (value and _REACHING_OUT.search(name.lower())):
        return False
    if isinstance(value, dict):
        by_label = name.startswith("class_weight")
        return all(_is_plain("weight" if by_label else key, one) for key, one in value.items())
    if isinstance(value, list):
        return all(_is_plain(name, one) for one in value)
    return not isinstance(value, str) or bool(_PLAIN_TEXT.fullmatch(value))
