"""What each column is for, by the settings."""

import re
from dataclasses import dataclass

from dataworth.base.errors import InputError
from dataworth.base.names import find_column, match_column
from dataworth.settings.data import ColumnType, DataSettings

# Row names: a header left blank, that blank as pandas or R read and saved it again, or jsonlite's.
ROW_NAMES = re.compile(r"unnamed( \d+)?|Unnamed: \d+(\.\d+)*|\.\.\.1|_row")


@dataclass(frozen=True)
class Roles:
    """Columns as the files spell them. Lists are sorted, so that the files' order has no effect."""

    target: str  # "" if there is none
    id: str | None
    provider: str | None
    weight: str | None
    split_by: str | None
    time: str | None
    inputs: list[str]
    excluded: list[str]
    types: dict[str, ColumnType | None]  # of every column to be typed; None is inferred


def assign_roles(
    header: list[str], settings: DataSettings, unusable: dict[str, str], notes: list[str]
) -> Roles:
    """`unusable` has the stored type of each column that could not be read."""
    known = sorted(header)

    def column(name: str) -> str:
        return find_column(name, known, str(settings.train))

    target = column(settings.target) if settings.target else ""
    id_column, provider, weight = (
        column(name) if name else None for name in (settings.id, settings.provider, settings.weight)
    )
    split_by, time = (column(name) if name else None for name in (settings.split_by, settings.time))
    # A group that is never on both sides is of no use to a model.
    excluded = set(map(column, [*settings.exclude, *filter(None, [split_by])])) - {
        id_column,
        provider,
    }
    if target in (id_column, provider, weight, time, *excluded):
        raise InputError(
            f"The target {target!r} cannot also be the id, the provider, the weight, the "
            "time, data.split_by or excluded; give it one role."
        )
    others = {target, id_column, provider, weight, *excluded}
    inputs = [name for name in known if name not in others]
    if reasons := _no_inputs(inputs, settings, unusable):
        notes += [f"Column {name!r} {reason}." for name, reason in reasons.items()]
        excluded |= set(reasons)
        inputs = [name for name in inputs if name not in reasons]
    if not inputs:
        raise InputError(
            f"{settings.train} has no input left beside the target; exclude fewer columns."
        )
    declared = {column(name): kind for name, kind in settings.types.items()}
    declared |= dict.fromkeys(map(column, settings.embed), "text")
    if settings.labels and target:
        declared[target] = "text"
    types = {name: declared.get(name) for name in [*inputs, *sorted(excluded), target] if name}
    if time:
        types[time] = declared.get(time)
    return Roles(
        target, id_column, provider, weight, split_by, time, inputs, sorted(excluded), types
    )


def _no_inputs(
    inputs: list[str], settings: DataSettings, unusable: dict[str, str]
) -> dict[str, str]:
    """The columns that the file itself shows to be no inputs, and why."""
    reasons = {
        name: f"is of type {unusable[found]}, which no model can use, so it is withheld"
        for name in inputs
        if unusable and (found := match_column(name, unusable))
    }
    for name in filter(ROW_NAMES.fullmatch, inputs):
        if not match_column(name, settings.named_columns()):
            reasons[name] = (
                "holds row names, so the model does not see it; data.keep overrides that"
            )
    return reasons
