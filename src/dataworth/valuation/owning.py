"""Rows that are already owned: they are in every coalition, and are not valued themselves."""

from dataclasses import replace
from typing import Any

import numpy as np

from dataworth.base.errors import InputError
from dataworth.base.methods import METHODS
from dataworth.base.words import quoted
from dataworth.compute.engine import one_thread
from dataworth.games.owned import OwnedGame
from dataworth.tables.alignment import Labelling, label_rows
from dataworth.valuation.recipe import Setup


def free_players(owned: Any, X: Any, grouping: Labelling | None, method: str) -> np.ndarray | None:
    """Mask of the players that are valued, or None if all are."""
    if owned is None:
        return None
    codes, names = label_rows(owned, X, "owned")
    if not set(names) <= {True, False}:
        raise InputError(f"owned holds {quoted(names)}: give True or False for each row.")
    free = ~names.to_numpy(bool)[codes]
    if free.all():
        return None
    if method != "auto" and not METHODS[method].pays:
        able = ", ".join(repr(name) for name, one in METHODS.items() if one.pays)
        raise InputError(f"Method {method!r} takes no `owned` rows: use one of {able}.")
    if grouping is not None:
        by_group = np.bincount(grouping.codes, free) > 0
        if (by_group[grouping.codes] != free).any():
            raise InputError("A group has both owned and new rows: give those two groups.")
        free = by_group
    if not free.any():
        raise InputError("Every row is owned already: give some new rows to value.")
    return free


def only_free(accounts: Labelling, free: np.ndarray) -> Labelling:
    used, codes = np.unique(accounts.codes[free], return_inverse=True)
    return Labelling(codes, accounts.names[used])


def beside_owned(setup: Setup, free: np.ndarray | None) -> Setup:
    if free is None:
        return setup
    baseline = setup.ends[0] if setup.ends else np.nan
    game = OwnedGame(setup.game, np.flatnonzero(~free), np.flatnonzero(free), baseline)
    with one_thread():
        ends = setup.ends and (game.worth_of_nobody(), setup.ends[1])
    return replace(setup, game=game, ends=ends, classes=None)
