"""Hugging Face checkpoints: `config.json`, and safetensors in one file or in shards."""

import json
import logging
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from piq_hw.checkpoints.bitnet import BitLinear, split_config, ternary_weights
from piq_hw.checkpoints.checkpoint import CHAT_TEMPLATE, TOKENIZER, TOKENIZER_CONFIG, Checkpoint
from piq_hw.checkpoints.repositories import CONFIG, DownloadError, Folder, Repository
from piq_hw.checkpoints.stored import entry_weights, refuse_quantized, weight_entries
from piq_hw.containers import PICKLE_REFUSAL, Entry, refuse_foreign
from piq_hw.errors import InputError
from piq_hw.families.architecture import Architecture, TensorSpec
from piq_hw.families.registry import EMBEDDING, FAMILIES, HUB_HEAD, read_config, tensor_specs
from piq_hw.formats.chunks import row_chunks
from piq_hw.formats.weights import Weights
from piq_hw.texts import read_text

_SINGLE = "model.safetensors"
INDEX = "model.safetensors.index.json"
_PICKLES = ("pytorch_model.bin", "pytorch_model.bin.index.json")
_KEPT = (CONFIG, TOKENIZER_CONFIG, "generation_config.json", CHAT_TEMPLATE)
JSON_FILES = tuple(name for name in (*_KEPT, TOKENIZER, INDEX) if name.endswith(".json"))

_log = logging.getLogger(__name__)


def open_repository(repository: Repository, weights_file: Path | None = None) -> Checkpoint:
    """Read `config.json`, and the headers of a folder's weights. Nothing else is downloaded."""
    config = repository.fetch(CONFIG)
    if config is None:
        raise InputError(
            f"{repository.name} has no {CONFIG}. Name a checkpoint's folder, or a file of weights."
        )
    plain, bit_linear = split_config(read_json(config))
    architecture = read_config(plain)
    specs = tensor_specs(architecture)

    @cache
    def located() -> tuple[dict[str, Weights], Weights | None]:
        entries = weight_entries(weights_file) if weights_file else _entries(repository)
        return _match(repository.name, architecture, specs, entries, bit_linear)

    @cache
    def weights() -> dict[str, Weights]:
        found, tied_copy = located()
        if tied_copy:
            _check_tie(repository.name, found[EMBEDDING], tied_copy)
        return found

    def file(name: str) -> bytes | None:
        path = repository.fetch(name)
        if path and path.suffix == ".json":
            read_json(path)
        return read_text(path).encode() if path else None

    def files() -> dict[str, bytes]:
        kept = {}
        for name in _KEPT:
            try:
                kept[name] = file(name)
            except DownloadError:  # A cached model is of use without the network.
                _log.warning("Warning: could not ask the hub for %s, so it is left out.", name)
        return {name: content for name, content in kept.items() if content}

    # A folder with only a configuration is enough for an estimate.
    has_weights = weights_file or any(map(repository.present, (_SINGLE, INDEX, *_PICKLES)))
    if isinstance(repository, Folder) and has_weights:
        located()
    return Checkpoint(
        architecture, specs, weights, files, lambda: file(TOKENIZER), bool(bit_linear)
    )


def is_whole_model(path: Path) -> bool:
    """Whether a safetensors file holds the model that the `config.json` beside it describes."""
    config = path.with_name(CONFIG)
    if not config.is_file():
        return False
    if path.with_name(INDEX).exists() and path.name != _SINGLE:
        _log.warning("Warning: taking one file's matrices alone. For the model, name its folder.")
        return False
    family = FAMILIES.get(str(read_json(config).get("model_type")))
    return family is not None and any(
        name.removeprefix(family.hub_prefix) in (family.hub_embedding, HUB_HEAD)
        for name in weight_entries(path)
    )


def read_json(path: Path) -> dict[str, Any]:
    refuse_foreign(path)
    text = read_text(path)
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid JSON ({error}). Repair it, or get a sound copy."
        ) from error
    if not isinstance(content, dict):
        raise InputError(f"{path} is not a JSON object. Get a sound copy.")
    return content


def _entries(repository: Repository) -> dict[str, Entry]:
    # Only the files that `transformers` would load: others may hold the same tensors again.
    for find in (repository.present, repository.fetch):
        if single := find(_SINGLE):
            return weight_entries(single)
        if index := find(INDEX):
            return _sharded_entries(repository, index)
    if pickle := next(filter(repository.present, _PICKLES), None):
        raise InputError(f"{pickle} of {repository.name} {PICKLE_REFUSAL}")
    raise InputError(
        f"found neither {_SINGLE} nor {INDEX} in {repository.name}. "
        "Get its weights as safetensors; a pickle is never loaded."
    )


def _sharded_entries(repository: Repository, index: Path) -> dict[str, Entry]:
    shard_of = read_json(index).get("weight_map")
    if not isinstance(shard_of, dict) or not all(
        isinstance(shard, str) and Path(shard).name == shard for shard in shard_of.values()
    ):
        raise InputError(f"{index} needs a weight_map of files beside it. Get a sound copy.")
    entries: dict[str, Entry] = {}
    for shard in sorted(set(shard_of.values())):
        path = repository.fetch(shard)
        if path is None:
            raise InputError(f"{repository.name} lacks its shard {shard!r}. Get a whole copy.")
        held = weight_entries(path).items()
        entries |= {name: entry for name, entry in held if shard_of.get(name, shard) == shard}
    return entries


def _match(
    source: str,
    architecture: Architecture,
    specs: list[TensorSpec],
    entries: dict[str, Entry],
    bit_linear: BitLinear | None,
) -> tuple[dict[str, Weights], Weights | None]:
    """Each spec's tensor, and the second copy of a tied embedding if there is one."""
    if not bit_linear:
        refuse_quantized(entries)
    family = FAMILIES[architecture.family]
    unused = {name.removeprefix(family.hub_prefix): name for name in entries}
    if len(unused) < len(entries):
        raise InputError(f"{source} holds a tensor under two names. Get a sound copy.")
    tied_copy = None
    head = unused.pop(HUB_HEAD, None) if architecture.tied else None
    if head and family.hub_embedding in unused:
        tied_copy = entry_weights(head, entries[head])
    elif head:
        unused[family.hub_embedding] = head
    weights = {}
    for spec in specs:
        name = unused.pop(spec.hub_name, None)
        if name is None:
            raise InputError(f"{source} lacks the tensor {spec.hub_name}. Get a whole copy.")
        if bit_linear and spec.role == "block":
            scale = entries.get(unused.pop(f"{spec.hub_name}_scale", ""))
            weights[spec.name] = ternary_weights(bit_linear, spec, name, entries[name], scale)
        else:
            weights[spec.name] = entry_weights(name, entries[name], spec.hub_transposed)
        if weights[spec.name].shape != spec.shape:
            raise InputError(
                f"{name} has shape {entries[name].shape}, which does not fit {CONFIG}. "
                f"Check that the files of {source} belong together."
            )
    if unused:
        raise InputError(
            f"{source} holds {next(iter(unused.values()))!r}, which {CONFIG} does not call for. "
            "Ignoring it could change the logits: check that the files belong together."
        )
    return weights, tied_copy


def _check_tie(source: str, embedding: Weights, head: Weights) -> None:
    chunks = row_chunks(*embedding.shape)
    if head.shape != embedding.shape or not all(
        np.array_equal(embedding.read(chunk), head.read(chunk)) for chunk in chunks
    ):
        raise InputError(
            f"{source} ties its embeddings, but {head.name} differs from {embedding.name}. "
            f"To use both, set tie_word_embeddings to false in {CONFIG}."
        )
