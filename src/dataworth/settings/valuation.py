"""The `valuation` section of params.yaml."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveFloat, field_validator

from dataworth.base.methods import METHODS
from dataworth.base.words import listing
from dataworth.settings.base import Section, as_list

if TYPE_CHECKING:
    MethodName = str
else:
    MethodName = Literal[tuple(METHODS)]


class ValuationSettings(Section):
    methods: Annotated[tuple[MethodName, ...], BeforeValidator(as_list)] = Field(
        ("auto",),
        description=f"Any of {listing(METHODS, len(METHODS))}. [] turns valuation off.",
    )
    metric: str | None = Field(
        None, description="A scikit-learn scorer name. Unset: roc_auc for classes, r2 for numbers."
    )
    precision: float = Field(
        0.1,
        ge=0,
        lt=1,
        description="Stop when the standard errors are this share of the values' size. "
        "0 runs until max_fits.",
    )
    seed: int = Field(0, ge=0, lt=2**32, description="Decides the split, the model and the draws.")
    players: Literal["rows", "providers"] = Field(
        "rows", description="rows, summed by provider; or providers, each valued as a whole."
    )
    truncation: Literal["random", "tolerance", "none"] = Field(
        "random", description="random (unbiased), tolerance (the paper's rule, biased) or none."
    )
    tolerance: float = Field(
        0.01, gt=0, lt=1, description="How near the full score ends a permutation, under tolerance."
    )
    beta: tuple[PositiveFloat, PositiveFloat] = Field(
        (4, 1), description="The weights of the beta method; [1, 1] is Shapley."
    )
    learning_rate: PositiveFloat | None = Field(
        None, description="The step size of the gradient method. Unset: searched for."
    )
    max_fits: int | None = Field(
        None,
        gt=0,
        description="Stop after this many fits. Unset: under ten minutes' worth for pooled, and "
        "otherwise a cap that grows with the rows.",
    )
    max_seconds: PositiveFloat | None = Field(
        None, description="Stop each method after this long. The result then depends on the clock."
    )

    @field_validator("methods")
    @classmethod
    def _each_once(cls, methods: tuple[MethodName, ...]) -> tuple[MethodName, ...]:
        return tuple(dict.fromkeys(methods))
