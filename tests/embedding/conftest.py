"""Two real models from the hub, tiny ones in folders, and pictures and messages to embed."""

import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from dataworth.embedding.model import find_model
from dataworth.pipeline.context import Run
from dataworth.pipeline.plan import make_plan
from dataworth.pipeline.preflight import checked_dataset
from dataworth.pipeline.running import run_step
from dataworth.report.build import write_report
from dataworth.settings.loading import load_settings

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
COLOURS = {"blue": (40, 60, 200), "red": (200, 50, 40)}
WORDS = {
    "food": ["soup", "bread", "cheese", "pasta", "salad", "rice", "cake", "butter"],
    "sport": ["tennis", "goal", "referee", "football", "rugby", "coach", "stadium", "golf"],
}


@pytest.fixture(scope="session")
def tiny_vit(tmp_path_factory):
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("models") / "tiny-vit"
    torch.manual_seed(0)
    shape = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.ViTConfig(image_size=16, patch_size=8, intermediate_size=16, **shape)
    transformers.ViTForImageClassification(config).save_pretrained(folder)
    transformers.ViTImageProcessorPil(size={"height": 16, "width": 16}).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    """MiniLM's files around a small network of random weights."""
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("models") / "tiny-bert"
    shutil.copytree(find_model(MINILM).folder(), folder, ignore=lambda *_: ["model.safetensors"])
    torch.manual_seed(0)
    shape = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    transformers.BertModel(transformers.BertConfig(intermediate_size=16, **shape)).save_pretrained(
        folder
    )
    return folder


def draw(path, colour, seed):
    noise = np.random.default_rng(seed).normal(0, 30, (1, 1, 3)) + np.zeros((12, 12, 3))
    noise += np.random.default_rng(seed).normal(0, 10, noise.shape)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray((COLOURS[colour] + noise).clip(0, 255).astype(np.uint8)).save(path)
    return path


@pytest.fixture
def picture():
    return draw


@pytest.fixture
def photos(tmp_path):
    """A folder a colour. The first three of each show the other colour."""
    for shift, (label, other) in enumerate([("blue", "red"), ("red", "blue")]):
        for number in range(40):
            path = tmp_path / "photos" / label / f"{number}.png"
            draw(path, other if number < 3 else label, 100 * shift + number)
    return tmp_path / "photos"


def messages(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    topics = rng.choice(list(WORDS), n_rows)
    texts = [" ".join(rng.choice(WORDS[topic], 5)) for topic in topics]
    sex = rng.choice(["f", "m"], n_rows)
    return pd.DataFrame({"text": texts, "sex": sex, "topic": topics})


@pytest.fixture
def new_messages():
    return messages


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the real stages without Prefect, and counts what goes through the network."""
    from dataworth.embedding import network
    from dataworth.tasks.publish import publish_outputs

    def counting(model, contents, embed=network.embed):
        run_stages.embedded += len(contents)
        return embed(model, contents)

    def run_stages(keys, only=None):
        run_stages.embedded = 0
        quick = {"compute.workers": 1, "tracking.enabled": False, "audit.enabled": False}
        quick |= {"output.folder": tmp_path / "out", "valuation.methods": ["loo"]}
        plan = make_plan(load_settings(None, quick | {"cleaning.curve_steps": 1} | keys))
        run = Run(plan.settings, checked_dataset(plan))
        for step in plan.steps.values():
            if only is None or step.name in only:
                run_step(plan, run, step)
        if only is None:
            publish_outputs.fn(plan, run)
        return plan, run

    monkeypatch.setattr(network, "embed", counting)
    monkeypatch.setattr("dataworth.tasks.publish.report", write_report)
    return run_stages
