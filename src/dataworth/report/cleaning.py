"""Suspect labels, the rows that cleaning drops, and which data to get next."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from dataworth.base.words import count, metric_name, number, shorten
from dataworth.cleaning.cut import BY_VALUE
from dataworth.cleaning.records import (
    CandidatesRecord,
    CleaningRecord,
    CutRecord,
    Flags,
    GainRecord,
    SegmentsRecord,
    SuspectsRecord,
)
from dataworth.report.finding import NAME_IN_DETAIL, Finding, Rank, few_providers
from dataworth.report.outputs import Fields, Outputs
from dataworth.report.previews import previews_of

SUSPECTS_SHOWN = 12
# A provider is named if its rows are flagged this many times as often as the rest, and chance
# would give that to any provider less often than this.
TIMES_AS_OFTEN, BY_CHANCE = 2, 0.01


def cleaning_sentences(
    cleaning: CleaningRecord, rows: pd.DataFrame | None = None
) -> list[tuple[str, str]]:
    """For the terminal, each with the id of its section. `rows` are those of suspects.csv."""
    found = [("suspects", _suspects(cleaning.suspects))]
    if cleaning.cut:
        found.append(("cleaning", _cut(cleaning.cut, cleaning.suspects, rows)))
    found += [("next", finding) for finding in _next(cleaning)]
    return [(section, finding.text) for section, finding in found]


def suspect_findings(outputs: Outputs) -> Iterator[Finding]:
    assert outputs.cleaning
    yield _suspects(outputs.cleaning.suspects)


def suspect_context(outputs: Outputs) -> Fields:
    assert outputs.suspects is not None
    top = outputs.suspects.head(SUSPECTS_SHOWN)
    top = top[top["flagged"]]
    return {"top_suspects": top.to_dict("records"), "previews": previews_of(outputs, top["row_id"])}


def cut_findings(outputs: Outputs) -> Iterator[Finding]:
    assert outputs.cleaning and outputs.cleaning.cut
    yield _cut(outputs.cleaning.cut, outputs.cleaning.suspects, outputs.suspects)


def cut_context(outputs: Outputs) -> Fields:
    """How many rows are flagged, dropped or both: in all, and by provider from the most."""
    assert outputs.suspects is not None and outputs.cleaning and outputs.cleaning.cut
    flagged, dropped = outputs.suspects["flagged"], outputs.suspects["dropped"]
    kinds = pd.DataFrame(
        {"both": flagged & dropped, "dropped": dropped & ~flagged, "flagged": flagged & ~dropped}
    )
    by_provider = kinds.groupby(outputs.suspects["provider"]).sum()
    touched = by_provider.sum(axis="columns").sort_values(ascending=False, kind="stable")
    return {
        "overlap": kinds.sum(),
        "overlap_by_provider": by_provider.loc[touched.index[touched > 0]],
        "by_value": outputs.cleaning.cut.order == BY_VALUE,
    }


def next_findings(outputs: Outputs) -> Iterator[Finding]:
    assert outputs.cleaning
    return _next(outputs.cleaning)


def _suspects(suspects: SuspectsRecord) -> Finding:
    flagged, labels = suspects.flagged, count(suspects.rows, "label")
    if not flagged:
        detail = "No training label is judged more likely wrong than right."
        return Finding("No label looks wrong.", detail, Rank.ANSWER)
    headline = f"{count(flagged, 'label')} {'looks' if flagged == 1 else 'look'} wrong"
    detail = f"{count(flagged)} of {labels} {_is(flagged)} judged more likely wrong than right."
    if worst := _most_flagged(suspects):
        theirs = sum(one.flagged for one in worst)
        share = "all" if theirs == flagged else f"{count(theirs)} of them"
        headline += f", {share} from {_named(worst)}"
        rows = count(sum(one.rows for one in worst))
        detail += f" {'That provider' if len(worst) == 1 else 'Those'} gave {rows} of the rows."
    return Finding(f"{headline}.", detail, Rank.ANSWER)


def _most_flagged(suspects: SuspectsRecord) -> list[Flags]:
    """The providers whose rows are flagged clearly more often than the others'."""
    providers = suspects.by_provider
    if len(providers) < 2:
        return []
    rows, flagged = np.array([(one.rows, one.flagged) for one in providers]).T
    rate_of_rest = (suspects.flagged - flagged) / (suspects.rows - rows)
    by_chance = hypergeom.sf(flagged - 1, suspects.rows, suspects.flagged, rows) * len(providers)
    stands_out = (flagged / rows >= TIMES_AS_OFTEN * rate_of_rest) & (by_chance < BY_CHANCE)
    return [providers[place] for place in np.flatnonzero(stands_out)]


def _named(providers: list[Flags]) -> str:
    return few_providers([one.name for one in providers])


