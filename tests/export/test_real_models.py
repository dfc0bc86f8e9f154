"""Downloaded models, quantized and exported, in the real llama.cpp."""

import gguf
import numpy as np
import pytest

from piq_hw import evaluate, export_model, load, quantize_model
from piq_hw.checkpoints.gguf.dialects import gguf_name
from piq_hw.checkpoints.opening import open_checkpoint
from piq_hw.inference.text import TextCodec
from tests.export import peer
from tests.export.made import TEXTS
from tests.samples import public_data

pytestmark = pytest.mark.slow

SMOL, GPT2 = "HuggingFaceTB/SmolLM2-135M", "openai-community/gpt2"
CHUNKS = 4


def perplexities(source, quantized, exported):
    """Ours and llama.cpp's."""
    text = public_data("wikitext2-test.txt")
    ours = evaluate(quantized, source, text, CHUNKS, layers=False).perplexity
    return ours, peer.perplexity(exported, text.read_text(encoding="utf-8"), CHUNKS)


def quantized_and_exported(folder, source, **options):
    calibration = public_data("wikitext2-calibration.txt")
    quantize_model(source, folder / "m.piq", calibrate=calibration, **options)
    return folder / "m.piq", export_model(folder / "m.piq", folder / "m.gguf")


def check_blocks_are_ours(model, export):
    stored = {tensor.name: tensor for tensor in gguf.GGUFReader(export.output).tensors}
    for matrix in export.matrices:
        tensor, shape = stored[gguf_name(matrix.name)], model.tensors[matrix.name].shape
        if matrix.role != "block":
            assert tensor.tensor_type.name == "Q8_0"
            continue
        read = gguf.dequantize(tensor.data, tensor.tensor_type)
        if matrix.name.endswith(("query", "key")):
            pairs = read.reshape(-1, model.architecture.head_width // 2, 2, shape[1])
            read = pairs.swapaxes(1, 2).reshape(shape)
        assert tensor.tensor_type.name == ("Q4_0" if shape[1] % 256 else "Q3_K")
        assert np.array_equal(read, model.tensors[matrix.name].dequantize()), matrix.name


@pytest.mark.parametrize("source", [SMOL, GPT2])
def test_llama_cpp_scores_a_default_model_as_we_do(tmp_path, source):
    # How well it was calibrated has no bearing on whether the two agree.
    quantized, export = quantized_and_exported(tmp_path, source, calibration_tokens=8192)
    ours, theirs = perplexities(source, quantized, export.output)
    assert theirs == pytest.approx(ours, rel=0.03)
    assert not export.warnings

    original = TextCodec(open_checkpoint(source).tokenizer())
    read_back = TextCodec(open_checkpoint(export.output).tokenizer())
    with peer.opened(export.output) as llama:
        for text in (*TEXTS, public_data("wikitext2-test.txt").read_text("utf-8")[:100_000]):
            assert llama.tokenize(text.encode()) == read_back.encode(text) == original.encode(text)


@pytest.mark.parametrize("source", [SMOL, GPT2])
def test_a_portable_model_keeps_its_blocks_and_runs_in_llama_cpp(tmp_path, source):
    quantized, export = quantized_and_exported(tmp_path, source, portable=True)
    check_blocks_are_ours(load(quantized), export)
    ours, theirs = perplexities(source, quantized, export.output)
    assert theirs == pytest.approx(ours, rel=0.1)


def test_a_llama2c_model_tells_its_story_in_llama_cpp(tmp_path):
    source = public_data("stories260K.bin")
    quantize_model(source, tmp_path / "m.piq", "piq8", head_format="piq8", fast=True)
    with peer.opened(export_model(tmp_path / "m.piq", tmp_path / "m.gguf").output) as llama:
        story = llama("Once upon a time", max_tokens=12, temperature=0)["choices"][0]["text"]
    assert story.startswith(", there was a little girl named Lily.")
