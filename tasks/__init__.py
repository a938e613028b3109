"""Prefect tasks: running a stage, carrying its shards to Dask, publishing and tracking."""

from dataworth.services.environment import switch_telemetry_off

switch_telemetry_off()
