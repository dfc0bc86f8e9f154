"""A GGUF file as a checkpoint."""

import logging
from dataclasses import replace
from functools import cache
from pathlib import Path

from gguf import Keys

from piq_hw.checkpoints.checkpoint import CHAT_TEMPLATE, Checkpoint
from piq_hw.checkpoints.gguf.architecture import read_architecture, read_dialect
from piq_hw.checkpoints.gguf.dialects import ROPE_FACTORS, Dialect, gguf_name, row_places
from piq_hw.checkpoints.gguf.header import Header, read_header
from piq_hw.checkpoints.gguf.tensors import FLOAT_TYPES, stored_weights
from piq_hw.checkpoints.gguf.tokenizer import read_tokenizer
from piq_hw.errors import InputError
from piq_hw.families.architecture import Architecture, TensorSpec
from piq_hw.families.registry import tensor_specs
from piq_hw.formats.trits import looks_ternary, only_trits
from piq_hw.formats.weights import Weights

_log = logging.getLogger(__name__)


def open_gguf(path: Path) -> Checkpoint:
    header = read_header(path)
    dialect = read_dialect(header)
    model = read_architecture(header, dialect)
    specs = tensor_specs(model)
    found = _match(header, dialect, model, specs)
    blocks = [spec.name for spec in specs if spec.role == "block"]

    @cache
    def weights() -> dict[str, Weights]:
        # The values decide, not the type: TQ2_0 has a fourth code, and any type can hold trits.
        ternary = {name for name in blocks if looks_ternary(found[name])}
        types = {header.tensors[gguf_name(name)].type for name in set(blocks) - ternary}
        if rounded := sorted(kind.name for kind in types if kind not in FLOAT_TYPES):
            _log.warning(
                "Warning: %s is already quantized (%s), and its errors will add to ours. "
                "A file of floats gives a better model.",
                *(path, ", ".join(rounded)),
            )
        return {name: replace(tensor, ternary=name in ternary) for name, tensor in found.items()}

    def files() -> dict[str, bytes]:
        template = header.metadata.get(Keys.Tokenizer.CHAT_TEMPLATE)
        return {CHAT_TEMPLATE: template.encode()} if isinstance(template, str) else {}

    starts_ternary = all(only_trits(found[name].fetch(slice(1))) for name in blocks)
    return Checkpoint(model, specs, weights, files, lambda: read_tokenizer(header), starts_ternary)


def _match(
    header: Header, dialect: Dialect, model: Architecture, specs: list[TensorSpec]
) -> dict[str, Weights]:
    unused = {name: entry.shape for name, entry in header.tensors.items() if name != ROPE_FACTORS}
    weights = {}
    for spec in specs:
        name = gguf_name(spec.name)
        if name not in unused:
            raise InputError(f"{header.path} lacks the tensor {name}. Get a whole copy.")
        if (shape := unused.pop(name)) != spec.shape:
            raise InputError(
                f"{name} in {header.path} has shape {shape}, and its metadata calls for "
                f"{spec.shape}. Get a sound copy."
            )
        weights[spec.name] = stored_weights(header, name, row_places(dialect, model, spec.name))
        multiplier = name.replace(".weight", ".scale")
        if spec.role == "block" and unused.get(multiplier) == (1,):
            del unused[multiplier]
            weights[spec.name] = _scaled(weights[spec.name], stored_weights(header, multiplier))
    if unused:
        raise InputError(
            f"{header.path} holds {next(iter(unused))!r}, which is no part of {dialect.name} as we "
            "implement it. Ignoring it could change the logits: use another model."
        )
    return weights


def _scaled(weights: Weights, multiplier: Weights) -> Weights:
    return replace(weights, fetch=lambda rows: weights.fetch(rows) * multiplier.read())
