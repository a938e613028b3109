"""Environment variables that Prefect, MLflow and DVC read when they are imported."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

_NOTHING_SENT_OUT = {
    "DO_NOT_TRACK": "1",
    "DVC_NO_ANALYTICS": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
}

_FOR_THE_COMMAND_LINE = {
    # An unreachable server would otherwise block for minutes. A rerun makes up for a lost log.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    # Prefect's log still goes to its server; the terminal gets our own sentences.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    # Python would otherwise complain of the workers' semaphores after a stop.
    "PYTHONWARNINGS": "ignore:::multiprocessing.resource_tracker",
}

# Sums then have one order on every machine, and stages that run side by side cannot change it.
ONE_THREAD = dict.fromkeys(("MKL_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


@contextmanager
def setting(variables: dict[str, str]) -> Iterator[None]:
    """Set these for a while, in this process and in all that it starts meanwhile."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)


def switch_telemetry_off() -> None:
    os.environ.update({**_NOTHING_SENT_OUT, **os.environ})


def prepare_command_line() -> None:
    switch_telemetry_off()
    os.environ.update({**_FOR_THE_COMMAND_LINE, **os.environ, **ONE_THREAD})
