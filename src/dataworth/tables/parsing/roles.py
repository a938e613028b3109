"""What each column is for, by the settings."""

from dataclasses import dataclass

from dataworth.base.errors import InputError
from dataworth.base.names import find_column
from dataworth.settings.data import ColumnType, DataSettings


@dataclass(frozen=True)
class Roles:
    """Columns as the files spell them. Lists are sorted, so that the files' order has no effect."""

    target: str
    id: str | None
    provider: str | None
    weight: str | None
    split_by: str | None
    time: str | None
    inputs: list[str]
    excluded: list[str]
    types: dict[str, ColumnType | None]  # of every column to be typed; None is inferred


def assign_roles(header: list[str], settings: DataSettings) -> Roles:
    known = sorted(header)

    def column(name: str) -> str:
        return find_column(name, known, str(settings.train))

    target = column(settings.target)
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
    if not inputs:
        raise InputError(
            f"{settings.train} has no input left beside the target; exclude fewer columns."
        )
    declared = {column(name): kind for name, kind in settings.types.items()}
    if settings.labels:
        declared[target] = "text"
    types = {name: declared.get(name) for name in [*inputs, *sorted(excluded), target]}
    if time:
        types[time] = declared.get(time)
    return Roles(
        target, id_column, provider, weight, split_by, time, inputs, sorted(excluded), types
    )
