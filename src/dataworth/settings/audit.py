"""The `audit` section of params.yaml."""

from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from dataworth.settings.base import Name, Names, Section

Sentence = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class PolicyException(Section):
    """A use that the policy allows, such as a business necessity."""

    purpose: Sentence = Field(description="Applies only when audit.purpose is this.")
    inputs: Names = Field(min_length=1, description="The columns whose use is allowed.")
    reason: Sentence = Field(description="Why. The report prints it.")
    protected: Names = Field([], description="The attributes it covers; all of them if empty.")


class GapSettings(Section):
    """The gap to trace back to training rows: one group's rate minus everyone else's."""

    protected: Name = Field(description="A column of audit.protected.")
    group: Name = Field(description="One of its groups.")
    precision: float = Field(0.3, gt=0, description="Relative error of the rows' values.")


class AuditSettings(Section):
    enabled: bool = Field(True, description="Explain the model's decisions.")
    protected: Names = Field([], description="Columns whose use is restricted.")
    purpose: str = Field("", description="What the model is for. Exceptions name a purpose.")
    favourable: bool | int | float | str | None = Field(
        None, description="The outcome a person wants: a class, or high or low for regression."
    )
    decision: Name | None = Field(
        None, description="A column of logged decisions to take the rates from. Never an input."
    )
    good_label: bool | int | float | str | None = Field(
        None, description="The label that merits the favourable decision. Unset: audit.favourable."
    )
    threshold: float | None = Field(
        None, description="Decide at this probability of it, or at this predicted number."
    )
    influence_threshold: float = Field(
        0.01, gt=0, lt=1, description="A column is used if it changes this share of decisions."
    )
    association_threshold: float = Field(
        0.1, gt=0, lt=1, description="Columns reveal a group if they explain this much of it."
    )
    exceptions: list[PolicyException] = Field(
        [], description="Allowed uses, each with a purpose, inputs and a reason."
    )
    enforce: bool = Field(False, description="Exit with status 3 if the policy is violated.")
    min_ratio: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Exit with status 3 if a group's rate is clearly under this times another's.",
    )
    min_group: int = Field(30, ge=2, description="Smaller groups are too small to judge.")
    bands: dict[Name, list[float]] = Field(
        {}, description="Where to cut a numeric protected column, such as {age: [40]}."
    )
    explain: Annotated[int, Field(ge=0)] | list[Name] = Field(
        5, description="How many people the report explains, or their row ids."
    )
    wording: dict[Name, Sentence] = Field(
        {}, description="How a reason names a column, such as {debt: Amount owed}."
    )
    reasons_seconds: float | None = Field(
        None,
        ge=0,
        description="Limit on the work for reasons.csv, in estimated seconds; 0 for no file.",
    )
    precision: float = Field(0.01, gt=0, description="The largest standard error of an influence.")
    repair: bool = Field(False, description="Search for a less discriminatory model.")
    gap: GapSettings | None = Field(
        None, description="Trace a gap to training rows, such as {protected: sex, group: Female}."
    )

    @model_validator(mode="after")
    def _names_protected_columns(self) -> Self:
        if len(set(self.protected)) < len(self.protected):
            raise ValueError("audit.protected names a column twice")
        if (self.enforce or self.repair or self.min_ratio) and not (
            self.protected and self.enabled
        ):
            raise ValueError(
                "audit.enforce, audit.min_ratio and audit.repair need audit.enabled and a column "
                "in audit.protected"
            )
        named = [*self.bands, *(name for rule in self.exceptions for name in rule.protected)]
        for name in [*named, *([self.gap.protected] if self.gap else [])]:
            if name not in self.protected:
                raise ValueError(f"{name!r} is not in audit.protected; add it there")
        return self
