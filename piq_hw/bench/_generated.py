"""A Llama checkpoint of random weights, ten times as many as SmolLM2-135M's."""

import json
import math
from collections.abc import Mapping
from itertools import accumulate, islice, product
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import numpy as np

from piq_hw.checkpoints.checkpoint import TOKENIZER
from piq_hw.checkpoints.repositories import CONFIG
from piq_hw.checkpoints.tokenizer_json import BYTE_LEVEL, Vocabulary, byte_level_bpe
from piq_hw.containers import LENGTH_BYTES
from piq_hw.families.registry import read_config, tensor_specs
from piq_hw.inference.c_tokenizer.unicode import BYTE_LETTERS
from piq_hw.toolchain.builds import cached_build

GENERATED = "generated"
"""What `--model` calls it."""
TEN_TIMES = {
    "model_type": "llama",
    "hidden_size": 2048,
    "intermediate_size": 5504,
    "num_hidden_layers": 24,
    "num_attention_heads": 16,
    "vocab_size": 32000,
    "max_position_embeddings": 4096,
}

_DEVIATION = 0.02
_RUN = 1 << 20
_ONE = 0x3F80  # In bfloat16


def generated_checkpoint(config: Mapping[str, Any] = TEN_TIMES) -> Path:
    """Its folder. It is written once, and kept in the user's cache."""

    def build(folder: Path) -> None:
        (folder / CONFIG).write_text(json.dumps(config), encoding="utf-8")
        (folder / TOKENIZER).write_bytes(_tokenizer(config["vocab_size"]))
        _write_weights(folder / "model.safetensors", config)

    return cached_build("checkpoints", [json.dumps(config), Path(__file__).read_bytes()], build)


def _write_weights(path: Path, config: Mapping[str, Any]) -> None:
    specs = tensor_specs(read_config(config))
    ends = list(accumulate((2 * math.prod(spec.shape) for spec in specs), initial=0))
    entries = {
        spec.hub_name: {"dtype": "BF16", "shape": spec.shape, "data_offsets": ends[at : at + 2]}
        for at, spec in enumerate(specs)
    }
    header = json.dumps(entries).encode()
    header += b" " * (-len(header) % LENGTH_BYTES)
    # Runs from random places in one pool cost far less than drawing every weight.
    random = np.random.default_rng(0)
    floats = _DEVIATION * random.standard_normal(2 * _RUN, np.float32)
    pool, ones = (floats.view(np.uint32) >> 16).astype("<u2"), np.full(2 * _RUN, _ONE, "<u2")
    with path.open("wb") as file:
        file.write(len(header).to_bytes(LENGTH_BYTES, "little") + header)
        for spec in specs:
            values = ones if spec.role == "array" else pool
            for left in range(math.prod(spec.shape), 0, -_RUN):
                file.write(values[random.integers(_RUN) :][: min(left, _RUN)].data)


def _tokenizer(size: int) -> bytes:
    """The 256 bytes, then runs of small letters from the shortest on."""
    runs = ("".join(run) for n in (2, 3, 4) for run in product(ascii_lowercase, repeat=n))
    joined = list(islice(runs, size - len(BYTE_LETTERS)))
    ids = {piece: number for number, piece in enumerate([*BYTE_LETTERS, *joined])}
    merges = [(run[:-1], run[-1]) for run in joined]
    return byte_level_bpe(
        Vocabulary(ids, {}), merges, [BYTE_LEVEL], normalizer=None, whole_words=False
    )
