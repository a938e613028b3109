"""Runs a pretrained network. The only file here that imports torch and transformers.

Each text or image goes through the network alone. In a batch, the padding and the order of sums
would let its neighbours change the last digits of its vector.
"""

import os
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch
import transformers
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from dataworth.base.errors import InputError
from dataworth.compute.devices import default_device, repeatable_torch
from dataworth.embedding.images import open_image
from dataworth.embedding.model import EmbeddingModel
from dataworth.embedding.recipe import Dense, Recipe, read_recipe, unusable

_AS_DATA: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
_USUAL_TOKENS, _MOST_TOKENS = 512, 8192
# No network reads this far, and the tokenizer would go through all of a longer text.
_MOST_CHARACTERS = 100_000


def embed(
    model: EmbeddingModel, contents: Sequence[bytes], device: str | None = None
) -> np.ndarray:
    """A float32 row for each UTF-8 text, or for each image file's bytes."""
    vector_of = _load(model, device or default_device())
    with repeatable_torch(), torch.inference_mode():
        vectors = torch.stack([vector_of(content) for content in contents]).cpu().numpy()
    if not np.isfinite(vectors).all():
        raise unusable(model, "gives vectors that are not finite")
    return vectors


@lru_cache(maxsize=2)
def _load(model: EmbeddingModel, device: str) -> Callable[[bytes], Tensor]:
    recipe = read_recipe(model)
    # Or some architectures would fetch compiled code from the hub.
    os.environ["USE_HUB_KERNELS"] = "0"
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        network = _network(model, recipe).to(device)
        if device == "cpu" and torch.backends.mkldnn.is_available():
            _use_onednn(network)
        return (_Images if model.of_images else _Texts)(network, recipe, device)
    except InputError:
        raise
    except (ImportError, KeyError, OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0].partition(". ")[0]
        raise unusable(model, f"cannot be loaded without further code ({cause})") from error


def _network(model: EmbeddingModel, recipe: Recipe) -> Any:
    network, found = transformers.AutoModel.from_pretrained(
        recipe.folder,
        use_safetensors=True,
        dtype=torch.float32,
        output_loading_info=True,
        **_AS_DATA,
    )
    # Missing weights are drawn at random. Those named here play no part in a vector.
    unused = ("pooler.", "decoder.")
    if absent := sorted(key for key in found["missing_keys"] if not key.startswith(unused)):
        raise unusable(model, f"lacks weights that its architecture needs, such as {absent[0]}")
    is_pair = network.config.is_encoder_decoder
    return (network.get_encoder() if is_pair else network).eval().requires_grad_(False)


def _use_onednn(network: nn.Module) -> None:
    """Torch's default for linear layers, MKL, runs at half speed on AMD's processors."""
    for layer in network.modules():
        if type(layer) is nn.Linear:
            bias = None if layer.bias is None else layer.bias.to_mkldnn()
            layer.forward = partial(_linear, layer.weight.to_mkldnn(), bias)  # type: ignore[method-assign]


def _linear(weight: Tensor, bias: Tensor | None, inputs: Tensor) -> Tensor:
    return functional.linear(inputs.to_mkldnn(), weight, bias).to_dense()


class _Images:
    def __init__(self, network: Any, recipe: Recipe, device: str) -> None:
        self.network, self.device = network, device
        self.prepare = transformers.AutoImageProcessor.from_pretrained(
            recipe.folder, backend="pil", **_AS_DATA
        )
        self.has_summary = any("cls_token" in name for name, _ in network.named_parameters())

    def __call__(self, content: bytes) -> Tensor:
        inputs = self.prepare(images=open_image(content), return_tensors="pt").to(self.device)
        if hasattr(self.network, "get_image_features"):
            return self.network.get_image_features(**inputs).pooler_output[0]
        states = self.network(pixel_values=inputs["pixel_values"]).last_hidden_state[0]
        if states.ndim == 3:  # A convolutional network's maps.
            return states.mean(dim=(1, 2))
        return states[0].clone() if self.has_summary else states.mean(dim=0)


class _Texts:
    def __init__(self, network: Any, recipe: Recipe, device: str) -> None:
        self.network, self.recipe, self.device = network, recipe, device
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(recipe.folder, **_AS_DATA)
        self.most_tokens = recipe.most_tokens or min(
            self.tokenizer.model_max_length, _count_positions(network), _MOST_TOKENS
        )
        self.after = [_step(step, device) for step in recipe.after]

    def __call__(self, content: bytes) -> Tensor:
        text = self.recipe.prompt + content.decode()[:_MOST_CHARACTERS]
        inputs = self.tokenizer(
            text.lower() if self.recipe.lower_case else text,
            truncation=True,
            max_length=self.most_tokens,
            return_tensors="pt",
        ).to(self.device)
        if hasattr(self.network, "get_text_features"):
            return self.network.get_text_features(**inputs).pooler_output[0]
        states = self.network(**inputs).last_hidden_state[0]
        vector = torch.cat([_POOL[name](states) for name in self.recipe.poolings])
        for step in self.after:
            vector = step(vector)
        return vector


def _count_positions(network: Any) -> int:
    """RoBERTa and its like keep the first few for padding."""
    count = getattr(network.config.get_text_config(), "max_position_embeddings", None)
    table = getattr(getattr(network, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    return (count or _USUAL_TOKENS) - (0 if padding is None else padding + 1)


def _step(dense: Dense | None, device: str) -> Callable[[Tensor], Tensor]:
    if dense is None:
        return partial(functional.normalize, dim=0)
    weights = {name: one.float() for name, one in load_file(dense.weights, device).items()}
    activation = getattr(nn, dense.activation)()
    return lambda vector: activation(
        functional.linear(vector, weights["linear.weight"], weights.get("linear.bias"))
    )


def _by_position(states: Tensor) -> Tensor:
    places = torch.arange(1.0, len(states) + 1, device=states.device)
    return places @ states / places.sum()


_POOL: dict[str, Callable[[Tensor], Tensor]] = {
    "cls": lambda states: states[0],
    "max": lambda states: states.amax(dim=0),
    "mean": lambda states: states.mean(dim=0),
    "mean_sqrt_len_tokens": lambda states: states.sum(dim=0) / len(states) ** 0.5,
    "weightedmean": _by_position,
    "lasttoken": lambda states: states[-1],
}
