"""Failures of the machinery around a run, as opposed to bad input."""

DISK_FULL = "The disk is full; free some space and run again, which resumes. Outputs are not mixed."


class RunError(RuntimeError):
    """Exit status 1, with a message that names the cause and the fix instead of a traceback."""


class TrackingError(RunError):
    """The results are published, but MLflow does not have them."""
