"""What MLflow may be told of a run, with or without cells of the data."""

import json
from collections.abc import Iterator
from typing import Any

from dataworth.base import published
from dataworth.settings.root import Settings, flatten

# An allow-list, so that a new output stays at home until it is known to quote no cell. Row ids,
# providers' names, labels and the names of groups are cells too.
WITHOUT_CELLS = (
    published.CONVERGENCE,
    published.CURVES,
    published.METRICS,
    "plots/add_best.png",
    "plots/agreement.png",
    "plots/convergence.png",
    "plots/ranked.png",
    "plots/remove_best.png",
    "plots/remove_worst.png",
    "plots/values.png",
)
# The rows themselves are DVC's to keep, and values.csv repeats values.parquet.
_NEVER_LOGGED = (
    "cleaned.csv",
    "cleaned.parquet",
    published.DATASET,
    published.EMBEDDINGS,
    published.HISTORY,
    "reasons.csv",
    "statements",
    published.THUMBNAILS,
    "values.csv",
)
_SETTINGS_THAT_QUOTE_CELLS = (
    "audit.explain",
    "audit.favourable",
    "audit.gap",
    "audit.good_label",
    "data.labels",
    "data.missing",
    "payout.trusted",
)
_WITHHELD = "(withheld)"


def files_to_log(record: dict[str, Any], with_cells: bool) -> list[str]:
    names = (published.RUN, *record["files"])
    if with_cells:
        return [name for name in names if name.partition("/")[0] not in _NEVER_LOGGED]
    return [name for name in names if name in WITHOUT_CELLS]


def settings_to_log(settings: Settings, with_cells: bool) -> Iterator[tuple[str, str]]:
    for key, value in flatten(settings.deciding_results()):
        shown = value if with_cells else _without_cells(key, value)
        yield key, shown if isinstance(shown, str) else json.dumps(shown)


def _without_cells(key: str, value: Any) -> Any:
    if key == "model.params":
        # These are keyed by label, or list the labels.
        by_class = {name for name in value if "class" in name}
        return value | {
            name: _WITHHELD for name in by_class if isinstance(value[name], dict | list)
        }
    is_count = key == "audit.explain" and isinstance(value, int)
    is_set = value not in (None, [], {})
    return _WITHHELD if key in _SETTINGS_THAT_QUOTE_CELLS and is_set and not is_count else value
