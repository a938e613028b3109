"""The sentences about cleaning. Each claims only what its interval allows."""

from dataworth.base.words import count, metric_name, number
from dataworth.cleaning.records import (
    CandidatesRecord,
    CleaningRecord,
    CutRecord,
    GainRecord,
    SegmentsRecord,
    SuspectsRecord,
)


def cleaning_sentences(cleaning: CleaningRecord) -> list[tuple[str, str]]:
    """Each with the id of the part of the page that holds its evidence."""
    sentences = [
        ("suspects", _suspects(cleaning.suspects)),
        ("cleaning", cleaning.cut and _cut(cleaning.cut)),
        ("next", cleaning.segments and _segments(cleaning.segments)),
        ("next", cleaning.candidates and _candidates(cleaning.candidates)),
    ]
    return [(section, text) for section, text in sentences if text]


def _suspects(suspects: SuspectsRecord) -> str:
    flagged = suspects.flagged
    if not flagged:
        return "No training label is judged more likely wrong than right."
    text = (
        f"{count(flagged)} of {count(suspects.rows, 'label')} {'is' if flagged == 1 else 'are'} "
        "judged more likely wrong than right."
    )
    if len(suspects.by_provider) > 1 and flagged >= 10:
        most = suspects.by_provider[0]
        if most.flagged / flagged >= max(0.25, 2 * most.rows / suspects.rows):
            text += (
                f" {'All' if most.flagged == flagged else count(most.flagged)} of them "
                f"are from {most.name}, which gave {count(most.rows)} of the rows."
            )
    return text


def _cut(cut: CutRecord) -> str:
    metric = metric_name(cut.metric)
    if not cut.removed:
        spoilt = any(tried.low > 0 and not tried.keeps_probabilities for tried in cut.tried)
        caveat = " without a risk of worse probabilities" if spoilt else ""
        return (
            f"Cleaning does not help: no cut clearly raised the validation {metric}{caveat}, "
            "so the cleaned copy keeps every row."
        )
    action = f"Dropping {count(cut.removed, 'row')} ({cut.order} first)"
    if cut.test is None:
        return (
            f"{action} raises the validation {metric} {_from_to(cut.valid)}."
            f"{_log_loss(cut.valid_log_loss, 'validation')} Those rows chose the cut, so this "
            "overstates the gain; give data.test to measure it."
        )
    change = (
        f"the test {metric} {_from_to(cut.test)} ({_interval(cut.test)})."
        f"{_log_loss(cut.test_log_loss, 'test')}"
    )
    if cut.test.high < 0:
        return f"Cleaning does harm, so keep the data as it is. {action} lowers {change}"
    if cut.test_log_loss and cut.test_log_loss.high < 0:
        verdict = "Cleaning makes probabilities worse, so keep the data as it is."
        return f"{verdict} {action} moves {change}"
    if cut.test.low > 0:
        return f"{action} raises {change}"
    return f"Cleaning is not shown to help. {action} moves {change}"


def _from_to(gain: GainRecord) -> str:
    return f"from {number(gain.before)} to {number(gain.after)}"


def _interval(gain: GainRecord) -> str:
    size, low, high = (
        number(figure, 2, signed=True, like=gain.gain)
        for figure in (gain.gain, gain.low, gain.high)
    )
    return f"{size}, 95% interval {low} to {high}"


def _log_loss(gain: GainRecord | None, rows: str) -> str:
    if gain is None:
        return ""
    return f" The {rows} log loss {'rises' if gain.gain < 0 else 'falls'} {_from_to(gain)}."


def _segments(segments: SegmentsRecord) -> str:
    best = next((segment for segment in segments.highest if segment.stands_out), None)
    if best is None:
        return "No segment of the rows is clearly worth more than the rest."
    return (
        f"Rows where {best.column} is {best.segment} are worth more than the rest: "
        f"{number(best.value, 2)} a row, against {number(segments.mean, 2)} on average."
    )


def _candidates(candidates: CandidatesRecord) -> str | None:
    if (choice := candidates.choice) is None:
        return None
    among = count(candidates.rows, "candidate")
    text = f"The best {count(choice.n)} of {among} to get are {choice.strategy}."
    if choice.trial is None or (test := choice.trial.test) is None:
        return f"{text} Their gain is not measured, for want of test rows or of training rows."
    who = "They give" if candidates.labelled else "Tried on part of the training rows, this gives"
    verdict = "" if test.low > 0 else " That is not shown to beat choosing at random."
    return (
        f"{text} {who} a test {metric_name(choice.metric)} of {number(test.after)}, against "
        f"{number(test.before)} for random rows ({_interval(test)}).{verdict}"
    )
