"""Prefect tasks, one file a stage: read, call the core, write."""

from dataworth.services.environment import switch_telemetry_off

switch_telemetry_off()
