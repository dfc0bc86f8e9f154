"""Small models of every family, with random weights."""

import json

import numpy as np
from tokenizers import Tokenizer

from piq_hw import QuantizedTensor, load, quantize
from piq_hw.checkpoints.llama2c_tokenizer import convert_tokenizer
from piq_hw.checkpoints.tokenizer_json import BYTE_LEVEL
from piq_hw.families.registry import read_config, tensor_specs
from piq_hw.formats.catalogue import get_format
from piq_hw.inference.transformer import Transformer
from piq_hw.piqfile.layout import StoredTensor
from piq_hw.piqfile.writer import write_piq
from piq_hw.reference.transform import InputTransform
from tests.samples import gaussian, write_llama2c_tokenizer

LLAMA3_SCALING = {
    "rope_type": "llama3",
    "factor": 32.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 8192,
}
LLAMA = {
    "model_type": "llama",
    "hidden_size": 256,
    "intermediate_size": 288,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 300,
    "max_position_embeddings": 128,
    "tie_word_embeddings": True,
    "bos_token_id": 260,
    "eos_token_id": 261,
}
GPT2 = {"model_type": "gpt2", "n_embd": 256, "n_layer": 2, "n_head": 4, "n_inner": 288}
GPT2 |= {"vocab_size": 300, "n_positions": 128, "bos_token_id": 260, "eos_token_id": 261}
UNTIED = {"tie_word_embeddings": False}
CONFIGS = {
    "llama": LLAMA,
    "llama with biases": LLAMA | UNTIED | {"attention_bias": True, "mlp_bias": True},
    "llama with odd sizes": LLAMA | {"head_dim": 24, "intermediate_size": 172, "rope_theta": 50.0},
    "linear rope": LLAMA | {"rope_scaling": {"rope_type": "linear", "factor": 4.0}},
    "llama3 rope": LLAMA
    | {"rope_scaling": LLAMA3_SCALING | {"original_max_position_embeddings": 32}},
    "qwen2": LLAMA | UNTIED | {"model_type": "qwen2"},
    "qwen3": LLAMA | {"model_type": "qwen3", "head_dim": 32},
    "gpt2": GPT2,
    "untied gpt2": GPT2 | UNTIED,
    "bitnet-silu": LLAMA | {"model_type": "bitnet-silu"},
    "bitnet": LLAMA | {"model_type": "bitnet"},
}
TOKENS = np.random.default_rng(0).integers(0, 256, 48).tolist()


def byte_level_tokenizer(**changes):
    """256 bytes, four merges and three added tokens."""
    shown = [*range(33, 127), *range(161, 173), *range(174, 256)]
    letters = [chr(code) for code in (*shown, *range(256, 512 - len(shown)))]
    merges = [["Ġ", "t"], ["h", "e"], ["Ġt", "he"], ["1", "2"]]
    pieces = [*letters, *map("".join, merges)]
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    added = [
        {"id": len(pieces) + index, "content": content, "special": content != "<tool>", **flags}
        for index, content in enumerate(("<|start|>", "<|end|>", "<tool>"))
    ]
    model = {"type": "BPE", "vocab": {p: i for i, p in enumerate(pieces)}, "merges": merges}
    model["ignore_merges"] = changes.pop("ignore_merges", False)
    steps = {"pre_tokenizer": BYTE_LEVEL, "decoder": BYTE_LEVEL}
    description = {"version": "1.0", "added_tokens": added, "model": model} | steps | changes
    return json.dumps(description).encode()


def random_floats(spec, seed):
    values = gaussian(*spec.shape, seed=seed)
    if len(spec.shape) == 2:
        return values * np.float32(spec.shape[1] ** -0.5)
    return values / 4 + (not spec.name.endswith(".bias"))


def write_model(path, config=LLAMA, format="piq3", transformed=(), files=None):
    """The matrices whose role is in `transformed` get a gain and a transform."""
    model = read_config(config)
    made = {}
    for seed, spec in enumerate(tensor_specs(model)):
        floats = random_floats(spec, seed)
        if spec.role == "array":
            made[StoredTensor(spec, None)] = floats
            continue
        mixed = spec.role in transformed
        gain = np.exp(gaussian(spec.shape[1]) / 4)
        transform = InputTransform(gain, hadamard=True) if mixed else InputTransform()
        kind = get_format(format if spec.role == "block" else "piq6")
        plain = quantize(transform.transform_weights(floats), kind, threads=1)
        made[StoredTensor(spec, kind, mixed, mixed)] = QuantizedTensor(
            kind, plain.codes, plain.scales, plain.exponent, transform
        )
    files = {"tokenizer.json": byte_level_tokenizer()} if files is None else files
    with path.open("wb") as file:
        write_piq(file, model, list(made), files, made.get)
    return load(path)


def floats_of(model):
    return {
        name: tensor.dequantize() if isinstance(tensor, QuantizedTensor) else tensor
        for name, tensor in model.tensors.items()
    }


def float_logits(architecture, floats, tokens=TOKENS):
    transformer = Transformer(architecture, floats.__getitem__)
    return transformer.head(transformer.body(np.array([tokens])))[0]


TEXTS = (
    "the 12 123 1234 theme's I'LL",
    "  ab aba\n\n\tbab  ",
    "é ñ 日本語 🦙!?",
    "a<tool>b <|end|> the",
)


def _split(digits):
    pattern = (
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|"
        + digits
        + r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    )
    words = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"}
    steps = [words | {"invert": False}, BYTE_LEVEL | {"use_regex": False}]
    return {"type": "Sequence", "pretokenizers": steps}


def tokenizers_by_kind(folder):
    """One of each kind that llama.cpp has, under its `tokenizer.ggml.pre`."""
    single = [
        {"SpecialToken": {"id": "<|start|>", "type_id": 0}},
        {"Sequence": {"id": "A", "type_id": 0}},
    ]
    start = {"<|start|>": {"id": "<|start|>", "ids": [260], "tokens": ["<|start|>"]}}
    pair = [*single, {"Sequence": {"id": "B", "type_id": 1}}]
    framed = {"type": "TemplateProcessing", "single": single, "pair": pair, "special_tokens": start}
    digits = [{"type": "Digits", "individual_digits": True}, BYTE_LEVEL]
    pieces = [(" ", -9), ("a", -9), ("b", -9), ("é", -9), (" a", -3), ("ba", -2), ("ab", -1)]
    count = write_llama2c_tokenizer(folder / "tok.bin", pieces)
    return {
        "gpt-2": byte_level_tokenizer(),
        "smollm": byte_level_tokenizer(pre_tokenizer={"type": "Sequence", "pretokenizers": digits}),
        "qwen2": byte_level_tokenizer(pre_tokenizer=_split(r"\p{N}"), normalizer={"type": "NFC"}),
        "llama-bpe": byte_level_tokenizer(
            pre_tokenizer=_split(r"\p{N}{1,3}"),
            ignore_merges=True,
            post_processor={"type": "Sequence", "processors": [BYTE_LEVEL, framed]},
        ),
        "scored": convert_tokenizer(folder / "tok.bin", count),
    }


def compiled(description):
    tokenizer = Tokenizer.from_str(description.decode())
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer  # since 1.0
