"""Prefect flows: the wiring of the stages."""

from dataworth.services.environment import switch_telemetry_off

switch_telemetry_off()
