"""Small models with the uneven channels of trained ones, and their divergence once quantized."""

import numpy as np
from safetensors.numpy import load_file, save_file

from piq_hw import load, quantize_model
from piq_hw.checkpoints.opening import open_checkpoint
from piq_hw.evaluation.scoring import float_transformer, log_softmax
from piq_hw.inference.arithmetic import DEVICE
from piq_hw.inference.transformer import Transformer
from tests.inference.models import CONFIGS, random_checkpoint, random_tokens

_SHORT = {"max_position_embeddings": 64, "n_positions": 64, "intermediate_size": 72}


def uneven_checkpoint(folder, family="llama", edit=lambda name, values: None, **config):
    """`edit(hub name, values)` may change a tensor in place."""
    random_checkpoint(folder, CONFIGS[family] | _SHORT | config)
    tensors, rng = load_file(folder / "model.safetensors"), np.random.default_rng(0)
    for name, values in tensors.items():
        if name.endswith("weight"):
            values *= rng.lognormal(-0.3, 0.6, values.shape[-1])
        edit(name, values)
    save_file(tensors, folder / "model.safetensors")
    return folder


def quantized(folder, *format, **options):
    if not options.keys() & {"fast", "nearest", "calibrate"}:
        options.setdefault("calibration_tokens", 2048)
    path = folder / f"{len(list(folder.glob('*.piq')))}.piq"
    quantize_model(folder, path, *format, **options)
    return load(path)


def divergence(folder, model):
    tokens = random_tokens(8, 32)
    device = Transformer(model.architecture, model.tensors.__getitem__, DEVICE)
    expected, found = (
        log_softmax(each.head(each.body(tokens)))
        for each in (float_transformer(open_checkpoint(folder)), device)
    )
    return float(np.vecdot(np.exp(expected), expected - found).mean())


def write_text(path, words=3000):
    letters = np.random.default_rng(0).choice(list("abcdefghijklmnopqrstuvwxyz  "), words)
    path.write_text("".join(letters))
    return path
