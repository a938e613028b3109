"""Flipped labels in raw text and images: how well they are found, and how long a run takes.

    python -m benchmarks.embeddings suspects flow stages --data DIR [--store DIR]

`suspects` sets them beside cleanlab on the same vectors, `flow` times `dataworth run` with default
settings, and `stages` gives each stage's CPU time. A tenth of all labels are flipped, those of the
validation rows included. The vectors are computed once, untimed, and kept in the store.
"""

import argparse
import csv
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.common import run_peer, timed
from dataworth.cleaning.review import suspects_after_review
from dataworth.compute.engine import local_engine
from dataworth.pipeline.context import Run
from dataworth.pipeline.plan import make_plan
from dataworth.pipeline.preflight import checked_dataset
from dataworth.pipeline.running import run_step
from dataworth.settings.loading import load_settings
from dataworth.tables.dataset import load_dataset
from dataworth.tables.embedded import all_tables, cells_of
from papers.images import STORE, save_digit

MODELS = {"sms": "sentence-transformers/all-MiniLM-L6-v2", "mnist": "facebook/dinov2-small"}
FLIPPED_SHARE = 0.1


def write_case(name: str, data: Path, folder: Path, draw: int) -> tuple[dict[str, Any], set[str]]:
    """A table of messages, or a folder of digits. Gives its settings, and the flipped rows' ids."""
    if name == "sms":
        options = {"sep": "\t", "quoting": csv.QUOTE_NONE, "keep_default_na": False}
        table = pd.read_csv(data / "sms" / "sms_spam.tsv", names=["label", "item"], **options)
    else:
        table = pd.read_csv(data / "mnist" / "mnist_5k.csv.gz", names=[*range(784), "label"])
    rng, (codes, classes) = np.random.default_rng(draw), pd.factorize(table["label"])
    flipped = rng.permutation(len(table)) < FLIPPED_SHARE * len(table)
    labels = classes[(codes + flipped * rng.integers(1, len(classes), len(table))) % len(classes)]
    if name == "sms":
        train, ids = folder / "sms.csv", table.index.map(str)
        table.assign(label=labels).to_csv(train, index=False)
    else:
        train, ids = (
            folder / "digits",
            pd.Index(labels.map(str) + table.index.map("/{}.png".format)),
        )
        for row_id, pixels in zip(ids, table.iloc[:, :784].to_numpy(np.uint8), strict=True):
            save_digit(pixels, train / row_id)
    keys = {"data.train": train, "data.target": "label", "data.embed.item": MODELS[name]}
    return keys | {"output.folder": folder / "out"}, set(ids[flipped])


def embedded(keys: dict[str, Any], store: Path) -> Any:
    """The dataset with its vectors, which are then in the store and in the run's own cache."""
    dataset = load_dataset(load_settings(None, keys).data, seed=0)
    embedding = dataset.embeddings["item"]
    embedding.store = store
    embedding.fill(cells_of("item", *all_tables(dataset)), local_engine(-1))
    shutil.copytree(store / "vectors", keys["output.folder"] / ".dataworth" / "vectors")
    return dataset


def auroc(suspects: pd.DataFrame, flipped: set[str]) -> float:
    return roc_auc_score(suspects["row_id"].isin(flipped), suspects["chance_wrong"])


def suspects(keys: dict[str, Any], flipped: set[str], dataset: Any) -> dict[str, float]:
    """cleanlab learns from the training and validation rows, as we do."""
    train, valid = dataset.train, dataset.valid
    ours = suspects_after_review(dataset, seed=0).assign(row_id=train.row_ids)
    X = dataset.embeddings["item"].vectors([*train.features["item"], *valid.features["item"]])
    y = pd.factorize(pd.concat([train.labels, valid.labels]))[0]
    # Its logistic model does best at one scale of the vectors or the other.
    unit = X / np.linalg.norm(X, axis=1, keepdims=True)
    cases = {"X0": X, "y0": y} | ({} if np.allclose(X, unit, atol=1e-5) else {"X1": unit, "y1": y})
    found = {"dataworth": auroc(ours, flipped)}
    for case, _, suspicion, *_ in run_peer("label_errors", cases, "cleanlab logistic"):
        theirs = pd.DataFrame({"row_id": train.row_ids, "chance_wrong": suspicion[: len(train)]})
        found[("cleanlab", "cleanlab, vectors of length 1")[case]] = auroc(theirs, flipped)
    return found


def flow(keys: dict[str, Any], flipped: set[str], dataset: Any) -> dict[str, float]:
    out = keys["output.folder"]
    command = [Path(sys.executable).with_name("dataworth"), "run", "--train", keys["data.train"]]
    command += ["--target", "label", "--set", f"data.embed.item={keys['data.embed.item']}"]
    seconds, _ = timed(lambda: subprocess.run([*command, "--out", out], check=True))
    return {"seconds": seconds, "auroc": auroc(pd.read_parquet(out / "suspects.parquet"), flipped)}


def stages(keys: dict[str, Any], flipped: set[str], dataset: Any) -> dict[str, float]:
    started = time.process_time()
    plan = make_plan(load_settings(None, keys | {"compute.workers": 1}))
    run, ends = Run(plan.settings, checked_dataset(plan)), {"read and check": time.process_time()}
    for step in plan.steps.values():
        run_step(plan, run, step)
        ends[step.name] = time.process_time()
    return dict(zip(ends, np.diff([started, *ends.values()]), strict=True))


PARTS = {"suspects": suspects, "flow": flow, "stages": stages}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--store", type=Path, default=STORE)
    parser.add_argument("--datasets", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--draws", type=int, default=3, help="of the flips, for suspects")
    options = parser.parse_args()
    for part in options.parts:
        for name in options.datasets:
            found = []
            for draw in range(options.draws if part == "suspects" else 1):
                with tempfile.TemporaryDirectory() as folder:
                    keys, flipped = write_case(name, options.data, Path(folder), draw)
                    found.append(PARTS[part](keys, flipped, embedded(keys, options.store)))
            print(f"\n{part}, {name}\n{pd.DataFrame(found).round(4).to_string(index=False)}")


if __name__ == "__main__":
    main()
