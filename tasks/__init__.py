"""Prefect tasks, one file a stage: read, call the core, write."""

from dataworth.runtime.environment import switch_telemetry_off

switch_telemetry_off()
