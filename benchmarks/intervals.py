"""How often redraw intervals and quotes cover what they claim to.

python -m benchmarks.intervals [--data DIR] [--draws N] [--seed N] [PART ...]

With DIR, which holds benchmark/california_housing.csv, there is a regression too.
"""

import time
from collections.abc import Iterator
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd

import dataworth
from benchmarks.gaming import NOT_INPUTS, pay
from benchmarks.invented import draw_market, main, read_adult

# Rows' own values need no precision here, and the screen is measured elsewhere.
QUICK = {"precision": 0.9, "invented": False}


def populations(data: Path | None, rng) -> Iterator[tuple[str, pd.DataFrame, str]]:
    adult = read_adult()
    yield "Adult", adult, "logistic"
    yield (
        "Adult, 3% positive",
        adult[(adult.label == 0) | (rng.random(len(adult)) < 0.1)],
        "logistic",
    )
    if data:
        houses = pd.read_csv(data / "benchmark" / "california_housing.csv")
        yield "houses", houses.rename(columns={"MedHouseVal": "label"}), "ridge"


def redraws(data: Path | None, draws: int, seed: int) -> None:
    """One market, paid on disjoint sets of 1,000 validation rows. Every pair of them is a case."""
    rng = np.random.default_rng(seed)
    for name, table, model in populations(data, rng):
        table = table.sample(frac=1, random_state=rng, ignore_index=True)
        rows, *valid = (table[at : at + 1000] for at in range(0, 1000 * (draws + 1), 1000))
        rows = rows.assign(provider=np.repeat(list("abcde"), [100, 100, 200, 200, 400]))
        paid = [
            pay(rows, one, model, seed=at, **QUICK).table.sort_index()
            for at, one in enumerate(valid)
        ]
        covered = [
            np.mean(
                [
                    b.amount.between(a[f"{kind}_low"], a[f"{kind}_high"])
                    for a, b in permutations(paid, 2)
                ]
            )
            for kind in ("redraw", "amount")
        ]
        print(
            f"{name}: redraw intervals cover {covered[0]:.1%}, the others {covered[1]:.1%}",
            flush=True,
        )


def cost(data: Path | None, draws: int, seed: int) -> None:
    rows, valid = draw_market(read_adult(), np.random.default_rng(seed))
    boosted = {"model": "lightgbm", "players": "providers", "invented": False}
    for name, options in {"a default payout": {}, "LightGBM with five players": boosted}.items():
        seconds = []
        for with_redraws in (True, False, True):
            started = time.process_time()
            pay(rows, valid, redraws=with_redraws, **options)
            seconds.append(time.process_time() - started)
        print(f"Redraws add {seconds[2] / seconds[1] - 1:.0%} to {name}, on 1,000 rows")


def quotes(data: Path | None, draws: int, seed: int) -> None:
    """Deliveries of 50 to 300 rows, with up to a fifth of their labels flipped."""
    covered = []
    for draw in range(3 * draws):
        rng = np.random.default_rng([seed, draw])
        rows, valid = draw_market(read_adult(), rng)
        n = rng.choice([50, 150, 300])
        offer, rows = rows[:n].assign(provider="new"), rows[n:]
        offer["label"] ^= (rng.random(n) < rng.choice([0, 0.1, 0.2])).astype(int)
        parts = [
            (one.drop(columns=NOT_INPUTS, errors="ignore"), one.label)
            for one in (rows, valid, offer)
        ]
        options = QUICK | {"redraws": False, "tolerance": 0.02}
        quote = dataworth.quote(
            "logistic", *sum(parts, ()), providers=rows.provider, budget=10_000, **options
        )
        later = pay(pd.concat([rows, offer]), valid, seed=1, **options)
        covered.append(quote.low <= later.amounts["new"] <= quote.high)
    print(f"Quotes cover a later payout with another seed {sum(covered)} of {len(covered)} times")


if __name__ == "__main__":
    main(__doc__, 12, redraws, cost, quotes)
