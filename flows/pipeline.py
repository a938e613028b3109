"""The flow: ingest, train, value and audit side by side, pay and clean, report, track."""

from typing import Any

from prefect import flow


@flow(name="dataworth", persist_result=False)
def pipeline(settings: dict[str, Any]) -> dict[str, int]:
    """Run every stage whose inputs changed, and count the shards computed and reused.

    `settings` has the shape of params.yaml.
    """
    # Prefect sends this function to the workers with each shard, along with the globals that it
    # names. Imported here, the stages and their libraries stay behind.
    from dataworth.flows.stages import run_stages
    from dataworth.settings.root import Settings

    return run_stages(Settings.model_validate(settings))
