"""The errors that users are meant to read."""


class InputError(ValueError):
    """Bad data or settings. The message names the cause and the fix."""


class FitError(RuntimeError):
    """A learner failed on a subset that it should have been able to fit."""


DISK_FULL = "The disk is full; free some space and run again, which resumes. Outputs are not mixed."


class RunError(RuntimeError):
    """Exit status 1, with a message that names the cause and the fix instead of a traceback."""


class SourceError(RunError):
    """A database or a store did not give its table. The project's data is as it was."""


class TrackingError(RunError):
    """The results are published, but MLflow does not have them."""
