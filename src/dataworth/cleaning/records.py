"""What cleaning.json holds, as typed records. A field with a default is absent from older files."""

import math
from typing import Any, Self

import pandas as pd

from dataworth.base.files import FORMAT
from dataworth.base.records import Figure, Record

SHOWN = 6


class Flags(Record):
    name: str
    rows: int
    flagged: int


class SuspectsRecord(Record):
    """Each list starts with the most flags."""

    rows: int
    flagged: int
    by_label: list[Flags]
    by_provider: list[Flags]

    @classmethod
    def of(cls, suspects: pd.DataFrame, has_classes: bool) -> Self:
        def flags_by(column: str) -> Any:
            flags = suspects["flagged"].groupby(suspects[column].astype(str).rename("name"))
            tally = flags.agg(rows="size", flagged="sum").reset_index()
            return tally.sort_values("flagged", ascending=False, kind="stable").to_dict("records")

        return cls(
            rows=len(suspects),
            flagged=suspects["flagged"].sum(),
            by_label=flags_by("label") if has_classes else [],
            by_provider=flags_by("provider"),
        )


class GainRecord(Record):
    before: Figure
    after: Figure
    gain: Figure
    low: Figure
    high: Figure


class TriedCut(GainRecord):
    order: str
    removed: int
    log_loss: Figure = math.nan
    keeps_probabilities: bool = True


class CutRecord(Record):
    rows: int
    removed: int
    order: str
    metric: str
    valid: GainRecord
    test: GainRecord | None
    tried: list[TriedCut]
    valid_log_loss: GainRecord | None = None
    test_log_loss: GainRecord | None = None


class Segment(Record):
    column: str
    segment: str
    rows: int
    value: Figure
    stderr: Figure
    stands_out: bool


class SegmentsRecord(Record):
    mean: Figure
    tried: int
    highest: list[Segment]
    lowest: list[Segment]

    @classmethod
    def of(cls, segments: pd.DataFrame, mean: float) -> Self:
        """The segments furthest above and below the mean, by the near ends of their intervals."""
        sureness = (segments["value"] - mean).abs() - 2 * segments["stderr"]
        ranked = segments.assign(sureness=sureness).sort_values(
            ["stands_out", "sureness"], ascending=False
        )
        above = ranked["value"] > mean
        highest, lowest = (
            segments.loc[ranked[side].index[:SHOWN].sort_values()].to_dict("records")
            for side in (above, ~above)
        )
        return cls(mean=mean, tried=len(segments), highest=highest, lowest=lowest[::-1])


class Candidate(Record):
    row_id: Any
    value: Figure


class TrialRecord(Record):
    """`n` chosen rows against as many random ones. `without` is the test score with neither."""

    n: int
    without: Figure
    valid: GainRecord
    test: GainRecord | None
    test_log_loss: GainRecord | None


class ChoiceRecord(Record):
    """If the candidates have no labels, `trial` is a rehearsal on part of the training rows."""

    n: int
    strategy: str
    metric: str
    trial: TrialRecord | None


class CandidatesRecord(Record):
    """`r2` and the values of `best` are unknown if the rows were not valued."""

    rows: int
    r2: Figure
    labelled: bool
    best: list[Candidate]
    choice: ChoiceRecord | None = None


class ReviewRecord(Record):
    """The gains are from the rows as delivered to the reviewed ones, if those differ."""

    right: int
    replaced: int
    dropped: int
    lapsed: int
    metric: str | None = None
    valid: GainRecord | None = None
    test: GainRecord | None = None
    test_log_loss: GainRecord | None = None


class CleaningRecord(Record):
    format: int = FORMAT
    suspects: SuspectsRecord
    review: ReviewRecord | None = None
    cut: CutRecord | None = None
    segments: SegmentsRecord | None = None
    candidates: CandidatesRecord | None = None
