"""papers/params.yaml, and where each experiment's files go."""

from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from pydantic import BaseModel, Field
from ruamel.yaml import YAML

ROOT = Path(__file__).parent.parent
OUT = ROOT / "reports" / "papers"


class Experiment(BaseModel, extra="forbid"):
    title: str
    code: str
    data: str | None = None
    options: dict[str, Any] = {}

    @property
    def module(self) -> ModuleType:
        return import_module(f"papers.{self.code}")


class Settings(BaseModel, extra="forbid"):
    seeds: int = Field(ge=2)
    workers: int
    public_data: Path | None
    stages: dict[str, dict[str, Experiment]]

    @property
    def public_folder(self) -> Path | None:
        return self.public_data and ROOT / self.public_data.expanduser()

    def only(self, stages: Iterable[str], **changes: Any) -> Self:
        chosen = {stage: self.stages[stage] for stage in stages}
        return self.model_copy(update={"stages": chosen, **changes})


def read_settings() -> Settings:
    return Settings(**YAML(typ="safe").load(ROOT / "papers" / "params.yaml"))


def points_file(out: Path, stage: str, name: str) -> Path:
    return out / "points" / stage / f"{name}.csv"


def reason_file(out: Path, stage: str, name: str) -> Path:
    """Written in place of the points of an experiment that was not run."""
    return out / "points" / stage / f"{name}.not-run.txt"
