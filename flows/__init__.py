"""Prefect flows: the wiring of the stages."""

from dataworth.runtime.environment import switch_telemetry_off

switch_telemetry_off()
