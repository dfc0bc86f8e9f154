"""A tiny model and short texts, under the names that the manual gives to real ones."""

import json
import random
import re
import shutil
import struct

import numpy as np

import piq_hw
from piq_hw.checkpoints.llama2c_tokenizer import convert_tokenizer
from piq_hw.targets.loading import target_text
from tests.inference.models import CONFIGS, PIECES, VOCABULARY, random_checkpoint
from tests.samples import gaussian, write_llama2c_tokenizer

_WIDTH, _HIDDEN = 32, 64
_LLAMA = CONFIGS["llama"] | {
    "hidden_size": _WIDTH,
    "intermediate_size": _HIDDEN,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
    "num_key_value_heads": 1,
    "max_position_embeddings": 2048,
    "vocab_size": 512,
}
_GPT2 = CONFIGS["gpt2"] | {"n_embd": _WIDTH, "n_layer": 1, "n_head": 1, "vocab_size": 512}
_PIECES = PIECES + [(f"<piece {number}>", -9) for number in range(512 - VOCABULARY)]
_TEMPLATE = "<s>{% for message in messages %}{{ message.content }}</s>{% endfor %}"
_SMOL = "HuggingFaceTB/SmolLM2-135M"


def write_checkpoints(folder):
    """What a user downloads. A path wins over a name on the hub, so no example needs changing."""
    write_llama2c_tokenizer(folder / "tok512.bin", _PIECES)
    tokenizer = convert_tokenizer(folder / "tok512.bin", 512)
    configs = {_SMOL: _LLAMA, f"{_SMOL}-Instruct": _LLAMA, "openai-community/gpt2": _GPT2}
    for name, config in configs.items():
        (random_checkpoint(folder / name, config) / "tokenizer.json").write_bytes(tokenizer)
    (folder / f"{_SMOL}-Instruct/chat_template.jinja").write_text(_TEMPLATE)

    context = 512
    floats = _WIDTH * (512 + 4 * _WIDTH + 3 * _HIDDEN + 3 + context)
    header = struct.pack("<7i", _WIDTH, _HIDDEN, 1, 1, 1, 512, context)
    (folder / "stories260K.bin").write_bytes(header + (gaussian(floats) / 4).tobytes())
    (folder / "stories260K").mkdir()
    for name in ("stories260K.bin", "tok512.bin"):
        shutil.copy(folder / name, folder / "stories260K")

    np.save(folder / "weights.npy", gaussian(8, 300))
    call = {"tools": "weather(city)", "request": "Is it raining?", "call": "weather()"}
    calls = (json.dumps(call | {"request": f"Day {day}?"}) for day in range(4))
    (folder / "calls.jsonl").write_text("\n".join(calls))


def write_results(folder):
    """What earlier steps have made, for a reference page that starts in the middle."""
    sources = {"smol": _SMOL, "instruct": f"{_SMOL}-Instruct", "stories": "stories260K.bin"}
    for name, source in sources.items():
        piq_hw.quantize_model(folder / source, folder / f"{name}.piq", fast=True)
    piq_hw.export_model(folder / "smol.piq", folder / "model-f16.gguf")
    (folder / "my-board.toml").write_text(target_text("kv260"))


def write_named_files(page, folder):
    """Each text that an example names, and each data block that its paragraph gives a name."""
    for block in page.blocks:
        for name in re.findall(r"(?<![\w./-])[\w.-]+\.(?:txt|raw)\b", block.text):
            letters = random.Random(name).choices("abcdefghijklmnop    ", k=3000)
            (folder / name).write_text("".join(letters))
        for name in re.findall(rf"`([\w-]+\.{block.language})`", block.introduction)[:1]:
            (folder / name).write_text(block.text)
