"""Suspect labels, the rows that cleaning drops, and which data to get next."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from dataworth.base.words import count, listing, metric_name, number, shorten
from dataworth.cleaning.records import (
    CandidatesRecord,
    CleaningRecord,
    CutRecord,
    Flags,
    GainRecord,
    SegmentsRecord,
    SuspectsRecord,
)
from dataworth.report.finding import NAME_IN_DETAIL, NAME_IN_HEADLINE, Finding, Rank
from dataworth.report.outputs import Outputs, Record

SUSPECTS_SHOWN = 12
# A provider is named if its rows are flagged this many times as often as the rest, and chance
# would give that to any provider less often than this.
TIMES_AS_OFTEN, BY_CHANCE = 2, 0.01


def cleaning_sentences(cleaning: CleaningRecord) -> list[tuple[str, str]]:
    """For the terminal. Each comes with the id of its section of the page."""
    found = [("suspects", _suspects(cleaning.suspects))]
    found += [("cleaning", _cut(cleaning.cut))] if cleaning.cut else []
    found += [("next", finding) for finding in _next(cleaning)]
    return [(section, finding.text) for section, finding in found]


def suspect_findings(outputs: Outputs) -> Iterator[Finding]:
    assert outputs.cleaning
    yield _suspects(outputs.cleaning.suspects)


def suspect_context(outputs: Outputs) -> Record:
    assert outputs.suspects is not None
    top = outputs.suspects.head(SUSPECTS_SHOWN)
    return {"top_suspects": top[top["flagged"]].to_dict("records")}


def cut_findings(outputs: Outputs) -> Iterator[Finding]:
    assert outputs.cleaning and outputs.cleaning.cut and outputs.suspects is not None
    cut = _cut(outputs.cleaning.cut)
    overlap = _overlap(outputs.suspects, outputs.cleaning.suspects)
    yield Finding(cut.headline, f"{cut.detail} {overlap}".strip(), cut.rank)


def cut_context(outputs: Outputs) -> Record:
    """How many rows are flagged, dropped or both, by provider, from the most dropped."""
    assert outputs.suspects is not None
    flagged, dropped = outputs.suspects["flagged"], outputs.suspects["dropped"]
    kinds = {"both": flagged & dropped, "unflagged": dropped & ~flagged, "kept": flagged & ~dropped}
    rows = pd.DataFrame({"dropped": dropped, **kinds})
    by_provider = rows.groupby(outputs.suspects["provider"]).sum()
    by_provider = by_provider[by_provider.any(axis="columns")]
    return {
        "overlap": rows.sum(),
        "overlap_by_provider": by_provider.sort_values("dropped", ascending=False, kind="stable"),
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
    detail = f"{count(flagged)} of {labels} {'is' if flagged == 1 else 'are'} judged more likely "
    detail += "wrong than right."
    if worst := _most_flagged(suspects):
        theirs = sum(one.flagged for one in worst)
        share = "all" if theirs == flagged else f"{count(theirs)} of them"
        headline += f", {share} from {_named(worst, NAME_IN_HEADLINE, 2)}"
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


def _named(providers: list[Flags], width: int, most: int) -> str:
    return listing((shorten(one.name, width) for one in providers), most)


def _overlap(rows: pd.DataFrame, suspects: SuspectsRecord) -> str:
    """The rows that are dropped are seldom just those that are flagged."""
    dropped = rows[rows["dropped"]]
    if dropped.empty or not suspects.flagged:
        return ""
    both = dropped["flagged"].sum()
    text = f"Of the {count(suspects.flagged, 'flagged row')}, {count(both)} "
    text += f"{'is' if both == 1 else 'are'} dropped and {count(suspects.flagged - both)} kept."
    if worst := _most_flagged(suspects):
        others = (~dropped["provider"].isin([one.name for one in worst])).sum()
        text += f" Of the {count(len(dropped))} dropped, {count(others)} "
        text += f"{'is' if others == 1 else 'are'} not from {_named(worst, NAME_IN_HEADLINE, 2)}."
    return text


def _cut(cut: CutRecord) -> Finding:
    return Finding(*_verdict_on(cut), Rank.ANSWER)


def _verdict_on(cut: CutRecord) -> tuple[str, str]:
    metric = metric_name(cut.metric)
    if not cut.removed:
        spoilt = any(tried.low > 0 and not tried.keeps_probabilities for tried in cut.tried)
        caveat = " without a risk of worse probabilities" if spoilt else ""
        return "Cleaning does not help.", (
            f"No cut clearly raised the validation {metric}{caveat}, so the cleaned copy keeps "
            "every row."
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
