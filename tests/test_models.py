import tracemalloc

import numpy as np
import pytest

from piq_hw import InputError, load, open_model, quantize, quantize_model
from tests.samples import GPT2, LLAMA, gaussian, write_checkpoint


def test_a_configuration_alone_gives_the_shapes(tmp_path):
    untied = write_checkpoint(tmp_path, LLAMA | {"tie_word_embeddings": False}, {})
    model = open_model(untied, format="ternary")
    assert [matrix.format.name for matrix in model.matrices] == ["ternary"] * 14 + ["piq6"]
    assert (model.matrices[-1].name, model.matrices[-1].rows) == ("head", 50)
    assert model.other_bytes == 5 * 16 * 4 + 50 * (12 + 2)
    with pytest.raises(InputError, match=r"neither model\.safetensors"):
        model.quantized("head")
    with pytest.raises(InputError, match="no matrix 'final_norm'"):
        model.quantized("final_norm")


@pytest.mark.parametrize("config", [LLAMA, GPT2], ids=["llama", "gpt2"])
@pytest.mark.parametrize("format", ["piq3-mid", "ternary5"])
def test_a_checkpoint_its_file_and_the_loaded_model_agree(tmp_path, config, format):
    quantize_model(
        write_checkpoint(tmp_path, config), path := tmp_path / "m.piq", format, nearest=True
    )
    source = open_model(tmp_path, format=format)
    for stored in (open_model(path), open_model(load(path), format=format, head_format="PIQ6")):
        assert stored.architecture == source.architecture
        assert (stored.matrices, stored.other_bytes) == (source.matrices, source.other_bytes)
        for matrix in source.matrices:
            whole = stored.quantized(matrix.name).dequantize()
            assert np.array_equal(source.quantized(matrix.name, 2, 7).dequantize(), whole[2:7])


@pytest.mark.parametrize("asked", [{"format": "piq2"}, {"head_format": "piq8"}])
def test_a_file_refuses_another_format(tmp_path, asked):
    quantize_model(write_checkpoint(tmp_path), path := tmp_path / "m.piq", fast=True)
    with pytest.raises(InputError, match="Leave the format out"):
        open_model(path, **asked)


def test_damage_shows_when_the_rows_are_read(tmp_path):
    np.save(tmp_path / "w.npy", gaussian(4, 8))
    quantize_model(tmp_path / "w.npy", path := tmp_path / "w.piq")
    data = path.read_bytes()
    path.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))
    model = open_model(path)
    with pytest.raises(InputError, match="'codes/w' fails its checksum"):
        model.quantized("w", 0, 1)


@pytest.mark.parametrize("name", ["w.npy", "w.piq"])
def test_a_range_needs_little_memory(tmp_path, name):
    weights = gaussian(8192, 576)
    np.save(tmp_path / "w.npy", weights)
    quantize_model(tmp_path / "w.npy", tmp_path / "w.piq")
    model = open_model(tmp_path / name)
    tracemalloc.start()
    rows = model.quantized("w", 5000, 5010)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(rows.codes, quantize(weights[5000:5010]).codes)
    assert peak < weights.size / 4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "macs"),
    [("HuggingFaceTB/SmolLM2-135M", 134_479_872), ("openai-community/gpt2", 123_532_032)],
)
def test_real_checkpoints(tmp_path, name, macs):
    model = open_model(name)
    assert sum(matrix.rows * matrix.columns for matrix in model.matrices) == macs
    result = quantize_model(name, tmp_path / "m.piq", nearest=True)
    assert result.has_tokenizer
    assert result.bits_per_weight < 3.1
    stored = load(tmp_path / "m.piq").tensors["layers.3.down"]
    assert np.array_equal(stored.codes, model.quantized("layers.3.down").codes)
