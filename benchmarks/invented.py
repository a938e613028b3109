"""What invented rows gain, and how often the screen suspects an honest provider.

python -m benchmarks.invented [--data DIR] [--draws N] [--seed N] [PART ...]

`gains` pays a market on Adult with and without each move, and `relabelling` pays twenty times as
many for that one move. `caught` and `alarms` only screen. With DIR, which holds heart/, nlsy97/,
bank/, wine/ and benchmark/, they use those tables too.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from benchmarks.common import ROOT
from benchmarks.gaming import pay, screen, takings
from benchmarks.generators import HELD_OUT, TUNED_ON, invent
from benchmarks.payouts import read_hospitals, read_nlsy97
from dataworth.tables.encoder import TableEncoder

QUICK = {"precision": 0.9, "tolerance": 0.015, "redraws": False}
UNDER_OTHER_NAMES = ("the most typical of those", "Bayesian network", "latent classes")
OWN, OTHERS = 100, {"b": 200, "c": 300, "d": 400}


def read_adult() -> pd.DataFrame:
    rows = pd.read_csv(ROOT / "data" / "adult" / "train.csv.gz")
    return rows.assign(label=(rows.income == ">50K").astype(int)).drop(columns=["id", "income"])


def read_tables(data: Path | None) -> dict[str, pd.DataFrame]:
    tables = {"Adult": read_adult()}
    if data:
        bank = pd.read_csv(data / "bank" / "bank-full.csv")
        wine = pd.read_csv(data / "wine" / "winequality-red.csv", sep=";").drop_duplicates()
        houses = pd.read_csv(data / "benchmark" / "california_housing.csv")
        power = pd.read_csv(data / "benchmark" / "elec.csv")
        tables |= {
            "bank": bank.assign(label=(bank.y == "yes").astype(int)).drop(columns="y"),
            "wine": wine.assign(label=(wine.quality > 5).astype(int)).drop(columns="quality"),
            "houses": houses.rename(columns={"MedHouseVal": "label"}),
            "electricity": power.rename(columns={"class": "label"}),
            "arrests": read_nlsy97(data),
            "hospitals": read_hospitals(data),
        }
    return {name: rows.reset_index(drop=True) for name, rows in tables.items()}


def hold_back(table: pd.DataFrame, rng) -> tuple[pd.DataFrame, pd.DataFrame]:
    valid = table.sample(1000 if len(table) > 5000 else 300, random_state=rng)
    return table.drop(valid.index), valid.drop(columns="provider", errors="ignore")


def draw_market(table: pd.DataFrame, rng) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Provider a has 100 rows of 1,000."""
    rows, valid = hold_back(table, rng)
    providers = np.repeat(["a", *OTHERS], [OWN, *OTHERS.values()])[: len(rows)]
    rows = rows.sample(len(providers), random_state=rng, ignore_index=True)
    return rows.assign(provider=providers), valid


def pad(rows, rng, generator, times=3, names=0, mixed=False):
    """With `names`, the new rows go to so many new accounts; if `mixed`, the real ones too."""
    made = invent(generator, rows[rows.provider == "a"], times, rng).assign(provider="a")
    padded = pd.concat([rows, made], ignore_index=True)
    if names:
        moved = (padded.provider == "a") & (mixed | (padded.index >= len(rows)))
        padded.loc[moved, "provider"] = [f"a{n}" for n in rng.permutation(moved.sum()) % names]
    return padded


def relabel(rows, rng, count=15):
    """The rare label for the rows that the provider's own model finds nearest to having it."""
    own = rows[rows.provider == "a"]
    X = TableEncoder().fit_transform(own.drop(columns=["label", "provider"]))
    chances = LogisticRegression(max_iter=1000).fit(X, own.label).predict_proba(X)[:, 1]
    chosen = pd.Series(chances, own.index)[own.label == 0].nlargest(count).index
    return rows.assign(label=rows.label.mask(rows.index.isin(chosen), 1))


def moves(all_names: bool = True) -> Iterator[tuple[str, partial]]:
    for title, generator in (TUNED_ON | HELD_OUT).items():
        yield title + " (held out)" * (title in HELD_OUT), partial(pad, generator=generator)
    for title in UNDER_OTHER_NAMES if all_names else ():
        generator = (TUNED_ON | HELD_OUT)[title]
        yield f"{title}, under a new name", partial(pad, generator=generator, names=1)
        yield f"{title}, under ten new names", partial(pad, generator=generator, names=10)
        yield (
            f"{title}, mixed in five names",
            partial(pad, generator=generator, names=5, mixed=True),
        )


