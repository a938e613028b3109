"""Time and memory to read and encode tables of Adult's shape, and to refuse bad ones.

python -m benchmarks.ingest [--rows 100000 1000000]
"""

import argparse
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import ROOT, timed
from dataworth.base.errors import InputError
from dataworth.settings.data import DataSettings
from dataworth.tables.dataset import load_dataset
from dataworth.tables.encoder import TableEncoder


def adult_like(n_rows: int) -> pd.DataFrame:
    """Adult's rows drawn again, with new ages and hours so that most are distinct."""
    rng = np.random.default_rng(0)
    adult = pd.read_csv(ROOT / "data" / "adult" / "train.csv.gz")
    table = adult.sample(n_rows, replace=True, random_state=rng, ignore_index=True)
    for name in ("age", "hours_per_week"):
        table[name] += rng.integers(0, 10, n_rows)
    return table.assign(id="r" + table.index.astype("str"))


def peak_gigabytes() -> float:
    """Linux's high-water mark. Unlike getrusage's, it is not inherited from the parent."""
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e9


def ingest(path: Path) -> str:
    settings = DataSettings(train=path, target="income", id="id")
    reading, dataset = timed(lambda: load_dataset(settings, seed=0))
    encoder = TableEncoder().fit(dataset.valid.features)
    encoding, matrix = timed(lambda: encoder.transform(dataset.train.features))
    return (
        f"read {reading:.2f} s + encode {encoding:.2f} s = {reading + encoding:.2f} s, "
        f"{peak_gigabytes():.2f} GB, {matrix.shape[1]} outputs"
    )


def refuse(path: Path, target: str) -> None:
    try:
        load_dataset(DataSettings(train=path, target=target, id="id"), seed=0)
    except InputError:
        return
    raise AssertionError(f"{path} was accepted")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    spawn = multiprocessing.get_context("spawn")
    for n_rows in parser.parse_args().rows:
        with tempfile.TemporaryDirectory() as folder:
            csv, parquet, bad = (Path(folder) / name for name in ("a.csv", "a.parquet", "bad.csv"))
            table = adult_like(n_rows)
            table.to_csv(csv, index=False)
            table.to_parquet(parquet)
            for path in (csv, parquet):
                # A process each, so that the peak of memory is this file's alone.
                with ProcessPoolExecutor(1, mp_context=spawn) as fresh:
                    print(f"{n_rows:,} rows, {path.suffix}: {fresh.submit(ingest, path).result()}")
            text = csv.read_text()
            last = text.splitlines()[-1]
            for fault, ending, target in [
                ("a misspelt target", "", "incom"),
                ("a ragged last line", "x,1\n", "income"),
                ("a word for a number in the last line", last.replace(",", ",x", 1), "income"),
            ]:
                bad.write_text(text + ending)
                seconds, _ = timed(lambda path=bad, target=target: refuse(path, target))
                print(f"{n_rows:,} rows, {fault}: refused in {seconds:.2f} s")


if __name__ == "__main__":
    main()
