import numpy as np
import pandas as pd
import pytest

from dataworth.settings.data import DataSettings
from dataworth.tables.dataset import load_dataset


@pytest.fixture
def people():
    """Numbers, dates, text and missing cells, with labels that no column decides."""
    rng, n = np.random.default_rng(0), 60
    table = pd.DataFrame(
        {
            "id": [f"{7 * row:03d}" for row in range(n)],
            "age": rng.integers(18, 80, n),
            "spend": rng.uniform(-50, 9000, n).round(2),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 999, n), "D"),
            "city": rng.choice(["Zürich", "São Paulo", "New York, NY", 'The "Hague"'], n),
            "member": rng.random(n) < 0.5,
            "label": rng.choice(["yes", "no"], n),
        }
    )
    for offset, name in enumerate(["spend", "joined", "city"]):
        table.loc[offset + 3 :: 11, name] = None
    return table


@pytest.fixture
def save(tmp_path):
    """Write a frame, text or bytes, and return the path."""

    def save(content, name="train.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def load(save):
    """Load a path, or what `save` takes."""

    def load(train, seed=0, **settings):
        if isinstance(train, pd.DataFrame | str | bytes):
            train = save(train)
        if isinstance(settings.get("valid"), pd.DataFrame):
            settings["valid"] = save(settings["valid"], "valid.csv")
        defaults = {"train": train, "target": "label", "id": "id"}
        return load_dataset(DataSettings(**defaults | settings), seed)

    return load


@pytest.fixture
def rows_of():
    """The rows of all splits, by id."""

    def rows_of(dataset):
        tables = dataset.train, dataset.valid, dataset.test
        frames = [t.features.assign(label=t.labels).set_index(t.row_ids) for t in tables]
        return pd.concat(frames).rename_axis("id").sort_index()

    return rows_of


@pytest.fixture
def measurements():
    """Rows that never repeat by chance, labelled by a noisy score."""

    def measurements(n, seed=0):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(rng.normal(size=(n, 3)).round(6), columns=["a", "b", "c"])
        label = np.where(table["a"] + rng.normal(size=n) > 1, "yes", "no")
        return table.assign(label=label, id=[f"s{seed}r{row}" for row in range(n)])

    return measurements
