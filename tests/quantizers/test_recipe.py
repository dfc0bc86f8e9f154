import math

import numpy as np
import pytest

from piq_hw import InputError, QuantizedTensor, load, quantize_model
from tests.samples import GPT2, llama_tensors, write_checkpoint


def matrices(folder, *format, **options):
    quantize_model(folder, folder / "m.piq", *format, **options)
    tensors = load(folder / "m.piq").tensors
    return {name: t for name, t in tensors.items() if isinstance(t, QuantizedTensor)}


@pytest.mark.parametrize(
    ("name", "hub_name", "step"),
    [
        ("layers.1.key", "layers.1.self_attn.k_proj", math.pi / 4),
        ("layers.0.down", "layers.0.mlp.down_proj", math.e / 4),
        ("embedding", "embed_tokens", (1 + math.sqrt(5)) / 2 / 8),
    ],
)
def test_the_hybrid_is_the_plain_formula_with_three_constants(tmp_path, name, hub_name, step):
    tensor = matrices(write_checkpoint(tmp_path), recipe="Hybrid")[name]
    deviations = llama_tensors()[f"model.{hub_name}.weight"].std(axis=1)
    assert np.allclose(tensor.scales[:, 0], deviations * step, rtol=1e-3)
    assert not tensor.transform


def test_later_entries_win_and_the_rest_keep_the_defaults(tmp_path):
    recipe = "attention=piq4, layers.1.*=nf4, attention_output=piq8, head=piq4"
    found = matrices(write_checkpoint(tmp_path, GPT2), recipe=recipe, fast=True)
    formats = " ".join(tensor.format.name for tensor in found.values())
    assert formats == "piq4 piq8 piq3 piq3 nf4 piq8 nf4 nf4 piq4"


def test_a_formula_for_one_matrix_leaves_its_input_untransformed(tmp_path):
    found = matrices(write_checkpoint(tmp_path), recipe="key=piq4:e", calibration_tokens=512)
    assert [bool(found[f"layers.0.{kind}"].transform) for kind in ("query", "key", "up")] == [
        0,
        0,
        1,
    ]
    assert found["layers.0.key"].format.name == "piq4"


@pytest.mark.parametrize(
    ("format", "options", "stored"),
    [
        ("piq3", {"fast": True}, "piq3"),
        ("piq2", {"fast": True}, "piq2-mid"),
        ("piq2", {"fast": True, "mid_rise": False}, "piq2"),
        ("piq2", {"nearest": True}, "piq2"),
        ("piq2", {"k": 3}, "piq2"),
        ("piq3", {"fast": True, "mid_rise": True}, "piq3-mid"),
    ],
)
def test_which_grid_is_taken(tmp_path, format, options, stored):
    found = matrices(write_checkpoint(tmp_path), format, **options)
    assert (found["layers.0.up"].format.name, found["embedding"].format.name) == (stored, "piq6")


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ("hybrd", "Did you mean hybrid"),
        ("vlaue=piq4", "Did you mean value"),
        ("qkv=piq4", "unknown kind of layer"),
        ("value=piq5", "unknown format"),
        ("value=piq4:tau", "unknown constant"),
        ("value=piq4,key", "KIND=FORMAT"),
    ],
)
def test_bad_recipes_are_refused_before_the_weights_are_read(tmp_path, recipe, message):
    with pytest.raises(InputError, match=message):
        matrices(write_checkpoint(tmp_path, tensors={}), recipe=recipe)
