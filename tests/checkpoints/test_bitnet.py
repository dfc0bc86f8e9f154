import ml_dtypes
import numpy as np
import pytest

from piq_hw import InputError, load, quantize_model
from piq_hw.checkpoints.opening import open_checkpoint
from tests.export.made import float_logits
from tests.samples import LLAMA, gaussian, llama_tensors, relative_error, write_checkpoint

BITNET = LLAMA | {"model_type": "bitnet", "architectures": ["BitNetForCausalLM"]}
BITNET |= {"intermediate_size": 300, "bos_token_id": 1, "eos_token_id": 2}
DOWN = "model.layers.1.mlp.down_proj.weight"
ONLINE = {"linear_class": "autobitlinear", "quantization_mode": "online"}


def with_layer(config=BITNET, **settings):
    return config | {"quantization_config": {"quant_method": "bitnet", **settings}}


def float_tensors(sub_norms=("attn_sub_norm", "ffn_sub_norm")):
    tensors = llama_tensors()
    for seed, (name, values) in enumerate(tensors.items()):
        tensors[name] = gaussian(*(300 if n == 43 else n for n in values.shape), seed=seed)
    for layer in ("model.layers.0", "model.layers.1") if sub_norms else ():
        tensors[f"{layer}.self_attn.{sub_norms[0]}.weight"] = gaussian(16)
        tensors[f"{layer}.mlp.{sub_norms[1]}.weight"] = gaussian(300)
    return tensors


def trits_of(floats):
    return np.rint(floats / np.abs(floats).mean()).clip(-1, 1)


def packed_tensors(**options):
    tensors = float_tensors(**options)
    for name in [name for name in tensors if "_proj" in name]:
        quarters = np.split((trits_of(tensors[name]) + 1).astype(np.uint8), 4)
        tensors[name] = sum(quarter << 2 * index for index, quarter in enumerate(quarters))
        tensors[f"{name}_scale"] = np.array([1.5], ml_dtypes.bfloat16)
    return tensors


@pytest.mark.parametrize(("layer", "step"), [("bitlinear", 1 / 1.5), ("autobitlinear", 1.5)])
@pytest.mark.parametrize("name", ["BitNetForCausalLM", "BitnetForCausalLM"])
def test_packed_trits_are_read_with_their_scale(tmp_path, layer, step, name):
    config = with_layer(linear_class=layer) | {"architectures": [name]}
    checkpoint = open_checkpoint(write_checkpoint(tmp_path, config, packed_tensors()))
    down, expected = checkpoint.weights()["layers.1.down"], trits_of(float_tensors()[DOWN])
    assert checkpoint.ternary and down.ternary
    assert not checkpoint.weights()["embedding"].ternary
    assert np.array_equal(down.read(slice(3, 13)), expected[3:13] * np.float32(step))


@pytest.mark.parametrize("format", ["ternary", "ternary5"])
def test_quantize_keeps_the_trits(tmp_path, format):
    source = write_checkpoint(tmp_path, with_layer(linear_class="autobitlinear"), packed_tensors())
    quantize_model(source, tmp_path / "m.piq", format)
    down, trits = load(tmp_path / "m.piq").tensors["layers.1.down"], trits_of(float_tensors()[DOWN])
    assert np.array_equal(down.codes, trits)
    assert np.array_equal(down.dequantize(), trits * 1.5)


def test_a_llama_may_have_packed_matrices_and_float_ones(tmp_path):
    tensors = packed_tensors(sub_norms=()) | {DOWN: gaussian(16, 300)}
    del tensors[f"{DOWN}_scale"]
    config = with_layer(LLAMA | {"intermediate_size": 300})
    weights = open_checkpoint(write_checkpoint(tmp_path, config, tensors)).weights()
    assert (weights["layers.0.down"].ternary, weights["layers.1.down"].ternary) == (True, False)


@pytest.mark.parametrize(
    ("config", "sub_norms", "family"),
    [
        (with_layer(**ONLINE), ("attn_sub_norm", "ffn_sub_norm"), "bitnet"),
        (
            BITNET | {"model_type": "llama", "architectures": ["BitnetForCausalLM"]},
            ("inner_attn_ln", "ffn_layernorm"),
            "bitnet-silu",
        ),
    ],
)
def test_floats_that_the_model_rounds_as_it_runs_are_rounded(tmp_path, config, sub_norms, family):
    tensors = float_tensors(sub_norms)
    checkpoint = open_checkpoint(write_checkpoint(tmp_path, config, tensors))
    down = checkpoint.weights()["layers.1.down"]
    assert (checkpoint.architecture.family, down.ternary) == (family, True)
    expected = trits_of(tensors[DOWN]) * np.abs(tensors[DOWN]).mean()
    np.testing.assert_allclose(down.read(slice(2, 5)), expected[2:5], rtol=1e-6)


@pytest.mark.parametrize(
    ("settings", "changes", "message"),
    [
        ({"use_rms_norm": True}, {}, "use_rms_norm"),
        ({"linear_class": "other"}, {}, "linear_class"),
        (ONLINE, {}, "do not fit"),
        (ONLINE | {"modules_to_not_convert": ["q_proj"]}, {}, "modules_to_not_convert"),
        ({}, {DOWN: np.full((4, 300), 0b1100, np.uint8)}, "no trit"),
        ({}, {DOWN: np.zeros((16, 300), np.uint8)}, "has shape"),
        ({}, {f"{DOWN}_scale": None}, "lacks its weight_scale"),
        ({}, {f"{DOWN}_scale": gaussian(16)}, "do not fit"),
        ({}, {f"{DOWN}_scale": np.float32([0])}, r"down_proj\.weight.*not finite"),
    ],
)
def test_what_does_not_fit_is_refused(tmp_path, settings, changes, message):
    tensors = {n: t for n, t in (packed_tensors() | changes).items() if t is not None}
    source = write_checkpoint(tmp_path, with_layer(**settings), tensors)
    with pytest.raises(InputError, match=message):
        open_checkpoint(source).weights()["layers.1.down"].read()


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"linear_class": "autobitlinear"}, ONLINE])
def test_logits_are_those_of_transformers(tmp_path, monkeypatch, settings):
    import torch
    from transformers import AutoModelForCausalLM
    from transformers.integrations import bitnet

    # Our float pass leaves activations unrounded.
    monkeypatch.setattr(bitnet.ActQuant, "apply", lambda x: x)
    monkeypatch.setattr(bitnet.BitLinear, "activation_quant", lambda self, x: (x, 1.0))
    tensors = float_tensors() if settings == ONLINE else packed_tensors()
    checkpoint = open_checkpoint(write_checkpoint(tmp_path, with_layer(**settings), tensors))
    tokens = [3, 14, 15, 9]
    with torch.compiler.set_stance("force_eager"), torch.no_grad():
        oracle = AutoModelForCausalLM.from_pretrained(tmp_path, dtype="float32")
        expected = oracle(torch.tensor([tokens])).logits[0].numpy()
    floats = {name: weights.read() for name, weights in checkpoint.weights().items()}
    assert relative_error(float_logits(checkpoint.architecture, floats, tokens), expected) < 1e-4
