"""Digits as a user would bring them: a folder of image files, embedded by a pretrained network."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from dataworth.compute.engine import local_engine
from dataworth.settings.data import DataSettings
from dataworth.tables.dataset import load_dataset
from dataworth.tables.embedded import all_tables, cells_of, encodings_of
from dataworth.tables.pretrained import components
from dataworth.tables.table import joined

MODEL = "facebook/dinov2-small"
# As many as the paper's flowers have.
CLASSES = 5
STORE = Path(__file__).parent.parent / ".dataworth"


def save_digit(pixels: np.ndarray, file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels.astype(np.uint8).reshape(28, 28)).save(file)


def embedded_digits(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The inputs that `data.embed` gives a model, and the digits. The vectors are cached."""
    with TemporaryDirectory() as folder:
        for number, row in enumerate(np.loadtxt(path, np.uint8, delimiter=",")):
            if row[-1] < CLASSES:
                save_digit(row[:-1], Path(folder, str(row[-1]), f"{number}.png"))
        settings = DataSettings(train=Path(folder), target="digit", embed={"image": MODEL})
        dataset = load_dataset(settings, seed=0)
        rows, embedding = joined(*all_tables(dataset)), dataset.embeddings["image"]
        embedding.store = STORE
        embedding.fill(cells_of("image", rows), local_engine(-1))
    X = components(encodings_of(dataset)["image"], rows.features["image"])
    order = np.argsort(rows.row_ids)
    return X[order], rows.labels.to_numpy()[order]
