"""The flow of `dataworth run`. Its stages are listed in `pipeline.table`."""

from typing import Any

from prefect import flow

from dataworth.flows.stages import run_stages
from dataworth.pipeline.plan import make_plan
from dataworth.pipeline.preflight import checked_dataset
from dataworth.settings.root import Settings


class Prepared:
    """A plan and the rows that its caller has read for it, so that the flow need not read them.

    Prefect records a flow's arguments. This one has no attributes to record.
    """

    __slots__ = ("dataset", "plan")

    def __init__(self, plan: Any, dataset: Any) -> None:
        self.plan, self.dataset = plan, dataset


@flow(name="dataworth", persist_result=False)
def pipeline(settings: dict[str, Any], prepared: Any = None) -> dict[str, int]:
    """Run every stage whose inputs changed, and count the shards computed and reused.

    `settings` has the shape of params.yaml.
    """
    if prepared is not None:
        return run_stages(prepared.plan, prepared.dataset)
    plan = make_plan(Settings.model_validate(settings))
    return run_stages(plan, checked_dataset(plan))
