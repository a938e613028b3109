"""Tells Prefect of runs that a signal has stopped, which would otherwise show as running."""

from uuid import UUID

from prefect import get_client
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
from prefect.states import Cancelled


def cancel(flow_run_id: UUID | str | None) -> None:
    with get_client(sync_client=True) as client:
        client.set_flow_run_state(
            UUID(str(flow_run_id)), Cancelled(message="Stopped by a signal."), force=True
        )


def retire(deployment_id: UUID) -> None:
    """Pause the schedule, so that ticks do not pile up, and cancel the one under way."""
    with get_client(sync_client=True) as client:
        client.pause_deployment(deployment_id)
        under_way = client.read_flow_runs(
            deployment_filter=DeploymentFilter(id={"any_": [deployment_id]}),
            flow_run_filter=FlowRunFilter(state={"type": {"any_": ["PENDING", "RUNNING"]}}),
        )
    for flow_run in under_way:
        cancel(flow_run.id)
