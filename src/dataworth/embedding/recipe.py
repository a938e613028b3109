"""Reads from a model's settings how it makes a vector, and refuses any that could run code.

The sentence-transformers library imports whatever class `modules.json` names. So that file is read
here as data, and only the steps listed below are carried out.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dataworth.base.errors import InputError
from dataworth.embedding.model import EmbeddingModel

# By the flag that older releases of sentence-transformers write, in the order that it joins them.
POOLINGS = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean_tokens": "weightedmean",
    "lasttoken": "lasttoken",
}
ACTIVATIONS = ("GELU", "Identity", "ReLU", "Tanh")
# Through these keys, transformers would fetch compiled kernels, or weights in another format.
_LOADS_MORE = re.compile(
    r"_implementation(_internal)?$|^(quantization_config|transformers_weights)$"
)
_BUILT_IN = (None, "eager", "sdpa")


@dataclass(frozen=True)
class Dense:
    weights: Path
    activation: str


@dataclass(frozen=True)
class Recipe:
    """`after` holds the steps that follow pooling. None among them scales to length 1."""

    folder: Path
    poolings: tuple[str, ...] = ("mean",)
    after: tuple[Dense | None, ...] = ()
    most_tokens: int | None = None
    lower_case: bool = False
    prompt: str = ""


class _Unusable(Exception):
    """Its message goes on from the model's name."""


def unusable(model: EmbeddingModel, fault: str) -> InputError:
    example = "facebook/dinov2-small"
    example = example if model.of_images else "sentence-transformers/all-MiniLM-L6-v2"
    return InputError(
        f"The model {model.name} {fault}; name another in data.embed, such as {example}."
    )


def read_recipe(model: EmbeddingModel) -> Recipe:
    """Loads neither torch nor the weights, so it can refuse a model before a run starts."""
    folder = model.folder()
    try:
        _check_inputs(folder, model.of_images)
        _check_runs_no_code(folder)
        return _with_modules(Recipe(folder))
    except _Unusable as fault:
        raise unusable(model, str(fault)) from None
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise unusable(model, f"has settings that cannot be read ({error!r})") from error


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _check_inputs(folder: Path, of_images: bool) -> None:
    if of_images and not any(folder.glob("*processor_config.json")):
        raise _Unusable("takes no images, and the column holds paths of images")
    if not of_images and not any(folder.glob("token*.json")) and not any(folder.glob("vocab.*")):
        raise _Unusable(
            "takes no text, and the column's cells do not end in .jpg, .png or the like"
        )


def _check_runs_no_code(folder: Path) -> None:
    shards = _read(folder / "model.safetensors.index.json").get("weight_map", {}).values()
    for name in set(shards) or ["model.safetensors"]:
        _check_weights(folder, folder / name)
    if (folder / "adapter_config.json").exists():
        raise _Unusable("is an adapter, which loads a further model")
    for key, value in _entries(_read(folder / "config.json")):
        if _LOADS_MORE.search(key) and value not in _BUILT_IN:
            raise _Unusable(f"sets {key} in config.json, which can load code from elsewhere")


def _check_weights(folder: Path, file: Path) -> None:
    inside = file.is_relative_to(folder) and ".." not in file.relative_to(folder).parts
    if not (inside and file.suffix == ".safetensors" and file.is_file()):
        raise _Unusable("has no weights in safetensors files, and pickled ones could run code")


def _entries(settings: Any) -> Iterator[tuple[str, Any]]:
    """Every key and value, at any depth."""
    if isinstance(settings, dict):
        yield from settings.items()
        settings = list(settings.values())
    for inner in settings if isinstance(settings, list) else ():
        yield from _entries(inner)


def _with_modules(recipe: Recipe) -> Recipe:
    for module in _read(recipe.folder / "modules.json"):
        library, *_, kind = module["type"].split(".")
        folder = recipe.folder / module["path"]
        match kind if library == "sentence_transformers" else None:
            case "Transformer" if folder == recipe.folder:
                recipe = _with_text_settings(recipe)
            case "Pooling":
                recipe = replace(recipe, poolings=_poolings(_read(folder / "config.json")))
            case "Dense":
                recipe = replace(recipe, after=(*recipe.after, _dense(recipe.folder, folder)))
            case "Normalize":
                recipe = replace(recipe, after=(*recipe.after, None))
            case _:
                raise _Unusable(f"names {module['type']} in modules.json, which is never run")
    return recipe


def _with_text_settings(recipe: Recipe) -> Recipe:
    own = _read(recipe.folder / "sentence_bert_config.json")
    general = _read(recipe.folder / "config_sentence_transformers.json")
    return replace(
        recipe,
        most_tokens=own.get("max_seq_length"),
        lower_case=own.get("do_lower_case", False),
        prompt=(general.get("prompts") or {}).get(general.get("default_prompt_name"), ""),
    )


def _poolings(settings: dict[str, Any]) -> tuple[str, ...]:
    flagged = [name for flag, name in POOLINGS.items() if settings.get(f"pooling_mode_{flag}")]
    named = settings.get("pooling_mode") or flagged or "mean"
    poolings = (named,) if isinstance(named, str) else tuple(named)
    if not set(poolings) <= set(POOLINGS.values()):
        raise _Unusable(f"pools its tokens by {named}, which is unknown here")
    return poolings


def _dense(root: Path, folder: Path) -> Dense:
    _check_weights(root, folder / "model.safetensors")
    function = _read(folder / "config.json").get("activation_function", "torch.nn.Tanh")
    activation = function.rpartition(".")[2]
    if not function.startswith("torch.nn.") or activation not in ACTIVATIONS:
        raise _Unusable(f"names the activation {function}, which is never run")
    return Dense(folder / "model.safetensors", activation)
