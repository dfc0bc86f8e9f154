"""Small models in the real llama.cpp."""

import pytest

from piq_hw import export_model, list_formats
from piq_hw.checkpoints.opening import open_checkpoint
from tests.export import peer
from tests.export.made import (
    CONFIGS,
    LLAMA,
    TEXTS,
    TOKENS,
    compiled,
    float_logits,
    floats_of,
    tokenizers_by_kind,
    write_model,
)
from tests.samples import relative_error

pytestmark = pytest.mark.slow


def difference(folder, model, one_by_one=False):
    with peer.opened(export_model(model, folder / "m.gguf").output) as llama:
        found = peer.logits(llama, TOKENS, one_by_one)
    return relative_error(found, float_logits(model.architecture, floats_of(model)))


@pytest.mark.parametrize("name", [name for name in CONFIGS if name != "bitnet"])
def test_each_family_gives_our_logits(tmp_path, name):
    everything = ("block", "head", "embedding")
    model = write_model(tmp_path / "m.piq", CONFIGS[name], transformed=everything)
    assert difference(tmp_path, model) < 0.003


@pytest.mark.parametrize("format", list_formats(), ids=lambda format: format.name)
@pytest.mark.parametrize("one_by_one", [False, True])
def test_each_block_type_gives_our_logits(tmp_path, format, one_by_one):
    # What is left is llama.cpp's rounding of activations to 8 bits.
    assert difference(tmp_path, write_model(tmp_path / "m.piq", LLAMA, format), one_by_one) < 0.04


def test_a_model_without_a_tokenizer_runs_on_token_ids(tmp_path):
    assert difference(tmp_path, write_model(tmp_path / "m.piq", files={})) < 0.04


def test_it_refuses_a_squared_relu_and_does_not_run_it_wrongly(tmp_path):
    with pytest.raises(ValueError, match="Failed to load"):
        difference(tmp_path, write_model(tmp_path / "m.piq", CONFIGS["bitnet"]))


@pytest.mark.parametrize("kind", ["gpt-2", "smollm", "qwen2", "llama-bpe", "scored"])
def test_each_tokenizer_gives_our_tokens(tmp_path, kind):
    original = tokenizers_by_kind(tmp_path)[kind]
    model = write_model(tmp_path / "m.piq", files={"tokenizer.json": original})
    with peer.opened(export_model(model, tmp_path / "m.gguf").output) as llama:
        for text in TEXTS:
            expected = list(compiled(original).encode(text).ids)
            assert llama.tokenize(text.encode(), special=True) == expected


def test_a_file_that_llama_cpp_quantized_is_read_as_it_runs(tmp_path):
    import llama_cpp

    model = write_model(tmp_path / "m.piq", transformed=("block", "head"))
    source, output = export_model(model, tmp_path / "m.gguf").output, tmp_path / "q.gguf"
    options = llama_cpp.llama_model_quantize_default_params()
    options.ftype, options.nthread = llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_K_M, 1
    assert llama_cpp.llama_model_quantize(source.encode(), bytes(output), options) == 0
    checkpoint = open_checkpoint(output)
    floats = {name: weights.read() for name, weights in checkpoint.weights().items()}
    with peer.opened(output) as llama:
        found = peer.logits(llama, TOKENS)
    assert relative_error(found, float_logits(checkpoint.architecture, floats)) < 0.04
