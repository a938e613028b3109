"""Each column gets one type across all files: number, date, true/false or text."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from dataworth.base.errors import InputError
from dataworth.base.words import counted, quoted
from dataworth.settings.data import ColumnType, DataSettings
from dataworth.tables.export import without_apostrophe
from dataworth.tables.parsing.cells import Cells, Stack
from dataworth.tables.parsing.spellings import (
    Readings,
    are_only_words,
    is_dotted_date,
    read_dates,
    read_numbers,
)

Kind = Literal["number", "date"]
PARSERS: dict[Kind, Callable[[pd.Series], Readings]] = {"number": read_numbers, "date": read_dates}
# Codes rather than quantities: a leading zero, or more digits than a float holds.
CODE = r"0\d+|[+-]?\d{16,}"
# One file may have True where another has 1.
TRUE, FALSE = ("true", "1", "1.0"), ("false", "0", "0.0")
# With this share of cells readable, and this many distinct values, the rest are mistakes.
MOSTLY, MANY_VALUES = 0.8, 10
MOST_NAMED = 30
# Which of two readings the evidence speaks for. Votes are joined by a bitwise or.
NEITHER, FIRST, SECOND, BOTH = range(4)
STATED = {".": FIRST, ",": SECOND, "day-first": FIRST, "month-first": SECOND, None: NEITHER}


@dataclass
class Parsed:
    """A column of numbers or dates, with both readings of each distinct text."""

    cells: Cells
    kind: Kind
    readings: Readings
    votes: np.ndarray  # (files,): FIRST, SECOND or BOTH, by the texts that have one reading only


@dataclass
class ColumnTyper:
    stack: Stack
    settings: DataSettings
    notes: list[str]
    fix_for_a_word: str = (
        "correct it, add it to data.missing, or make the column text in data.types"
    )
    missing_spellings: dict[str, set[str]] = field(default_factory=dict)  # by column
    truths: set[str] = field(default_factory=set)  # true/false columns: 0/1 if they have gaps

    def typed(self, declared: dict[str, ColumnType | None], lenient: set[str]) -> pd.DataFrame:
        """Type the named columns. Those in `lenient` stay text rather than be refused."""
        parsed = {name: self._parse(name, kind, name in lenient) for name, kind in declared.items()}
        votes = {kind: np.zeros(len(self.stack.files), dtype=int) for kind in PARSERS}
        for column in parsed.values():
            if isinstance(column, Parsed):
                votes[column.kind] |= column.votes
        columns = {}
        for name, column in parsed.items():
            if not isinstance(column, Parsed):
                columns[name] = column
                continue
            try:
                columns[name] = self._settle(column, votes[column.kind])
            except InputError:
                if name not in lenient:
                    raise
                columns[name] = column.cells.verbatim()
        frame = pd.DataFrame(columns, copy=False)
        self._note_missing(frame)
        return frame

    def _note_missing(self, frame: pd.DataFrame) -> None:
        """In a column of text, "NA" may be a real level, so those columns are told apart."""
        found = {name: texts - {""} for name, texts in self.missing_spellings.items()}
        fixes = {False: "", True: "; if that is a real level, make the column text in data.types"}
        for is_text, fix in fixes.items():
            names = [n for n in found if found[n] and (frame[n].dtype.kind == "O") == is_text]
            if names:
                spellings = sorted(set().union(*map(found.__getitem__, names)))
                self.notes.append(
                    f"Cells that hold {quoted(spellings)} in {quoted(names, MOST_NAMED)} were "
                    f"read as missing{fix}."
                )

    def _parse(self, name: str, declared: ColumnType | None, lenient: bool) -> Parsed | pd.Series:
        if declared in (None, "number"):
            stored = self.stack.stored_numbers(name)
            if stored is not None:
                return self._numbers(name, stored)
        cells = self.stack.cells(name)
        # So that a CSV file of ours, such as cleaned.csv, can be read beside the user's own.
        if (guarded := cells.texts.str.startswith("'")).any():
            cells.texts[guarded] = cells.texts[guarded].map(without_apostrophe)
        if declared == "text":
            return cells.expand(cells.texts.mask(cells.texts.isin(["", *self.settings.missing])))
        missing = cells.missing(self.settings.missing, in_text=False)
        known = cells.texts[~missing]
        if not declared and _are_truths(known):
            return self._truths(cells, missing)
        if not declared and are_only_words(known):
            return self._text(cells)
        if not declared and len(codes := known[known.str.fullmatch(CODE)]):
            if not lenient and known.str.fullmatch(r"[-+.,\d]+").all():
                self.notes.append(
                    f"Column {name!r} is read as text, since it holds codes such as "
                    f"{codes.min()!r}; data.types can make it a number."
                )
            return self._text(cells)

        for kind in [declared] if declared else PARSERS:
            readings = PARSERS[kind](cells.texts.mask(missing))
            first, second = pd.notna(readings[0]), pd.notna(readings[1])
            stray = ~(first | second | missing)
            if not stray.any():
                self.missing_spellings[cells.name] = set(cells.texts[missing])
                votes = self._votes(cells, first & ~second, second & ~first)
                return Parsed(cells, kind, readings, votes)
            if declared:
                raise self._stray_error(cells, kind, stray)
            if not lenient:
                self._weigh_strays(cells, kind, first | second, stray)
        return self._text(cells)

    def _weigh_strays(self, cells: Cells, kind: Kind, read: np.ndarray, stray: np.ndarray) -> None:
        """A few words among many numbers or dates are mistakes. More make the column text."""
        share = cells.counts[read].sum() / cells.counts[read | stray].sum()
        if share >= MOSTLY and read.sum() > MANY_VALUES:
            raise self._stray_error(cells, kind, stray)
        if share >= 0.5:
            self.notes.append(
                f"Column {cells.name!r} is read as text, since beside {kind}s it holds "
                f"{quoted(sorted(cells.texts[stray]), 3)}."
            )

    def _truths(self, cells: Cells, missing: np.ndarray) -> pd.Series:
        self.missing_spellings[cells.name] = set(cells.texts[missing])
        self.truths.add(cells.name)
        truth = cells.texts.str.lower().isin(TRUE).to_numpy()
        if missing.any():
            truth = np.where(missing, np.nan, truth)
        return pd.Series(truth[cells.codes])

    def _text(self, cells: Cells) -> pd.Series:
        missing = cells.missing(self.settings.missing, in_text=True)
        self.missing_spellings[cells.name] = set(cells.texts[missing])
        texts = cells.texts.mask(missing)
        keys = texts.str.lower().str.replace("[\\s\u00a0]+", " ", regex=True)
        texts, lost = cells.unified(texts, keys)
        if lost:
            self.notes.append(
                f"In column {cells.name!r}, texts that differ only in letter case or spacing "
                f"count as one ({quoted(lost, 3)})."
            )
        return cells.expand(texts)

    def _votes(self, cells: Cells, only_first: np.ndarray, only_second: np.ndarray) -> np.ndarray:
        votes = np.zeros(len(self.stack.files), dtype=int)
        for vote, texts in ((FIRST, only_first), (SECOND, only_second)):
            if texts.any():
                votes[self.stack.file_of_row[texts[cells.codes]]] |= vote
        return votes

    def _settle(self, column: Parsed, file_votes: np.ndarray) -> pd.Series:
        """Choose between two readings, by the file's own evidence before anything else."""
        cells, (first, second) = column.cells, column.readings
        values = np.where(pd.notna(first), first, second)[cells.codes]
        in_doubt = pd.notna(first) & pd.notna(second) & (first != second)
        rows = np.flatnonzero(in_doubt[cells.codes])
        files, starts = np.unique(self.stack.file_of_row[rows], return_index=True)
        setting = self.settings.decimal if column.kind == "number" else self.settings.date_order
        for file, doubtful in zip(files, np.split(rows, starts[1:]), strict=False):
            text = cells.texts.iloc[cells.codes[doubtful[0]]]
            votes = [column.votes[file], STATED[setting]]
            if column.votes[file] != BOTH:
                votes += [
                    file_votes[file],
                    _custom(column.kind, text, self.stack.files[file].separator),
                ]
            choice = next((vote for vote in votes if vote in (FIRST, SECOND)), None)
            if choice is None:
                fix = {
                    "number": "set data.decimal to '.' or ','",
                    "date": "set data.date_order to day-first or month-first",
                }[column.kind]
                raise InputError(
                    f"{text!r} in column {cells.name!r} on {self.stack.place(doubtful[0])} "
                    f"can be read in two ways; {fix}."
                )
            values[doubtful] = (first if choice == FIRST else second)[cells.codes[doubtful]]
        return self._numbers(cells.name, values) if column.kind == "number" else pd.Series(values)

    def _numbers(self, name: str, values: np.ndarray) -> pd.Series:
        if self.settings.missing:
            codes = pd.to_numeric(self.settings.missing, errors="coerce")
            values = np.where(np.isin(values, codes), np.nan, values)
        infinite = np.isinf(values)
        if infinite.any():
            self.notes.append(
                f"Column {name!r} has {counted(infinite.sum(), 'infinite cell')}, read as missing."
            )
            values = np.where(infinite, np.nan, values)
        return whole_if_possible(values)

    def _stray_error(self, cells: Cells, kind: Kind, stray: np.ndarray) -> InputError:
        row = int(np.argmax(stray[cells.codes]))
        return InputError(
            f"Column {cells.name!r} holds {kind}s, but {self.stack.place(row)} has "
            f"{quoted([cells.texts.iloc[cells.codes[row]]])}; {self.fix_for_a_word}."
        )


def _are_truths(texts: pd.Series) -> bool:
    words = texts.str.lower()
    return bool(words.isin([*TRUE, *FALSE]).all() and words.str.isalpha().any())


def whole_if_possible(values: np.ndarray) -> pd.Series:
    whole = (values == values.round()).all() and (np.abs(values) <= 2**53).all()
    return pd.Series(values.astype(np.int64) if whole else values)


def _custom(kind: Kind, text: str, separator: str | None) -> int:
    """The reading that custom leaves no doubt about, if any."""
    if kind == "date":
        return FIRST if is_dotted_date(text) else NEITHER
    return FIRST if separator == "," or ("." in text and separator != ";") else NEITHER
