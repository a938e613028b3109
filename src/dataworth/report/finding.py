"""One thing that the report says before its evidence."""

from dataclasses import dataclass
from enum import IntEnum

from dataworth.base.words import count, shorten

# A longer name is cut in the middle, so that a headline fits a phone's screen.
NAME_IN_HEADLINE, NAME_IN_DETAIL = 28, 60


class Rank(IntEnum):
    """Findings are shown in this order, and those of one rank in the order of their sections."""

    ANSWER = 0  # whose data is bad, and whether cleaning helps
    WARNING = 1
    RESULT = 2
    BACKGROUND = 3


@dataclass(frozen=True)
class Finding:
    """It claims only what its interval allows.

    `headline` is one short sentence, which links to the finding's section. `detail` has the
    figures, in whole sentences.
    """

    headline: str
    detail: str = ""
    rank: Rank = Rank.RESULT

    @property
    def text(self) -> str:
        return f"{self.headline} {self.detail}".strip()


def few_providers(names: list[str]) -> str:
    """For a headline: "elm", "elm and oak", or "elm and 4 other providers"."""
    named = [shorten(name, NAME_IN_HEADLINE) for name in names[:2]]
    if len(names) > 2:
        named[1] = count(len(names) - 1, "other provider")
    return " and ".join(named)
