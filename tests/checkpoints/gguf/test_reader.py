import gguf
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type

from piq_hw import InputError, export_model, load, open_model, quantize_model
from piq_hw.checkpoints.opening import open_checkpoint
from piq_hw.families.registry import read_config
from tests.checkpoints.gguf.written import float_tensors, write_gguf
from tests.export.made import CONFIGS, LLAMA, write_model

UNSCALED = [name for name in CONFIGS if "rope" not in name and name != "bitnet"]
WHOLE_BLOCKS = LLAMA | {"intermediate_size": 512}


@pytest.mark.parametrize("name", UNSCALED)
def test_each_family_reads_as_its_hugging_face_checkpoint(tmp_path, name):
    checkpoint = open_checkpoint(write_gguf(tmp_path / "m.gguf", CONFIGS[name]))
    assert checkpoint.architecture == read_config(CONFIGS[name])
    assert not checkpoint.ternary
    for tensor, expected in float_tensors(CONFIGS[name]).items():
        weights = checkpoint.weights()[tensor]
        assert np.array_equal(weights.read(), expected), tensor
        assert np.array_equal(weights.read(slice(5, 21)), expected[5:21]), tensor


@pytest.mark.parametrize("kind", [Type.F16, Type.BF16, Type.Q8_0, Type.Q4_1])
def test_other_types_are_read_and_narrow_ones_warn(tmp_path, caplog, kind):
    weights = open_checkpoint(write_gguf(tmp_path / "m.gguf", kind=kind)).weights()
    expected = gguf.dequantize(gguf.quantize(float_tensors(LLAMA)["layers.1.key"], kind), kind)
    assert np.array_equal(weights["layers.1.key"].read(), expected)
    assert (f"already quantized ({kind.name})" in caplog.text) == kind.name.startswith("Q")


def ternary_tensors():
    """With a scale of its own in each block."""
    tensors, random = float_tensors(WHOLE_BLOCKS), np.random.default_rng(0)
    for name, floats in tensors.items():
        if name.startswith("layers") and floats.ndim == 2:
            scales = random.uniform(0.01, 0.1, (len(floats), floats.shape[1] // 256))
            trits = random.integers(-1, 2, floats.shape)
            tensors[name] = np.float32(trits * scales.astype(np.float16).repeat(256, axis=1))
    return tensors


@pytest.mark.parametrize("kind", [Type.TQ1_0, Type.TQ2_0, Type.F16])
def test_trits_and_their_scales_are_kept_through_quantize_and_export(tmp_path, caplog, kind):
    tensors = ternary_tensors()
    source = write_gguf(tmp_path / "m.gguf", WHOLE_BLOCKS, tensors, kind)
    assert open_checkpoint(source).ternary
    quantize_model(source, tmp_path / "m.piq", "ternary")
    export_model(tmp_path / "m.piq", tmp_path / "again.gguf")
    model, again = load(tmp_path / "m.piq"), open_checkpoint(tmp_path / "again.gguf").weights()
    for name in ("layers.0.query", "layers.1.down"):
        assert np.array_equal(model.tensors[name].codes, np.sign(tensors[name]))
        assert np.array_equal(again[name].read(), tensors[name])
    assert "already quantized" not in caplog.text


def test_a_fourth_code_is_no_trit(tmp_path):
    export_model(write_model(tmp_path / "m.piq", WHOLE_BLOCKS, "piq2"), tmp_path / "m.gguf")
    checkpoint = open_checkpoint(tmp_path / "m.gguf")
    assert not checkpoint.ternary
    assert not any(weights.ternary for weights in checkpoint.weights().values())


def test_one_odd_weight_in_the_last_row_ends_a_matrix_being_ternary(tmp_path):
    tensors = ternary_tensors()
    tensors["layers.0.down"][-1, -1] = 0.001
    weights = open_checkpoint(write_gguf(tmp_path / "m.gguf", WHOLE_BLOCKS, tensors)).weights()
    assert (weights["layers.0.down"].ternary, weights["layers.1.down"].ternary) == (False, True)


def test_a_scale_tensor_multiplies_its_matrix(tmp_path):
    config, extra = CONFIGS["bitnet-silu"], {"blk.0.ffn_up.scale": np.float32([4])}
    weights = open_checkpoint(write_gguf(tmp_path / "m.gguf", config, extra=extra)).weights()
    assert np.array_equal(weights["layers.0.up"].read(), 4 * float_tensors(config)["layers.0.up"])


def test_an_estimate_needs_neither_the_weights_nor_the_tokens(tmp_path):
    tensors = {name: values * np.nan for name, values in float_tensors(LLAMA).items()}
    keys = {"tokenizer.ggml.model": "llama", "tokenizer.ggml.tokens": ["twice", "twice"]}
    path = write_gguf(tmp_path / "m.gguf", tensors=tensors, keys=keys)
    assert len(open_model(path).matrices) == 15
    with pytest.raises(InputError, match=r"blk\.0\.attn_q\.weight.*not finite"):
        open_checkpoint(path).weights()
    with pytest.raises(InputError, match="tokens repeat"):
        open_checkpoint(path).tokenizer()


@pytest.mark.parametrize(
    ("keys", "extra", "message"),
    [
        ({"general.architecture": "gemma"}, {}, "unknown architecture 'gemma'"),
        ({"split.count": 2}, {}, "one part of a model"),
        ({"llama.expert_count": 8}, {}, "expert_count"),
        ({"llama.block_count": None}, {}, "block_count"),
        ({"llama.block_count": 5000}, {}, "The limit is"),
        ({"llama.attention.head_count": [4, 4]}, {}, "head_count"),
        ({"llama.attention.causal": False}, {}, "not causal"),
        ({"llama.attention.layer_norm_rms_epsilon": None}, {}, "epsilon"),
        ({"llama.rope.scaling.type": "yarn"}, {}, "rope scaling 'yarn'"),
        ({"llama.rope.dimension_count": 32}, {}, "part of a head"),
        ({"prism.hadamard.version": 1}, {}, "stored transformed"),
        ({"llama.feed_forward_length": 64}, {}, r"ffn_gate\.weight.*\(288, 256\)"),
        ({}, {"blk.1.ffn_up.weight": None}, r"lacks the tensor blk\.1\.ffn_up"),
        ({}, {"output.bias": np.ones(300, "f4")}, r"holds 'output\.bias'"),
        ({}, {"rope_freqs.weight": np.arange(32, 0, -1, "f4")}, "rope factors"),
        ({}, {"rope_freqs.weight": np.ones(3, "f4")}, "rope factors"),
        ({}, {"blk.0.attn_q.weight": np.ones((256, 256), "i4")}, "has type I32"),
    ],
)
def test_what_we_would_run_wrongly_is_refused(tmp_path, keys, extra, message):
    with pytest.raises(InputError, match=message):
        open_checkpoint(write_gguf(tmp_path / "m.gguf", keys=keys, extra=extra))


def test_an_unknown_tokenizer_is_left_out_with_a_warning(tmp_path, caplog):
    keys = {"tokenizer.ggml.model": "gpt2", "tokenizer.ggml.pre": "viking"}
    assert open_checkpoint(write_gguf(tmp_path / "m.gguf", keys=keys)).tokenizer() is None
    assert "'viking'" in caplog.text
