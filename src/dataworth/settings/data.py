"""The `data` section of params.yaml: where the tables are and how to read them."""

import codecs
from pathlib import Path
from typing import ClassVar, Literal

from pydantic import ConfigDict, Field, field_validator

from dataworth.settings.base import Name, Names, Section

ColumnType = Literal["number", "date", "text"]


class DataSettings(Section):
    """Where the tables are, what their columns are for, and how to read them.

    Parameters
    ----------
    train : path
        The training rows: a file, a folder with one file a provider, or a pattern such as `*.csv`.
    target : str, optional
        The column to predict. Without one, the rows can only be audited.
    valid, test : path, optional
        Validation and test rows. Without `valid`, both are split off from the training rows.
    id, provider, weight, split_by, time : str, optional
        The columns that have these roles.
    **others
        Any other key of the `data` section of params.yaml, as docs/settings.md lists them.

    Examples
    --------
    >>> from dataworth.settings.data import DataSettings
    >>> DataSettings(train="orders.csv", target="late", time="ordered", exclude="note").exclude
    ['note']
    """

    # YAML reads a column or a sheet called 2024 as a number.
    model_config = ConfigDict(coerce_numbers_to_str=True)
    # In data, a row with too few fields is a sign of damage.
    rows_may_be_short: ClassVar[bool] = False

    train: Path = Field(description="Training rows: a file, or a folder with one file a provider.")
    valid: Path | None = Field(
        None, description="Validation rows. If unset or an empty folder, they are split off."
    )
    test: Path | None = Field(
        None, description="Test rows. They are split off when the validation rows are."
    )
    target: str | None = Field(
        None,
        min_length=1,
        description="The column to predict. An audit of model.uri or audit.decision needs none.",
    )
    id: str | None = Field(None, description="The column of row ids. Never an input.")
    provider: str | None = Field(
        None, description="The column that names each row's provider. Never an input."
    )
    weight: str | None = Field(
        None, description="The column of each training row's weight in a fit. Never an input."
    )
    split_by: str | None = Field(
        None,
        description="Rows that agree in this column stay in one split. Never an input.",
    )
    time: str | None = Field(
        None,
        description="A column of dates or numbers. The latest rows are split off.",
    )
    exclude: Names = Field(
        [], description="Columns withheld from the model, and kept for audits and payouts."
    )
    keep: Names = Field(
        [], description="Inputs to keep even if they look like ids or give the target away."
    )
    embed: dict[str, str] = Field(
        {},
        description="Columns of text or of image paths, each with the pretrained model that embeds "
        "it, as column: model. A model is a name on the Hugging Face hub, or a folder.",
    )
    image_folder: Path | None = Field(
        None, description="Where the images that a table names are, if not in the table's folder."
    )
    task: Literal["auto", "classification", "regression"] = Field(
        "auto", description="auto: text, or up to 20 distinct whole numbers, are classes."
    )
    target_above: float | None = Field(
        None, description="Make two classes of a numeric target: 1 above this number, else 0."
    )
    labels: dict[Name, Name] = Field({}, description="Labels to rename or merge, as old: new.")
    columns: list[str] | None = Field(None, description="Column names for files with no header.")
    types: dict[str, ColumnType] = Field(
        {}, description="Columns whose type is not to be inferred: number, date or text."
    )
    missing: Names = Field([], description="Further spellings of a missing value, as -999.")
    separator: str | None = Field(
        None, min_length=1, max_length=1, description="The field separator. Found when unset."
    )
    decimal: Literal[".", ","] | None = Field(
        None, description="The decimal mark, where a number such as 1,234 could be read both ways."
    )
    date_order: Literal["day-first", "month-first"] | None = Field(
        None, description="How to read dates such as 01/02/2024 where a file does not show it."
    )
    quotes: bool | None = Field(
        None, description="true: double quotes enclose fields. false: they are plain text."
    )
    encoding: str | None = Field(
        None, description="The text encoding, if not UTF-8, UTF-16, UTF-32 or Windows-1252."
    )
    sheet: str | None = Field(
        None, description="The Excel sheet, where more than one holds the target column."
    )

    def named_columns(self) -> list[str]:
        """The columns that a setting gives a role or a type."""
        roles = (self.target, self.id, self.provider, self.weight, self.split_by, self.time)
        return [*filter(None, roles), *self.keep, *self.types, *self.embed]

    @property
    def landmark(self) -> str:
        """The column by which a file's header is found, or "" if the settings name none."""
        return next(iter([*self.named_columns(), *self.exclude]), "")

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            # A byte-order mark is dropped in any case.
            return name and codecs.lookup(name).name.removesuffix("-sig")
        except LookupError:
            raise ValueError(f"{name!r} is no known encoding; use a name such as cp1251") from None
