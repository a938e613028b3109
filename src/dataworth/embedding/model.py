"""Which pretrained model a name stands for, and where its files are."""

import re
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Self

from dataworth.base.errors import InputError
from dataworth.base.hashing import file_hash, json_hash
from dataworth.base.logs import logger

# Settings, vocabularies and plain weights. Code and pickles are never fetched.
WANTED = ["*.json", "*.txt", "*.model", "*model.safetensors", "model-*.safetensors"]
_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(@\w[\w./-]*)?")


@dataclass(frozen=True)
class EmbeddingModel:
    """One revision of a model. Logged models hold this class, so a new field needs a default.

    `revision` is a commit on the Hugging Face hub, or for a `local` folder a hash of its files.
    """

    name: str
    revision: str
    local: bool
    of_images: bool = False

    def folder(self) -> Path:
        """Where the files are on this machine, after a download if need be."""
        _check_libraries()
        if not self.local:
            return _snapshot(self.name, self.revision)
        if not Path(self.name).is_dir() or _folder_revision(Path(self.name)) != self.revision:
            raise InputError(
                f"The model that embedded these rows is no longer in {self.name} on this machine; "
                "put it there, or run again."
            )
        return Path(self.name)

    def from_anywhere(self) -> Self:
        """The same model, for a process whose current folder may differ."""
        return replace(self, name=str(Path(self.name).resolve())) if self.local else self


def find_model(name: str) -> EmbeddingModel:
    """`name` is a folder, or a model on the hub, with "@" and a revision after it if wanted."""
    _check_libraries()
    if Path(name).is_dir():
        return EmbeddingModel(name, _folder_revision(Path(name)), local=True)
    if not _HUB_NAME.fullmatch(name):
        raise InputError(f"There is no folder {name}; correct the model in data.embed.")
    repository, _, revision = name.partition("@")
    return EmbeddingModel(repository, _snapshot(repository, revision or None).name, local=False)


def needs_download(name: str) -> bool:
    """Whether `name` may be that of a model on the hub which this machine lacks."""
    if Path(name).is_dir() or not _HUB_NAME.fullmatch(name) or not find_spec("huggingface_hub"):
        return False
    from huggingface_hub import try_to_load_from_cache

    repository, _, revision = name.partition("@")
    found = try_to_load_from_cache(repository, "config.json", revision=revision or None)
    return not isinstance(found, str)


def _check_libraries() -> None:
    if not all(map(find_spec, ("torch", "transformers"))):
        raise InputError(
            "data.embed needs torch and transformers; run `pip install 'dataworth[embed]'`."
        )


@cache
def _snapshot(repository: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    try:
        if needs_download(f"{repository}@{revision or 'main'}"):
            logger.warning("Downloading the model %s.", repository)
        with disable_progress_bars():
            return Path(snapshot_download(repository, revision=revision, allow_patterns=WANTED))
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].partition(". ")[0]
        raise InputError(
            f"{repository} is no folder here, and could not be fetched from the Hugging Face hub "
            f"({cause}); correct the model in data.embed, or name a folder that holds it."
        ) from error


def _folder_revision(folder: Path) -> str:
    if not (folder / "config.json").is_file():
        raise InputError(
            f"{folder} holds no config.json; name in data.embed a folder that `save_pretrained` "
            "wrote."
        )
    files = [*folder.glob("[!.]*"), *folder.glob("[!.]*/[!.]*")]
    wanted = [file for file in files if any(fnmatch(file.name, pattern) for pattern in WANTED)]
    return json_hash({file.relative_to(folder).as_posix(): file_hash(file) for file in wanted})