def _cut(cut: CutRecord, suspects: SuspectsRecord, rows: pd.DataFrame | None) -> Finding:
    headline, detail = _verdict_on(cut)
    if cut.removed and rows is not None:
        detail += _overlap(rows[rows["dropped"]], suspects)
    return Finding(headline, detail, Rank.ANSWER)


def _overlap(dropped: pd.DataFrame, suspects: SuspectsRecord) -> str:
    """The rows that are dropped are seldom just those that are flagged."""
    if not suspects.flagged:
        return " None of the dropped rows is flagged."
    kept, flagged = (
        suspects.flagged - dropped["flagged"].sum(),
        count(suspects.flagged, "flagged row"),
    )
    text = (
        f" {count(kept)} of the {flagged} {_is(kept)} kept" if kept else " No flagged row is kept"
    )
    worst = _most_flagged(suspects)
    others = (~dropped["provider"].isin([one.name for one in worst])).sum()
    if worst and others:
        text += f", and {count(others)} of the {count(len(dropped))} dropped {_is(others)} "
        text += f"not from {_named(worst)}"
    return f"{text}."


def _is(n: int) -> str:
    return "is" if n == 1 else "are"


def _verdict_on(cut: CutRecord) -> tuple[str, str]:
    metric = metric_name(cut.metric)
    if not cut.removed:
        spoilt = any(tried.low > 0 and not tried.keeps_probabilities for tried in cut.tried)
        caveat = " without a risk of worse probabilities" if spoilt else ""
        return "Cleaning does not help.", (
            f"Dropping the worst rows did not clearly raise the validation {metric}{caveat}, so "
            "the cleaned copy keeps every row."
        )
    action = f"Dropping {count(cut.removed, 'row')} ({cut.order} first)"
    if cut.test is None:
        return "Cleaning may help.", (
            f"{action} raises the validation {metric} {from_to(cut.valid)}."
            f"{log_loss_change(cut.valid_log_loss, 'validation')} Those rows chose the cut, so "
            "this overstates the gain; give data.test to measure it."
        )
    change = (
        f"the test {metric} {from_to(cut.test)} ({interval(cut.test)})."
        f"{log_loss_change(cut.test_log_loss, 'test')}"
    )
    if cut.test.high < 0:
        return "Cleaning does harm, so keep the data as it is.", f"{action} lowers {change}"
    if cut.test_log_loss and cut.test_log_loss.high < 0:
        verdict = "Cleaning makes probabilities worse, so keep the data as it is."
        return verdict, f"{action} moves {change}"
    if cut.test.low > 0:
        return "Cleaning helps.", f"{action} raises {change}"
    return "Cleaning is not shown to help.", f"{action} moves {change}"


def from_to(gain: GainRecord) -> str:
    return f"from {number(gain.before)} to {number(gain.after)}"


def interval(gain: GainRecord) -> str:
    size, low, high = (
        number(figure, 2, signed=True, like=gain.gain)
        for figure in (gain.gain, gain.low, gain.high)
    )
    return f"{size}, 95% interval {low} to {high}"


def log_loss_change(gain: GainRecord | None, rows: str) -> str:
    if gain is None:
        return ""
    return f" The {rows} log loss {'rises' if gain.gain < 0 else 'falls'} {from_to(gain)}."


def _next(cleaning: CleaningRecord) -> Iterator[Finding]:
    if cleaning.segments:
        yield _segments(cleaning.segments)
    if cleaning.candidates:
        yield from _candidates(cleaning.candidates)


def _segments(segments: SegmentsRecord) -> Finding:
    best = next((segment for segment in segments.highest if segment.stands_out), None)
    if best is None:
        headline = "No segment of the rows is clearly worth more than the rest."
        return Finding(headline, rank=Rank.BACKGROUND)
    return Finding(
        f"Rows where {best.column} is {shorten(best.segment, NAME_IN_DETAIL)} are worth more than "
        "the rest.",
        f"One is worth {number(best.value, 2)}, against {number(segments.mean, 2)} on average.",
        Rank.BACKGROUND,
    )


def _candidates(candidates: CandidatesRecord) -> Iterator[Finding]:
    if (choice := candidates.choice) is None:
        return
    among = count(candidates.rows, "candidate")
    headline = f"The best {count(choice.n)} of {among} to get are {choice.strategy}."
    if choice.trial is None or (test := choice.trial.test) is None:
        unmeasured = "Their gain is not measured, for want of test rows or of training rows."
        yield Finding(headline, unmeasured)
        return
    who = "They give" if candidates.labelled else "Tried on part of the training rows, this gives"
    verdict = "" if test.low > 0 else " That is not shown to beat choosing at random."
    yield Finding(
        headline,
        f"{who} a test {metric_name(choice.metric)} of {number(test.after)}, against "
        f"{number(test.before)} for random rows ({interval(test)}).{verdict}",
    )
