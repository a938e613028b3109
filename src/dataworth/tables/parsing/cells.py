"""One column's cells across all files, held as codes into its distinct texts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dataworth.tables.formats.grid import RawFile

MISSING = [
    *("", "?", "-", "--", "---", "–", "—", ".", "..", "na", "n/a", "n.a.", "n.a", "nan", "nat"),
    *("null", "(null)", "nil", "none", "<na>", "\\n", "(blank)", "missing", "#n/a", "#na"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "0000-00-00"),
]
# In a column of text these are answers, as in "religion: none".
MISSING_UNLESS_TEXT = ["none", "nil", "missing", "nat"]


@dataclass
class Stack:
    """Files laid end to end, with their columns under common names."""

    files: Sequence[RawFile]

    def __post_init__(self) -> None:
        sizes = [len(file) for file in self.files]
        self.file_of_row = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        self.starts = np.cumsum([0, *sizes])

    def place(self, row: int) -> str:
        index = self.file_of_row[row]
        return self.files[index].place(row - self.starts[index])

    def stored_numbers(self, name: str) -> np.ndarray | None:
        """The column, if every file stores it as numbers that a float holds exactly."""
        pieces = [file.columns.get(name) for file in self.files]
        if any(piece is None or pa.types.is_large_string(piece.type) for piece in pieces):
            return None
        try:
            return self._joined(name, pa.float64()).to_numpy()
        except pa.ArrowInvalid:
            return None

    def cells(self, name: str) -> "Cells":
        encoded = self._joined(name, pa.large_string()).fill_null("").combine_chunks()
        encoded = encoded.dictionary_encode()
        texts = pc.utf8_trim_whitespace(encoded.dictionary)
        if not pc.all(pc.string_is_ascii(texts)).as_py():
            texts = pc.utf8_normalize(pc.utf8_trim(texts, "\u200b\ufeff"), "NFC")
        return Cells(name, encoded.indices.to_numpy(), pd.Series(texts, dtype="str"))

    def _joined(self, name: str, kind: pa.DataType) -> pa.ChunkedArray:
        pieces = [
            file.columns[name].cast(kind) if name in file.columns else pa.nulls(len(file), kind)
            for file in self.files
        ]
        return pa.chunked_array(pieces, kind)


@dataclass
class Cells:
    name: str
    codes: np.ndarray  # (rows,) into texts
    texts: pd.Series

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.texts))

    def expand(self, texts: pd.Series) -> pd.Series:
        """One value a row, from one a distinct text."""
        return pd.Series(texts.array.take(self.codes), name=self.name)

    def verbatim(self) -> pd.Series:
        """As ids and names are read: only an empty cell is missing."""
        return self.expand(self.texts.mask(self.texts == ""))

    def missing(self, more: Sequence[str], *, in_text: bool) -> np.ndarray:
        """Which distinct texts stand for a missing value."""
        spellings = set(MISSING)
        if in_text:
            spellings -= set(MISSING_UNLESS_TEXT)
            if (self.texts == "+").any():
                spellings -= {"-", "--", "---"}
            codes = self.texts[~self.texts.str.lower().isin(MISSING)]
            if codes.str.fullmatch("[A-Z]{2,5}").all() and (codes.str.len() == 2).sum() > 1:
                spellings.remove("na")  # Namibia, or North America
        spellings |= {text.strip().lower() for text in more}
        return self.texts.str.lower().isin(spellings).to_numpy()

    def unified(self, texts: pd.Series, keys: pd.Series) -> tuple[pd.Series, list[str]]:
        """Spell texts with equal keys in their commonest way. Also returns the spellings lost."""
        if keys.nunique() == texts.nunique():
            return texts, []
        uses = pd.DataFrame({"key": keys, "text": texts, "rows": self.counts})
        uses = uses.groupby(["key", "text"], as_index=False)["rows"].sum()
        uses = uses.sort_values(["rows", "text"], ascending=False)
        lost = uses["key"].duplicated()
        commonest = uses[~lost].set_index("key")["text"]
        return keys.map(commonest).astype("str"), uses["text"][lost].tolist()
