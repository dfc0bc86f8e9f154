"""Whole models through the accelerator's Verilog and its driver."""

import numpy as np
import pytest

import piq_hw
from piq_hw.inference.backends import open_decoder
from piq_hw.inference.decoder import DecoderSettings
from piq_hw.targets.loading import target_text
from tests.inference.models import CONFIGS, quantized, random_checkpoint, random_tokens
from tests.samples import gaussian, public_data


@pytest.fixture
def off_chip(tmp_path):
    """The ULX3S with no room on chip, whose simulator other tests build too."""
    path = tmp_path / "Off chip.toml"
    path.write_text(target_text("ulx3s").replace("131_072", "1"))
    return path


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_each_family_gives_the_references_bits_in_the_predicted_cycles(tmp_path, off_chip, config):
    model, tokens = quantized(random_checkpoint(tmp_path, config), "piq3"), random_tokens(4)
    reference, rtl = (
        open_decoder(backend, model.file, DecoderSettings(4))
        for backend in ("reference", f"rtl:{off_chip}")
    )
    for piece in (tokens[:3], tokens[3:]):
        assert rtl.feed(piece, len(piece)).tobytes() == reference.feed(piece, len(piece)).tobytes()
    assert rtl.cycles == piq_hw.simulate(model, target=off_chip).cycles


def test_one_product(off_chip):
    tensor, x = piq_hw.quantize(gaussian(37, 257) * 1e-9, "piq3"), gaussian(257)
    assert np.array_equal(tensor.matvec(x, f"rtl:{off_chip}"), tensor.matvec(x, "reference"))


def test_a_target_without_an_accelerator_is_refused():
    with pytest.raises(piq_hw.InputError, match="Choose an FPGA target"):
        piq_hw.quantize(gaussian(4, 4), "piq3").matvec(gaussian(4), "rtl:rpi5")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "tokens"),
    [("stories260K.bin", 40), ("HuggingFaceTB/SmolLM2-135M", 2), ("openai-community/gpt2", 2)],
)
def test_a_real_model_has_the_references_hash(tmp_path, name, tokens):
    source = public_data(name) if name.endswith(".bin") else name
    piq_hw.quantize_model(source, tmp_path / "m.piq", fast=True)
    model = piq_hw.load(tmp_path / "m.piq")
    runs = [model.run("Once upon", tokens, backend=backend) for backend in ("reference", "rtl")]
    assert runs[0].logits_sha256 == runs[1].logits_sha256
    decoder = open_decoder("rtl", model.file, DecoderSettings(1))
    decoder.feed(np.array([5]))
    assert decoder.cycles == piq_hw.simulate(model, target="kv260").cycles
