import io
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file

from dataworth.base.errors import InputError
from dataworth.embedding.images import UnreadableImage, open_image
from dataworth.embedding.model import find_model
from dataworth.embedding.network import embed

MINILM, DINO = "sentence-transformers/all-MiniLM-L6-v2", "facebook/dinov2-small"
TEXTS = [b"The weather is lovely today.", b"It's so sunny outside!", b"He drove to the stadium."]


def saved(image, kind="PNG", **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def noise(*shape):
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8))


def edited(folder, tmp_path, name, change):
    copy = shutil.copytree(folder, tmp_path / "model", dirs_exist_ok=True)
    old = json.loads((copy / name).read_text()) if (copy / name).exists() else {}
    (copy / name).parent.mkdir(exist_ok=True)
    (copy / name).write_text(json.dumps(change(old)))
    return copy


def test_texts_are_as_alike_as_sentence_transformers_documents_them():
    vectors = embed(find_model(MINILM), TEXTS)
    assert (vectors @ vectors.T)[0] == pytest.approx([1, 0.6660, 0.1046], abs=1e-4)


def test_a_vector_does_not_depend_on_its_neighbours():
    model = find_model(MINILM)
    together = embed(model, [b"word " * 3000, *TEXTS, "😀".encode()])
    assert np.array_equal(together[2], embed(model, TEXTS[1:2])[0])


def test_a_long_text_is_cut_to_the_positions_that_the_network_has(tiny_bert, tmp_path):
    """RoBERTa numbers them from 2, and its tokenizer often states no limit."""
    folder = shutil.copytree(tiny_bert, tmp_path / "model")
    (folder / "modules.json").unlink()
    shape = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.RobertaConfig(intermediate_size=16, max_position_embeddings=34, **shape)
    transformers.RobertaModel(config).save_pretrained(folder)
    long, full, short = embed(find_model(str(folder)), [b"word " * n for n in (99, 30, 29)])
    assert np.array_equal(long, full) and not np.array_equal(full, short)


def test_an_image_gets_the_pooled_output_of_its_library():
    image = noise(40, 60, 3)
    inputs = transformers.AutoImageProcessor.from_pretrained(DINO, backend="pil")(
        image, return_tensors="pt"
    )
    with torch.no_grad():
        expected = transformers.AutoModel.from_pretrained(DINO)(**inputs).pooler_output.numpy()
    found = embed(replace(find_model(DINO), of_images=True), [saved(image)])
    assert found == pytest.approx(expected, abs=1e-3)


def test_pooling_and_dense_steps_are_carried_out(tiny_bert, tmp_path):
    dense = {"path": "2_Dense", "type": "sentence_transformers.models.Dense"}
    folder = edited(tiny_bert, tmp_path, "modules.json", lambda old: [*old[:2], dense])
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode": "cls"}')
    (folder / "2_Dense").mkdir()
    weight = torch.linspace(-1, 1, 48).reshape(3, 16)
    save_file({"linear.weight": weight}, folder / "2_Dense/model.safetensors")
    tokens = transformers.AutoTokenizer.from_pretrained(folder)("soup", return_tensors="pt")
    with torch.no_grad():
        first = transformers.AutoModel.from_pretrained(folder)(**tokens).last_hidden_state[0, 0]
    found = embed(find_model(str(folder)), [b"soup"])[0]
    assert found == pytest.approx(torch.tanh(weight @ first).numpy(), abs=1e-5)


OWN_CLASS = {"model_type": "own", "auto_map": {"AutoConfig": "own.C", "AutoModel": "own.M"}}


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("config.json", lambda old: old | OWN_CLASS, "further code"),
        ("config.json", lambda old: old | {"a": {"_attn_implementation": "x/y"}}, "load code"),
        ("config.json", lambda old: old | {"transformers_weights": "w.bin"}, "load code"),
        ("config.json", lambda old: old | {"num_hidden_layers": 2}, "lacks weights"),
        ("modules.json", lambda old: [*old, {"path": "", "type": "own.Pooling"}], "never run"),
        ("modules.json", lambda old: [{"type": 1}], "cannot be read"),
        ("model.safetensors.index.json", lambda _: {"weight_map": {"a": "own.py"}}, "pickled"),
        ("adapter_config.json", lambda _: {}, "adapter"),
    ],
)
def test_a_models_own_code_is_never_run(tiny_bert, tmp_path, name, change, words):
    folder = edited(tiny_bert, tmp_path, name, change)
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(InputError, match=words):
        embed(find_model(str(folder)), TEXTS)
    assert not (tmp_path / "ran").exists()


def test_pickled_weights_are_refused(tiny_bert, tmp_path):
    folder = shutil.copytree(tiny_bert, tmp_path / "model")
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    with pytest.raises(InputError, match="pickled"):
        embed(find_model(str(folder)), TEXTS)


def test_a_picture_is_the_same_however_it_was_saved():
    grey = np.array(noise(8, 5))
    grey[0, :2] = 0, 255
    plain = Image.fromarray(grey)
    turned = Image.Exif()
    turned[0x0112] = 6
    forms = [
        saved(plain.convert("RGBA")),
        saved(plain.convert("P"), "GIF"),
        saved(Image.fromarray(grey.astype(np.uint16) * 257)),
        saved(plain.rotate(90, expand=True), exif=turned),
        saved(plain.convert("CMYK"), "TIFF"),
        saved(Image.merge("LA", [Image.new("L", plain.size), Image.fromarray(255 - grey)])),
    ]
    for content in forms:
        assert np.array_equal(open_image(content), plain.convert("RGB"))


def test_odd_shapes_are_embedded_and_bad_files_are_refused(tiny_vit, monkeypatch):
    shapes = [(1, 1, 3), (3, 3, 3), (1, 5000), (3, 9, 4)]
    model = replace(find_model(str(tiny_vit)), of_images=True)
    assert embed(model, [saved(noise(*shape)) for shape in shapes]).shape == (4, 16)
    assert open_image(saved(noise(1, 5000))).size == (16, 1)
    for content in (b"", b"%!PS-Adobe-3.0 EPSF-3.0\n", saved(noise(64, 64, 3), "JPEG")[:-900]):
        with pytest.raises(UnreadableImage, match="damaged"):
            open_image(content, enough=1)
    monkeypatch.setattr("dataworth.embedding.images.MOST_PIXELS", 99)
    with pytest.raises(UnreadableImage, match="too large"):
        open_image(saved(noise(10, 10)))
