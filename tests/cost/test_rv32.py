"""The instruction model against the emulator, on models that it was not fitted to."""

from functools import partial

import numpy as np
import pytest

import piq_hw
from piq_hw.cost.counting.meters import skip_to
from piq_hw.cost.counting.samples import random_file, stored_as
from piq_hw.cost.rv32 import CHECKSUMS, token_steps
from piq_hw.families.registry import read_config
from piq_hw.formats.catalogue import get_format
from piq_hw.inference.decoder import DecoderSettings
from piq_hw.inference.rv32 import Rv32Decoder
from piq_hw.piqfile.reader import PiqFile
from tests.inference.models import CONFIGS

SHAPE = {"hidden_size": 192, "intermediate_size": 600, "num_attention_heads": 6, "head_dim": 32}
DEEPER = {"num_hidden_layers": 4}
GPT2 = {"n_embd": 160, "n_head": 4}


def assert_within_3_percent(file, settings, fed=None):
    """`fed` tokens fill the context's start, and the rest is skipped."""
    decoder, token = Rv32Decoder(file, settings), 7
    decoder.feed(np.arange(fed or settings.context - 1))
    if fed:
        one = partial(decoder.feed, np.array([token]))
        skip_to(settings.context - 1, decoder.device.arena, one, decoder.reset)
    decoder.feed(np.array([token]))
    counted, placement = decoder.report(), decoder.placement
    tensors = list(file.stored.values())
    steps = token_steps(placement, tensors, file.whole_model(), settings.threads, token)
    for name in ("instructions", "serial_instructions"):
        estimate = sum(getattr(step.work, name) for step in steps)
        assert estimate == pytest.approx(getattr(counted, name), rel=0.03)
    checked = [placement.image.pages[step.page].size for step in steps if step.kind == CHECKSUMS]
    assert sum(checked) == counted.bytes_read == placement.bytes_read(token)
    return counted


@pytest.mark.parametrize(
    ("config", "format", "settings"),
    [
        (CONFIGS["llama"] | SHAPE | DEEPER, "piq2", DecoderSettings(20, psram=0, page_bytes=4096)),
        (CONFIGS["qwen3"] | SHAPE, "piq3-mid", DecoderSettings(33, "int8")),
        (CONFIGS["bitnet"] | SHAPE, "ternary5", DecoderSettings(40, "lloyd3", threads=1)),
        (CONFIGS["gpt2"] | GPT2, "piq6", DecoderSettings(12, psram=0, page_bytes=8192)),
        (CONFIGS["qwen2"] | SHAPE, "nf4", DecoderSettings(3)),
    ],
    ids=["llama", "qwen3", "bitnet", "gpt2", "qwen2"],
)
def test_a_token_of_a_small_model(config, format, settings):
    model = read_config(config)
    with random_file(model, stored_as(model, get_format(format), True)) as path:
        counted = assert_within_3_percent(PiqFile(path), settings)
    assert (counted.bytes_read > 0) == (settings.psram == 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "format", "settings"),
    [
        ("HuggingFaceTB/SmolLM2-135M", "piq2", DecoderSettings(128)),
        ("HuggingFaceTB/SmolLM2-135M", "piq3", DecoderSettings(128, page_bytes=12288)),
        ("openai-community/gpt2", "piq3", DecoderSettings(512, "int8", psram=32)),
    ],
)
def test_a_token_of_a_real_model(tmp_path, name, format, settings):
    piq_hw.quantize_model(name, tmp_path / "m.piq", format=format, fast=True)
    assert_within_3_percent(PiqFile(tmp_path / "m.piq"), settings, fed=1)
