"""What a stage declares, and what it hands back besides its files."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from dataworth.settings.root import Settings


@dataclass(frozen=True)
class Stage:
    """An entry of the table of stages.

    Code is named as "module:function" within `pipeline/stages/`, so that a run can be planned,
    and found to be done already, without loading any stage's libraries.

    Attributes
    ----------
    function : is called as ``function(run, folder, **needed)``, fills the folder, and returns an
        `Outcome`
    reads : the settings that decide its files: sections, keys, or functions of the settings
    ignores : keys within those sections that do not
    files : the user's files that it reads, whose content decides it too
    needs : the stages that decide its files, and come before it
    after : stages that only come before it
    gives : the argument through which stages that need this one get its result, and the function
        that reads that result from its folder
    check : is called as ``check(run)`` before anything slow starts, to refuse a bad request
    forecast : is called like `check`, if the stage is not stored, to warn of a long wait
    commit : is called as ``commit(run, folder)`` just before the outputs are published, also if
        the stage was stored, for what it changes outside its folder
    outputs : the files and folders that it publishes
    sometimes : those that it publishes in some runs only
    when : whether the settings turn it on
    each : makes it one stage for each name, which its function and forecast get as a last argument;
        its result is then a dictionary by name
    starts_workers : whether it always runs shards, so that workers should start early
    """

    name: str
    function: str
    reads: tuple[str | Callable[[Settings], Any], ...] = ()
    ignores: tuple[str, ...] = ()
    files: Callable[[Settings], Iterable[Path]] = lambda settings: ()
    needs: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    gives: tuple[str, str] | None = None
    check: str | None = None
    forecast: str | None = None
    commit: str | None = None
    outputs: tuple[str, ...] = ()
    sometimes: tuple[str, ...] = ()
    when: Callable[[Settings], bool] = lambda settings: True
    each: Callable[[Settings], Iterable[str]] | None = None
    starts_workers: bool = False


def stage_code(name: str) -> Callable[..., Any]:
    return resolve_name(f"dataworth.pipeline.stages.{name}")


@dataclass(frozen=True)
class Outcome:
    """`summary` and `notes` are shown in the terminal; `metrics` and `models` go to MLflow.

    `gate` says why the run must end with status 3, once all its outputs are written.
    `label` stands for the stage's name in MLflow.
    """

    summary: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    gate: str | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    models: dict[str, Any] = field(default_factory=dict)
    label: str | None = None
