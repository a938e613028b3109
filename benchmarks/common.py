"""Data, timing and peers for the benchmarks."""

import argparse
import json
import logging
import os
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

ROOT = Path(__file__).parent.parent
PEER_PYTHON = ROOT / ".venv-peers" / "bin" / "python"
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
QUIET = {"PYTHONWARNINGS": "ignore"}


def adult_frames(n_train: int = 1000, n_valid: int = 1000) -> tuple[Any, Any, Any, Any]:
    """X, y, X_valid, y_valid in Adult's own columns, with labels of 0 and 1."""
    parts = []
    for name, n_rows in [("train", n_train), ("test", n_valid)]:
        table = pd.read_csv(ROOT / "data" / "adult" / f"{name}.csv.gz", nrows=n_rows)
        parts += [table.drop(columns=["id", "income"]), (table["income"] == ">50K").astype(int)]
    return tuple(parts)


def adult(n_train: int = 1000, n_valid: int = 1000) -> tuple[Any, Any, Any, Any]:
    """The same as arrays, encoded as the presets encode them."""
    from dataworth.tables.encoder import TableEncoder

    X, y, X_valid, y_valid = adult_frames(n_train, n_valid)
    encoder = TableEncoder().fit(X_valid)
    return encoder.transform(X), y.to_numpy(), encoder.transform(X_valid), y_valid.to_numpy()


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def run_parts(description: str | None, *parts: Callable[[], None]) -> None:
    """Run the parts that the command line names, or else all, without warnings or logs."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", default=list(by_name), help=", ".join(by_name))
    warnings.simplefilter("ignore")
    logging.disable()
    for name in parser.parse_args().parts:
        by_name[name]()


def fits_to_match(whole: Any, result: Any) -> float:
    """How many fits a run like `whole` would need to bring its variance to that of `result`."""
    return whole.n_fits * np.sum(whole.stderr**2) / np.sum(result.stderr**2)


def named_arrays(data: tuple[Any, Any, Any, Any]) -> dict[str, np.ndarray]:
    dense = [part.toarray() if sparse.issparse(part) else part for part in data]
    return dict(zip(["X", "y", "X_valid", "y_valid"], dense, strict=True))


def describe_model(model: Any) -> tuple[str, str]:
    """Its import path and its parameters, for a peer to build it from."""
    return f"{type(model).__module__}.{type(model).__name__}", json.dumps(model.get_params())


def run_peer(script: str, arrays: dict[str, np.ndarray], *arguments: Any) -> Any:
    """Run `peers/<script>.py ARRAYS.npz ARGUMENTS...` on one thread, in the peers' environment.

    pyDVL needs an older NumPy than dataworth. The script's last line of output is JSON.
    """
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "arrays.npz"
        np.savez(path, **arrays)
        command = [PEER_PYTHON, ROOT / "benchmarks" / "peers" / f"{script}.py", path, *arguments]
        output = subprocess.check_output(
            list(map(str, command)), env=os.environ | ONE_THREAD | QUIET
        )
    return json.loads(output.splitlines()[-1])
