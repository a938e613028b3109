"""Checks of plain arguments."""

from numbers import Integral, Real
from typing import Any

from dataworth.base.errors import InputError


def check_choice(name: str, given: Any, choices: tuple[str, ...]) -> None:
    if given not in choices:
        raise InputError(f"Unknown {name} {given!r}: use one of {', '.join(choices)}.")


def check_number(name: str, given: Any, *, whole: bool = False, zero: bool = False) -> None:
    """Finite and above zero, or from zero."""
    kind, noun = (Integral, "whole number") if whole else (Real, "number")
    if not isinstance(given, kind) or not 0 <= float(given) < float("inf") or not (zero or given):
        least = "of 0 or more" if zero else "above 0"
        raise InputError(f"{name} is {given!r}: give a {noun} {least}.")


def check_n_jobs(n_jobs: int | None) -> None:
    if n_jobs == 0:
        raise InputError("n_jobs is 0: give a number of workers, or -1 for one a core.")
