"""What audit.json holds, as typed records. docs/audit.md says what each field means."""

from typing import Literal

from dataworth.base.files import FORMAT
from dataworth.base.records import Figure, Record


class Decision(Record):
    """How decisions are made, and the `rate` of favourable ones."""

    favourable: str
    threshold: float | None
    assumed: bool
    rate: float
    text: str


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


class Groups(Record):
    protected: str
    unknown: int
    rates: list[Rate]
    drivers: list[Driver]
    associations: list[InputAssociation]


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


class Use(Record):
    """A use of a protected attribute. `group` is the one that a proxy reveals."""

    kind: Literal["explicit", "proxy"]
    protected: str
    inputs: list[str]
    influence: float
    influence_stderr: float
    association: float | None
    group: str | None
    text: str


class ExcusedUse(Use):
    reason: str


class Factor(Influence):
    """`held` is the person's own value of the input."""

    held: str


class Explanation(Record):
    row_id: str
    decision: str
    favourable: bool
    factors: list[Factor]
    reasons: list[str]


class GapChange(Record):
    protected: str
    group: str
    count: int
    before: float
    after: float


class Repair(Record):
    held: dict[str, str]
    metric: str
    test_rows: int
    score_before: float | None
    score_after: float | None
    disparities: list[GapChange]
    violations: list[Use]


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
    repair: Repair | None
    gap: TracedGap | None
    notes: list[str]
    model: str = "trained"
