"""Each shortcut beside its library's own estimator, and what checking a fast path costs."""

import argparse

import numpy as np

from benchmarks.common import adult_frames, timed
from dataworth.compute.engine import one_thread
from dataworth.games.learners.choose import row_game
from dataworth.games.learners.refit import plain_learner
from dataworth.games.metrics.metric import make_metric
from dataworth.games.preparing import prepare

SIZES = (30, 100, 1000)


def learner_of(preset, n_rows=1000):
    estimator, problem = prepare(preset, *adult_frames(n_rows), None, 0)
    return plain_learner(estimator, make_metric(None, problem), 0)


def shortcuts(arguments):
    print(f"| ms a fit and its score | {' | '.join(f'{size:,} rows' for size in SIZES)} |")
    print("|---" * (1 + len(SIZES)) + "|")
    rng = np.random.default_rng(0)
    rows = np.array([rng.permutation(1000) for _ in range(arguments.fits)], np.int32)
    for preset in ("lightgbm", "xgboost", "forest", "tree"):
        plain, cells = learner_of(preset), []
        short = row_game(plain).learner
        short.scores(rows[:1], np.array([[100]]))
        for size in SIZES:
            sizes = np.full((len(rows), 1), size)
            (slow, expected), (fast, found) = (
                timed(lambda learner=learner, sizes=sizes: learner.scores(rows, sizes))
                for learner in (plain, short)
            )
            np.testing.assert_allclose(found, expected)
            cells.append(f"{1e3 * fast / len(rows):.1f} ({slow / fast:.1f}× faster)")
        print(f"| `{preset}` | {' | '.join(cells)} |")


def checks(arguments):
    for n_rows in (1000, 30_000):
        plain = learner_of("logistic", n_rows)
        whole = plain.check_fit(n_rows)
        row_game(plain, whole)
        seconds, game = timed(lambda plain=plain, whole=whole: row_game(plain, whole))
        assert game.carries_fit
        print(f"Making and checking the logistic kernel, {n_rows:,} rows: {1e3 * seconds:.0f} ms")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (shortcuts, checks)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--fits", type=int, default=20, help="for each model and size")
    arguments = parser.parse_args()
    with one_thread():
        for name in arguments.parts or parts:
            parts[name](arguments)
