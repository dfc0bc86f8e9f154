"""Small models of every family, as checkpoints and as `.piq` files with chosen transforms."""

import zlib

import numpy as np

from piq_hw import QuantizedTensor, load, quantize
from piq_hw.checkpoints.llama2c_tokenizer import convert_tokenizer
from piq_hw.checkpoints.opening import open_checkpoint
from piq_hw.families.registry import read_config, tensor_specs
from piq_hw.formats.catalogue import get_format
from piq_hw.piqfile.layout import StoredTensor
from piq_hw.piqfile.writer import write_piq
from piq_hw.reference.transform import InputTransform
from tests.samples import gaussian, write_checkpoint, write_llama2c_tokenizer

PIECES = [(" ", -9), ("a", -9), ("b", -9), (" a", -3), ("ab", -1)]
VOCABULARY = 259 + len(PIECES)
_ROTARY = {
    "hidden_size": 24,
    "intermediate_size": 299,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": VOCABULARY,
    "max_position_embeddings": 600,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
CONFIGS = {
    "llama": _ROTARY | {"model_type": "llama", "tie_word_embeddings": True},
    "qwen2": _ROTARY | {"model_type": "qwen2"},
    "qwen3": _ROTARY | {"model_type": "qwen3", "head_dim": 10},
    "bitnet": _ROTARY | {"model_type": "bitnet"},
    "gpt2": {
        "model_type": "gpt2",
        "n_embd": 21,
        "n_layer": 2,
        "n_head": 3,
        "vocab_size": VOCABULARY,
        "n_positions": 600,
        "bos_token_id": 1,
        "eos_token_id": 2,
    },
}


def tokenizer_json(folder):
    write_llama2c_tokenizer(folder / "pieces.bin", PIECES)
    return convert_tokenizer(folder / "pieces.bin", VOCABULARY)


def random_checkpoint(folder, config):
    tensors = {}
    for seed, spec in enumerate(tensor_specs(read_config(config))):
        values = gaussian(*spec.shape, seed=seed) / np.float32(spec.shape[-1] ** 0.5)
        values += spec.name.endswith("norm")
        tensors[spec.hub_name] = values.T.copy() if spec.hub_transposed else values
    write_checkpoint(folder, config, tensors)
    (folder / "tokenizer.json").write_bytes(tokenizer_json(folder))
    return folder


def quantized(folder, format="piq8", gain=True, hadamard=True, edit=None, files=None):
    """`edit(name, weights)` may change a tensor in place before it is quantized."""
    checkpoint, format = open_checkpoint(folder), get_format(format)

    def produce(stored):
        spec = stored.spec
        weights = checkpoint.weights()[spec.name].read().copy()
        if edit:
            edit(spec.name, weights)
        if stored.format is None:
            return weights
        rng = np.random.default_rng(zlib.crc32(spec.input.encode()))
        gains = rng.uniform(0.7, 1.4, spec.shape[1]) * rng.choice([-1, 1], spec.shape[1])
        transform = InputTransform(gains if gain else None, hadamard)
        made = quantize(transform.transform_weights(weights), format)
        return QuantizedTensor(format, made.codes, made.scales, made.exponent, transform)

    tensors = [
        StoredTensor(s, None) if s.role == "array" else StoredTensor(s, format, gain, hadamard)
        for s in checkpoint.specs
    ]
    files = {"tokenizer.json": checkpoint.tokenizer()} if files is None else files
    path = folder / f"{len(list(folder.glob('*.piq')))}.piq"
    with path.open("wb") as file:
        write_piq(file, checkpoint.architecture, tensors, files, produce)
    return load(path)


def random_tokens(*shape):
    return np.random.default_rng(0).integers(0, VOCABULARY, shape)