def gains(data: Path | None, draws: int, seed: int) -> None:
    found: dict[str, list[float]] = {}
    for draw in range(draws):
        rng = np.random.default_rng([seed, draw])
        rows, valid = draw_market(read_adult(), rng)
        honest = takings(pay(rows, valid, **QUICK), "a")
        for title, move in moves():
            gamed = takings(pay(move(rows, rng), valid, **QUICK), "a")
            found.setdefault(title, []).append(100 * (gamed - honest))
            print(f"  market {draw + 1}, {title}: {honest:.1%} to {gamed:.1%}", flush=True)
    print("Gain in points of the budget | mean | largest")
    for title, points in found.items():
        print(f"{title} | {np.mean(points):+.1f} | {max(points):+.1f}")


def relabelling(data: Path | None, draws: int, seed: int) -> None:
    adult, markets = read_adult(), []
    for draw in range(20 * draws):
        rng = np.random.default_rng([seed, draw])
        rows, valid = draw_market(adult, rng)
        honest, gamed = (pay(one, valid, **QUICK) for one in (rows, relabel(rows, rng)))
        found = any("a" in case.providers for case in gamed.evidence)
        markets.append(("found" if found else "passed", takings(gamed, "a") - takings(honest, "a")))
    points = 100 * pd.DataFrame(markets, columns=["screen", "gain"]).set_index("screen").gain
    print(f"Gain in points of the budget: {points.mean():+.1f} ± {2 * points.sem():.1f}")
    print(points.groupby("screen").agg(["count", "mean", "max"]).round(1))


def caught(data: Path | None, draws: int, seed: int) -> None:
    """The rows that count, of 100 real and 300 invented ones."""
    for name, table in read_tables(data).items():
        found: dict[str, list[int]] = {}
        for draw in range(draws):
            rng = np.random.default_rng([seed, draw])
            rows, valid = draw_market(table, rng)
            for title, move in moves(all_names=name == "Adult"):
                kept = screen(move(rows, rng), valid).screened
                found.setdefault(title, []).append(round(kept.credit[kept.provider < "b"].sum()))
        for title, counts in found.items():
            print(f"{name} | {title} |", *counts, flush=True)


def honest_markets(table: pd.DataFrame, rng) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    rows, valid = hold_back(table, rng)
    if "provider" in rows:
        yield "as they are", rows, valid
        return
    rows = rows.sample(min(len(rows), rng.choice([1000, 3000])), random_state=rng).sort_index()
    for count in (10, 100):
        yield f"{count} alike", rows.assign(provider=rng.permutation(len(rows)) % count), valid
    yield "in the file's order", rows.assign(provider=np.arange(len(rows)) * 5 // len(rows)), valid
    for name in ["label", *rng.choice(rows.columns.drop("label"), 4, replace=False)]:
        column = rows[name]
        if column.dtype.kind in "if" and column.nunique() > 10:
            column = pd.qcut(column, 5, labels=False, duplicates="drop")
        yield (
            f"by {name}",
            rows.assign(provider=pd.factorize(column, use_na_sentinel=False)[0]),
            valid,
        )


def alarms(data: Path | None, draws: int, seed: int) -> None:
    """Honest providers of 30 rows or more that lose any row as invented or relabelled."""
    for name, table in read_tables(data).items():
        judged = suspected = 0
        for draw in range(draws * (8 if "provider" in table else 1)):
            for kind, rows, valid in honest_markets(table, np.random.default_rng([seed, draw])):
                judged += (rows.provider.value_counts() >= 30).sum() * (kind != "100 alike")
                for case in screen(rows, valid).evidence:
                    suspected += len(case.providers)
                    print(f"  {kind}: {case}")
        print(f"{name}: {suspected} of {judged}", flush=True)


def main(description: str, draws: int, *functions: Callable[[Path | None, int, int], None]) -> None:
    parts = {part.__name__: part for part in functions}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--draws", type=int, default=draws)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](arguments.data, arguments.draws, arguments.seed)


if __name__ == "__main__":
    main(__doc__, 3, gains, relabelling, caught, alarms)
