"""The stored prices, against counts of shapes that they were not fitted to."""

from typing import get_args

import numpy as np
import pytest

from piq_hw import quantize
from piq_hw.cost.counting.meters import Meter
from piq_hw.cost.counting.samples import product_sample, token_sample
from piq_hw.cost.work import instructions, kernel_of
from piq_hw.families.registry import bare_spec, read_config
from piq_hw.formats.catalogue import get_format, list_formats
from piq_hw.piqfile.layout import StoredTensor
from piq_hw.targets.schema import Kernels
from tests.test_simulation import SMOL

pytestmark = pytest.mark.slow

ONE_LAYER = SMOL | {"num_hidden_layers": 1, "vocab_size": 1600}
STORIES = SMOL | {
    "hidden_size": 64,
    "intermediate_size": 172,
    "num_hidden_layers": 5,
    "num_attention_heads": 8,
    "num_key_value_heads": 4,
    "vocab_size": 512,
}
GPT2 = {"model_type": "gpt2", "n_embd": 768, "n_layer": 1, "n_head": 12, "vocab_size": 2001}
TOKENS = {
    "smol": (ONE_LAYER, "piq3", 512, "float32"),
    "smol, long": (ONE_LAYER, "piq2", 2000, "int8"),
    "qwen3": (
        ONE_LAYER | {"model_type": "qwen3", "architectures": [], "num_key_value_heads": 1},
        "nf4",
        77,
        "float32",
    ),
    "gpt2": (GPT2, "piq4", 300, "int8"),
    "smol, coded": (ONE_LAYER, "piq3", 1000, "lloyd4"),
    "gpt2, coded": (GPT2, "piq3", 300, "piq3"),
    "stories": (STORIES, "piq3", 128, "float32"),
}


@pytest.mark.parametrize("kernels", get_args(Kernels))
def test_prices_are_current(kernels):
    samples = {
        kernel_of(format): product_sample(
            StoredTensor(bare_spec("m", (300, 1400)), format, True, True)
        )
        for format in list_formats()
    }
    for name, (config, format, context, cache) in TOKENS.items():
        samples[name] = token_sample(read_config(config), get_format(format), context, cache)
    meter = Meter(kernels)
    shares = {name: instructions(s.units, kernels) / s.count(meter) for name, s in samples.items()}
    assert shares == pytest.approx(dict.fromkeys(shares, 1), abs=0.03), (
        "run scripts/count-instructions"
    )


def test_the_trace_counts_one_sdot_for_16_weights():
    tensor = quantize(np.random.default_rng(0).normal(size=(48, 512)), "piq8")
    mnemonics, y = Meter("neon-sdot").product(tensor, x := np.ones(512, np.float32))
    # Capstone 4 does not know sdot, and lists its bytes.
    assert mnemonics["sdot"] + mnemonics[".byte"] == 48 * 512 // 16
    assert y.tobytes() == tensor.matvec(x, backend="reference").tobytes()
