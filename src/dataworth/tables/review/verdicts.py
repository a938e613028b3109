"""The review file, as people type it and spreadsheets save it."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
import pyarrow as pa

from dataworth.base.errors import InputError
from dataworth.base.names import name_key
from dataworth.base.words import quoted
from dataworth.settings.data import DataSettings
from dataworth.tables.export import without_apostrophe
from dataworth.tables.formats.grid import RawFile
from dataworth.tables.formats.readers import read_file
from dataworth.tables.parsing.cells import MISSING, Stack
from dataworth.tables.parsing.columns import ColumnTyper

RIGHT, REPLACE, DROP = "right", "replace", "drop"
COLUMNS = ["row_id", "verdict", "new_label", "label", "fingerprint", "note"]
_HEADERS = {
    "row_id": ["row_id", "id", "row"],
    "verdict": ["verdict", "action", "decision", "review"],
    "new_label": ["new_label", "correct_label", "corrected_label", "true_label", "replacement"],
    "label": ["delivered_label", "old_label", "label"],
    "fingerprint": ["fingerprint"],
    "note": ["note", "notes", "comment", "comments"],
}
_WORDS = {
    RIGHT: "right correct ok okay good keep kept confirm confirmed",
    REPLACE: "replace replaced relabel relabeled relabelled change changed fix fixed wrong",
    DROP: "drop dropped remove removed delete deleted exclude excluded discard discarded",
}
_VERDICTS = {word: verdict for verdict, words in _WORDS.items() for word in words.split()}
_FINGERPRINT = re.compile(r"r[0-9a-f]{24}")
_EXAMPLE = "row_id,verdict,new_label"


class _TypedByHand(DataSettings):
    """People leave off the commas after a line's last cell."""

    rows_may_be_short = True


@dataclass(frozen=True)
class Verdicts:
    """`table` is all text: `COLUMNS`, and then the user's own. Its index counts the file's rows."""

    table: pd.DataFrame
    file: RawFile
    settings: DataSettings

    def place(self, row: int) -> str:
        return self.file.place(row)

    def numbers(self, column: str, rows: pd.Index) -> pd.Series:
        """These rows' cells as amounts, read as those of the data are."""
        texts = self.table[column][rows].reindex(range(len(self.file)), fill_value="")
        alone = replace(self.file, columns={column: pa.array(texts, pa.large_string())})
        typer = ColumnTyper(Stack([alone]), self.settings, [], "correct it")
        return typer.typed({column: "number"}, set())[column][rows].astype(float)


def read_verdicts(path: Path, data: DataSettings) -> Verdicts:
    """Lines without a verdict are passed over, so a copy of suspects.csv can be filled in."""
    file = _read(path, _TypedByHand(train=path))
    # The report saves commas between cells and points in numbers, whatever the data has.
    settings = DataSettings(train=path, decimal=None if file.separator == "," else data.decimal)
    stack = Stack([file])
    cells = pd.DataFrame(
        {name: stack.cells(name).verbatim().fillna("") for name in file.columns}, dtype="str"
    )
    table = _under_our_names(cells.map(without_apostrophe).astype("str"), path, data)
    table["verdict"] = _spelled_our_way(table, file)
    if "new_label" not in table and "label" in table:
        # Beside "replace", a lone column of labels can only hold the new one.
        replaces = table["verdict"] == REPLACE
        table["new_label"] = table["label"].where(replaces, "")
        table["label"] = table["label"].mask(replaces, "")
    own = [name for name in table if name not in COLUMNS]
    table = table.reindex(columns=[*COLUMNS, *own], fill_value="")[table["verdict"] != ""]
    table["fingerprint"] = table["fingerprint"].str.lower().replace(MISSING, "")
    verdicts = Verdicts(table.astype("str"), file, settings)
    _check_lines(verdicts)
    return verdicts


def _read(path: Path, settings: DataSettings) -> RawFile:
    """The header is found by the column of verdicts, under any of its names."""
    errors = []
    for name in _HEADERS["verdict"]:
        try:
            return read_file(path, settings.model_copy(update={"target": name}))
        except InputError as error:
            errors.append(error)
    raise InputError(f"{errors[0]} A review's header is {_EXAMPLE}.")


def _under_our_names(cells: pd.DataFrame, path: Path, data: DataSettings) -> pd.DataFrame:
    theirs = {_header_key(name): name for name in cells}
    also = {"row_id": data.id, "label": data.target}
    names: dict[str, str] = {}
    for ours, spellings in _HEADERS.items():
        keys = map(_header_key, [*spellings, *filter(None, [also.get(ours)])])
        if found := next((theirs.pop(key) for key in keys if key in theirs), None):
            names[found] = ours
    if "row_id" not in names.values():
        raise InputError(f"{path} has no column 'row_id'; a review's header is {_EXAMPLE}.")
    if "delivered_label" in names and "new_label" not in names.values() and "label" in cells:
        names["label"] = "new_label"  # In a copy of suspects.csv, that is the label in force.
    unused = [name for name in cells if name not in names and name in COLUMNS]
    table = cells.drop(columns=unused).rename(columns=names)
    if names.get("label") == "new_label":
        table["new_label"] = table["new_label"].mask(table["new_label"] == table["label"], "")
    return table


def _header_key(name: str) -> str:
    return re.sub(r"[\s_.-]", "", name_key(name))


def _spelled_our_way(table: pd.DataFrame, file: RawFile) -> pd.Series:
    words = table["verdict"].str.lower().str.rstrip(".!").str.replace("re-label", "relabel")
    is_blank = words.isin(MISSING)
    if len(unknown := table.index[~is_blank & ~words.isin(_VERDICTS)]):
        raise InputError(
            f"The verdict {quoted(table['verdict'][unknown[:1]])} on {file.place(unknown[0])} "
            f"is not known; write {RIGHT}, {REPLACE} or {DROP}."
        )
    verdicts = words.map(_VERDICTS).astype("str").fillna("")
    if "new_label" in table:
        return verdicts.mask(is_blank & ~table["new_label"].str.lower().isin(MISSING), REPLACE)
    return verdicts


def _check_lines(verdicts: Verdicts) -> None:
    table = verdicts.table
    prints = table["fingerprint"]
    faults = {
        "names no row; fill in its row_id": table["row_id"] == "",
        "does not say what the label should be; write that in a column new_label": (
            (table["verdict"] == REPLACE) & (table["new_label"] == "")
        ),
        "has a damaged fingerprint; copy it from suspects.csv, or empty that cell": (
            (prints != "") & ~prints.str.fullmatch(_FINGERPRINT)
        ),
    }
    for fault, mask in faults.items():
        if mask.any():
            raise InputError(f"The verdict on {verdicts.place(mask.idxmax())} {fault}.")
