"""What the review did to the training rows, and what that gained."""

from collections.abc import Iterator

from dataworth.base.words import count, listing, metric_name
from dataworth.cleaning.records import ReviewRecord
from dataworth.report.cleaning import from_to, interval, log_loss_change
from dataworth.report.finding import Finding, Rank
from dataworth.report.outputs import Fields, Outputs
from dataworth.tables.review.applying import LAPSED, tally

LAPSED_SHOWN = 50


def findings(outputs: Outputs) -> Iterator[Finding]:
    review = outputs.cleaning and outputs.cleaning.review
    review = review or ReviewRecord.model_validate(tally(outputs.dataset))
    found = summary(review)
    paid = " The payout is for the rows as they were delivered, so the review changes no amount."
    yield Finding(found.headline, found.detail + paid * bool(outputs.payout), found.rank)
    if review.lapsed:
        has = "has" if review.lapsed == 1 else "have"
        yield Finding(
            f"{count(review.lapsed, 'verdict')} of the review {has} lapsed.",
            "A verdict is not applied once its row has changed or is no training row.",
            Rank.WARNING,
        )


def context(outputs: Outputs) -> Fields:
    lines = outputs.dataset.review
    assert lines is not None
    lapsed = lines[lines["status"] == LAPSED]
    return {"lapsed": lapsed.head(LAPSED_SHOWN).to_dict("records"), "n_lapsed": len(lapsed)}


def summary(review: ReviewRecord) -> Finding:
    actions = [
        (review.right, "confirms", "label"),
        (review.replaced, "replaces", "label"),
        (review.dropped, "drops", "row"),
    ]
    did = listing(f"{verb} {count(n, noun)}" for n, verb, noun in actions if n)
    if not did:
        return Finding("The review has no verdict in force.", rank=Rank.BACKGROUND)
    if review.metric is None or review.valid is None:
        changes = review.replaced or review.dropped
        gain = "Its gain is not measured." if changes else "The training rows stay as they are."
        return Finding(f"The review {did}.", gain)
    metric = metric_name(review.metric)
    if review.test is None:
        return Finding(
            "The review's gain is not measured on test rows.",
            f"It {did}, which moves the validation {metric} {from_to(review.valid)}. Those rows "
            "helped to pick the suspects, so this may overstate the gain; give data.test.",
        )
    headline, verb, rank = "The review is not shown to help yet.", "moves", Rank.RESULT
    if review.test.low > 0:
        headline, verb = "The review helps.", "raises"
    elif review.test.high < 0:
        headline, verb, rank = "The review does harm; check its verdicts.", "lowers", Rank.WARNING
    return Finding(
        headline,
        f"It {did}, which {verb} the test {metric} {from_to(review.test)} "
        f"({interval(review.test)}).{log_loss_change(review.test_log_loss, 'test')}",
        rank,
    )
