"""What all sections of params.yaml have in common."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict


def _as_text(value: object) -> object:
    return str(value) if isinstance(value, int | float) else value


def as_list(value: object) -> object:
    """So that one item needs no brackets."""
    return [value] if isinstance(value, str | int | float) else value


# YAML reads a column named 2020 or the code -999 as a number, and the label True as a truth.
Name = Annotated[str, BeforeValidator(_as_text)]
Names = Annotated[list[Name], BeforeValidator(as_list)]


class Section(BaseModel):
    """Immutable, and strict about unknown keys so that a typo is never ignored."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
