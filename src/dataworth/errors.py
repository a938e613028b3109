"""The errors that users are meant to read."""


class InputError(ValueError):
    """Bad data or settings. The message names the cause and the fix."""


class FitError(RuntimeError):
    """A learner failed on a subset that it should have been able to fit."""
