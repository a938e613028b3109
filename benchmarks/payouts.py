"""Payouts under attack, on honest data full of repeats, and for 1,000 providers.

python -m benchmarks.payouts --data DIR [PART ...]

DIR holds heart/ (the UCI heart disease files of four hospitals) and nlsy97/ (the QII extract).
"""

import argparse
import tempfile
from functools import wraps
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import dataworth
from benchmarks.common import ROOT, adult_frames, timed
from benchmarks.gaming import MOVES, pay, split, takings

QUICK = {"precision": 0.9, "redraws": False}
HOSPITALS = ("cleveland", "hungarian", "switzerland", "va")
HEART_COLUMNS = "age sex cp trestbps chol fbs restecg thalach exang oldpeak slope ca thal label"


def hold_out(rows: pd.DataFrame, n_valid: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    rows = rows.sample(frac=1, random_state=seed, ignore_index=True)
    return rows[n_valid:].reset_index(drop=True), rows[:n_valid]


def read_hospitals(data: Path) -> pd.DataFrame:
    rows = pd.concat(
        pd.read_csv(
            data / "heart" / f"processed.{name}.data", names=HEART_COLUMNS.split(), na_values="?"
        ).assign(provider=name)
        for name in HOSPITALS
    )
    return rows.assign(label=(rows.label > 0).astype(int))


def read_nlsy97(data: Path) -> pd.DataFrame:
    names = ["id", "sex", "born", "region", "race", "label", "drugs", "smoked"]
    rows = pd.read_csv(data / "nlsy97" / "processed_output.csv", names=names, skipinitialspace=True)
    return rows.drop(columns="id").assign(label=(rows.label > 0).astype(int))


def read_sample() -> tuple[pd.DataFrame, pd.DataFrame]:
    files = sorted((ROOT / "data" / "train").glob("*.csv"))
    train = pd.concat([pd.read_csv(f).assign(provider=f.stem) for f in files], ignore_index=True)
    train, valid = (
        rows.assign(label=(rows.income == ">50K").astype(int)).drop(columns=["id", "income"])
        for rows in (train, pd.read_csv(ROOT / "data" / "valid.csv"))
    )
    return train, valid


def print_split_gains(payout: dataworth.Payout, seed: int) -> None:
    """Splitting changes no row's value, so one valuation prices any number of random splits."""
    rng, positive = np.random.default_rng(seed), payout.shares.value.clip(lower=0)
    values = pd.Series(payout.credits.spread(payout.result.values))
    for name, own in values.groupby(payout.credits.dataset.train.providers):
        accounts = np.arange(len(own)) % 5
        totals = np.array([np.bincount(rng.permutation(accounts), own) for _ in range(1000)])
        paid = totals.clip(min=0).sum(axis=1)
        gains = paid / (paid + positive.drop(name).sum()) - positive[name] / positive.sum()
        print(
            f"{name}, 1,000 splits over five accounts: mean gain {gains.mean():.2%}, "
            f"over 1% in {(gains > 0.01).mean():.0%} of them"
        )


def hospitals(data: Path, seed: int) -> None:
    rows, valid = hold_out(read_hospitals(data), 300, seed)
    honest = pay(rows, valid, **QUICK)
    print(honest)
    print("Gain in percent of the budget:", *HOSPITALS, "(allowed)", sep=" | ")
    for title, (move, allowed) in MOVES.items():
        if "capitals" in title:
            continue  # The hospitals' files hold no text.
        gains = [
            takings(
                pay(move(rows, valid, name, np.random.default_rng(seed)), valid, **QUICK),
                name,
            )
            - takings(honest, name)
            for name in HOSPITALS
        ]
        print(title, *(f"{100 * gain:+.2f}" for gain in gains), f"({allowed:.0%})", sep=" | ")
    print_split_gains(honest, seed)
    divided = split(rows, valid, "cleveland", np.random.default_rng(seed))
    before, after = (
        takings(pay(market, valid, players="providers", method="exact"), "cleveland")
        for market in (rows, divided)
    )
    print(f"Providers as players, cleveland in five accounts: {before:.1%} to {after:.1%}")


def nlsy97(data: Path, seed: int) -> None:
    rows, valid = hold_out(read_nlsy97(data), 1000, seed)
    rows = rows[:6000].assign(provider=np.repeat(["large", "large", "small"], 2000))
    equal = pd.MultiIndex.from_frame(rows[valid.columns]).isin(pd.MultiIndex.from_frame(valid))
    honest = pay(rows, valid)
    ratio = takings(honest, "large") / takings(honest, "small")
    print(
        f"nlsy97: {equal.mean():.0%} of the rows equal a validation row; {len(honest.findings)} "
        f"are left out or merged; twice the rows earn {ratio:.2f} times as much"
    )
    for title in ("rows twice, own name", "rows twice, new name"):
        moved = MOVES[title][0](rows, valid, "small", np.random.default_rng(seed))
        gain = takings(pay(moved, valid), "small") - takings(honest, "small")
        print(f"nlsy97, {title}: {gain:+.2%}")


def harmful(data: Path, seed: int) -> None:
    """The sample's provider with flipped labels, in ever more accounts."""
    rows, valid = read_sample()
    for accounts in (1, 5, 20, len(rows)):
        moved = split(rows, valid, "dogwood", np.random.default_rng(seed), accounts)
        payout = pay(moved, valid, **QUICK)
        print(
            f"dogwood in {len(payout.table) - 4} accounts takes {takings(payout, 'dogwood'):.1%}; "
            f"forgiven: {payout.forgiven_share:.1%} of the value paid for"
        )
        if accounts == 1:
            print_split_gains(payout, seed)


def thousand(data: Path, seed: int) -> None:
    X, y, X_valid, y_valid = adult_frames(30_000, 2000)
    rows = X.assign(label=y, provider=[f"provider {i % 1000}" for i in range(len(X))])
    # The valuation is not what is timed, so it is the cheapest that can be paid by.
    quick = {"method": "gradient", "learning_rate": 0.01, "precision": 0.9, "tolerance": 0.05}
    valuing = []

    @wraps(dataworth.value)
    def timed_value(*arguments, **options):
        seconds, result = timed(lambda: dataworth.value(*arguments, **options))
        valuing.append(seconds)
        return result

    with patch("dataworth.market.request.value", timed_value), tempfile.TemporaryDirectory() as out:
        paying, payout = timed(lambda: pay(rows, X_valid.assign(label=y_valid), **quick))
        writing, _ = timed(lambda: payout.write(out))
        written = len(list(Path(out).glob("statements/*.html")))
    print(
        f"{written:,} statements over 30,000 rows: screening {paying - valuing[0]:.1f} s, amounts "
        f"and files {writing:.1f} s, beyond a valuation of {valuing[0]:.0f} s"
    )


def main() -> None:
    parts = {part.__name__: part for part in (hospitals, nlsy97, harmful, thousand)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](arguments.data, arguments.seed)


if __name__ == "__main__":
    main()
