"""What audit.json holds, as typed records. A field with a default is absent from older files."""

from typing import Literal

from pydantic import Field

from dataworth.base.files import FORMAT
from dataworth.base.records import Figure, Record


class Decision(Record):
    """How decisions are made, and the `rate` of favourable ones.

    Logged decisions come from `column`. `agreement` is then the share of them that the model gives
    too, and a `stand_in` is a model that was fitted to imitate them.
    """

    favourable: str
    threshold: float | None
    assumed: bool
    rate: float
    text: str
    column: str | None = None
    stand_in: bool = False
    agreement: float | None = None


class Influence(Record):
    input: str
    value: float
    stderr: float


class Influences(Record):
    average: list[Influence]
    unary: list[Influence]


class Rate(Record):
    """A group's favourable decisions. `ratio` is its rate divided by the highest group's."""

    group: str
    count: int
    favourable: int
    rate: float | None = None
    low: float | None = None
    high: float | None = None
    ratio: float | None = None
    ratio_low: float | None = None
    ratio_high: float | None = None
    too_small: bool
    below_four_fifths: bool = False
    clearly_below: bool = False


class Driver(Record):
    """The inputs behind a group's `rate`, and behind its `gap` from everyone else."""

    group: str
    gap: float
    disparity: list[Influence]
    rate: list[Influence]


class InputAssociation(Record):
    input: str
    association: float
    group: str | None
    influence: float


class Share(Record):
    """A share of `count` rows, with its 95% interval."""

    value: float
    low: float
    high: float
    count: int


class Calibration(Record):
    """The mean probability that the model gave some rows, and the share with a good label."""

    predicted: float
    observed: Share


class ErrorRates(Record):
    """A group's decisions beside its labels. A share of no rows is None."""

    group: str
    accuracy: Share
    true_positive_rate: Share | None
    false_negative_rate: Share | None
    false_positive_rate: Share | None
    precision: Share | None
    calibration: Calibration | None
    calibration_bins: list[Calibration]


class Judged(Record):
    """The rows on which decisions are compared with labels, and which label is `good`."""

    rows: int
    held_out: bool
    good: str
    text: str


class Groups(Record):
    protected: str
    unknown: int
    rates: list[Rate]
    drivers: list[Driver]
    associations: list[InputAssociation]
    errors: list[ErrorRates] = Field(default_factory=list)


class CrossedGroups(Record):
    protected: list[str]
    unknown: int
    rates: list[Rate]


class ExceptionRecord(Record):
    purpose: str
    inputs: list[str]
    reason: str
    protected: list[str]
    applied: bool


class Policy(Record):
    purpose: str
    influence_threshold: float
    association_threshold: float
    enforce: bool
    min_group: int
    exceptions: list[ExceptionRecord]
    min_ratio: float | None = None


class Shortfall(Record):
    """A group whose rate is clearly under `audit.min_ratio` times another group's."""

    protected: str
    group: str
    ratio: float


class Use(Record):
    """A use of a protected attribute. `group` is the one that a proxy reveals.

    A proxy inside the model is a `part` of it. `influence` is over everyone, and `influence_within`
    over the group `within` which it is clearly used, and most.
    """

    kind: Literal["explicit", "proxy"]
    protected: str
    inputs: list[str]
    influence: float
    influence_stderr: float
    association: float | None
    group: str | None
    text: str
    part: Literal["sum", "subtree"] | None = None
    within: str | None = None
    influence_within: float | None = None


class ExcusedUse(Use):
    reason: str


class Factor(Influence):
    """`held` is the person's own value of the input."""

    held: str
    wording: str | None = None

    @property
    def label(self) -> str:
        return f"{self.wording or self.input} = {self.held}"


class Explanation(Record):
    row_id: str
    decision: str
    favourable: bool
    factors: list[Factor]
    reasons: list[str]
    text: str = ""
    caveats: list[str] = Field(default_factory=list)


class GapChange(Record):
    protected: str
    group: str
    count: int
    before: float
    after: float
    widened: bool = False


class Alternative(Record):
    """Another model beside the audited one. It is a repair only if it has no `faults`."""

    held: dict[str, str]
    metric: str
    test_rows: int
    score_before: float | None
    score_after: float | None
    disparities: list[GapChange]
    violations: list[Use]
    name: str = ""
    rate_before: float | None = None
    rate_after: float | None = None
    faults: list[str] = Field(default_factory=list)

    @property
    def widest_before(self) -> float | None:
        return max((abs(gap.before) for gap in self.disparities), default=None)

    @property
    def widest_after(self) -> float | None:
        return max((abs(gap.after) for gap in self.disparities), default=None)


class RowInGap(Record):
    row_id: str
    provider: str | None
    value: float
    stderr: Figure


class ProviderInGap(Record):
    provider: str
    value: float
    stderr: Figure
    test_gap: float | None
    test_score: float | None


class Removal(Record):
    removed: int
    test_gap: float | None
    test_score: float | None
    random_gap: float | None
    random_score: float | None


class TracedGap(Record):
    protected: str
    group: str
    gap: float
    precision: float | None
    converged: bool
    metric: str
    test_gap: float
    test_score: float | None
    rows: list[RowInGap]
    providers: list[ProviderInGap]
    removal: list[Removal]


class AuditRecord(Record):
    format: int = FORMAT
    rows: int
    inputs: list[str]
    decision: Decision
    influences: Influences
    groups: list[Groups]
    crossed: list[CrossedGroups]
    policy: Policy
    violations: list[Use]
    excused: list[ExcusedUse]
    explanations: list[Explanation]
    repair: Alternative | None
    gap: TracedGap | None
    notes: list[str]
    model: str = "trained"
    judged: Judged | None = None
    shortfalls: list[Shortfall] = Field(default_factory=list)
    alternatives: list[Alternative] = Field(default_factory=list)
