"""The fast way through delimited text: Arrow reads the lines that need no judgement."""

import io
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from dataworth.tables.formats.grid import RULE_MARKS, Header


def read_regular_start(
    text: str, header: Header, separator: str, quotes: bool
) -> tuple[pa.Table, str] | None:
    """The rows up to the first that is not one full, plainly quoted line, and the text left."""
    if separator == " " or not separator.isascii():
        return None
    lines = pc.split_pattern(pa.array([text], pa.large_string()), "\n").flatten()
    sep, first_name = re.escape(separator), re.escape(header.names[0])
    quoted = r'"(?:[^"\r]|"")*"'
    field = rf'(?:[^{sep}"\r]*|{quoted})' if quotes else rf"[^{sep}\r]*"
    whole = pc.match_substring_regex(lines, rf"^{field}(?:{sep}{field})*\r?$")
    if not pc.all(whole[: header.first_row], min_count=0).as_py():
        return None

    body = lines[header.first_row :]
    bare = pc.replace_substring_regex(body, quoted, "") if quotes and '"' in text else body
    full = pc.count_substring(bare, separator).to_numpy() == len(header.names) - 1
    empty_or_header = rf'(?i)^(?:[{RULE_MARKS}+|:{sep}"\pZ\pC]*$|[" ]*{first_name}"?{sep})'
    regular = pc.and_not(whole[header.first_row :], pc.match_substring_regex(body, empty_or_header))
    n_rows = int(np.argmin(np.append(full & np.asarray(regular), False)))
    if not n_rows:
        return None
    ends = np.cumsum(np.append(0, pc.utf8_length(lines).to_numpy() + 1))
    start, end = ends[header.first_row], ends[header.first_row + n_rows]
    longest = pc.max(pc.binary_length(lines)).as_py()
    del lines, body, bare

    names = [str(index) for index in range(len(header.names))]
    table = csv.read_csv(
        io.BytesIO(text[start:end].encode()),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=2**23 + longest),
        csv.ParseOptions(delimiter=separator, quote_char='"' if quotes else False),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )
    return table, text[end:]
