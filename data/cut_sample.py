"""Write the tables in this folder from the UCI files adult.data and adult.test.

python data/cut_sample.py FOLDER_WITH_THE_UCI_FILES
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
COLUMNS = [
    *("age", "workclass", "fnlwgt", "education", "education_num", "marital_status", "occupation"),
    *("relationship", "race", "sex", "capital_gain", "capital_loss", "hours_per_week"),
    *("native_country", "income"),
]
PROVIDERS = ["alder", "birch", "cedar", "dogwood", "elm"]
NOISY_PROVIDER = "dogwood"
ROWS_A_PROVIDER, FLIPPED_ROWS, VALID_ROWS, TEST_ROWS = 200, 60, 1_000, 2_000
OPPOSITE = {"<=50K": ">50K", ">50K": "<=50K"}


def read_uci(path: Path, id_prefix: str) -> pd.DataFrame:
    table = pd.read_csv(path, names=COLUMNS, skipinitialspace=True, na_values="?", comment="|")
    table["income"] = table["income"].str.rstrip(".")
    table.insert(0, "id", [f"{id_prefix}{row:05}" for row in table.index])
    return table.drop(columns="fnlwgt")  # a census sampling weight, not a fact about the person


def write(table: pd.DataFrame, name: str) -> None:
    path = HERE / name
    path.parent.mkdir(exist_ok=True)
    compression = {"method": "gzip", "mtime": 0} if path.suffix == ".gz" else None
    table.sort_index().to_csv(path, index=False, compression=compression)


def main(source: Path) -> None:
    train, test = read_uci(source / "adult.data", "a"), read_uci(source / "adult.test", "t")
    write(train, "adult/train.csv.gz")
    write(test, "adult/test.csv.gz")

    rng = np.random.default_rng(0)
    shuffled = train.sample(frac=1, random_state=rng)
    write(shuffled.tail(VALID_ROWS), "valid.csv")
    write(test.sample(TEST_ROWS, random_state=rng), "test.csv")
    for index, provider in enumerate(PROVIDERS):
        rows = shuffled.iloc[index * ROWS_A_PROVIDER : (index + 1) * ROWS_A_PROVIDER].copy()
        if provider == NOISY_PROVIDER:
            flipped = rows.index[:FLIPPED_ROWS]
            rows.loc[flipped, "income"] = rows.loc[flipped, "income"].map(OPPOSITE)
        write(rows, f"train/{provider}.csv")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
