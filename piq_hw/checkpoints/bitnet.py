"""BitNet on Hugging Face: matrices of packed trits, or of floats that round to trits."""

from collections.abc import Mapping
from functools import cache
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from piq_hw.checkpoints.stored import entry_weights, mapped
from piq_hw.containers import Entry
from piq_hw.errors import InputError
from piq_hw.families.architecture import TensorSpec, parse_config, require
from piq_hw.formats.chunks import row_chunks
from piq_hw.formats.weights import Weights

_PER_BYTE = 4
_LEAST_SCALE = 1e-5


class BitLinear(msgspec.Struct):
    """A `quantization_config`. The defaults are those of `transformers`."""

    linear_class: Literal["bitlinear", "autobitlinear"] = "bitlinear"
    quantization_mode: Literal["offline", "online"] = "offline"

    @property
    def rounds_floats(self) -> bool:
        return (self.linear_class, self.quantization_mode) == ("autobitlinear", "online")


def split_config(config: Mapping[str, Any]) -> tuple[Mapping[str, Any], BitLinear | None]:
    """The configuration of the plain model, and how its matrices are stored if they are ternary."""
    quantization = config.get("quantization_config")
    if isinstance(quantization, dict) and quantization.get("quant_method") == "bitnet":
        require(quantization, "use_rms_norm", False, None)
        layer = parse_config(quantization, BitLinear)
        if layer.rounds_floats:  # The tensors would not show which of them stay float.
            require(quantization, "modules_to_not_convert", None, [], ["lm_head"])
        return {**config, "quantization_config": None}, layer
    if (config.get("model_type"), config.get("architectures")) == ("llama", ["BitnetForCausalLM"]):
        # The first open reproductions, whose own code rounds the weights as it runs.
        require(config, "weight_bits", 1)
        return {**config, "model_type": "bitnet-silu"}, BitLinear("autobitlinear", "online")
    return config, None


def ternary_weights(
    layer: BitLinear, spec: TensorSpec, name: str, entry: Entry, scale: Entry | None
) -> Weights:
    """A block's matrix, from its `weight` and `weight_scale`. It stays float if it was left so."""
    if scale is None and entry.dtype == "U8":
        raise InputError(f"{name} is packed, and lacks its weight_scale. Get a whole copy.")
    if scale is None:
        floats = entry_weights(name, entry, spec.hub_transposed)
        return _rounded(floats) if layer.rounds_floats else floats
    if scale.shape not in ((), (1,)) or len(entry.shape) != 2 or layer.rounds_floats:
        raise InputError(f"{name} and its weight_scale do not fit config.json. Get a sound copy.")
    trits = _packed(name, entry) if entry.dtype == "U8" else entry_weights(name, entry)

    @cache
    def step() -> np.float32:
        stored = entry_weights(f"{name}_scale", scale).read()[0]
        with np.errstate(all="ignore"):  # `Weights.read` refuses what is not finite.
            return np.float32(1 / stored if layer.linear_class == "bitlinear" else stored)

    def fetch(rows: slice) -> NDArray[np.float32]:
        values = trits.read(rows)
        if not np.array_equal(values, np.sign(values)):
            raise InputError(f"{name} holds a value that is no trit. Get a sound copy.")
        with np.errstate(all="ignore"):
            return values * step()

    return Weights(name, trits.shape, fetch, ternary=True)


def _packed(name: str, entry: Entry) -> Weights:
    stored_rows, columns = entry.shape

    def fetch(rows: slice) -> NDArray[np.int8]:
        # Bits 2i and 2i + 1 of stored row r hold row r + i x stored_rows, as its trit + 1.
        fields, places = np.divmod(np.arange(_PER_BYTE * stored_rows)[rows], stored_rows)
        stored = mapped(entry.path, entry.start, np.uint8, entry.shape)[places]
        codes: NDArray[np.uint8] = stored >> (2 * fields[:, None]).astype(np.uint8) & 3
        return codes.view(np.int8) - np.int8(1)

    return Weights(name, (_PER_BYTE * stored_rows, columns), fetch)


def _rounded(floats: Weights) -> Weights:
    @cache
    def inverse_step() -> np.float32:
        chunks = row_chunks(*floats.shape)
        total = sum(np.abs(floats.read(chunk)).sum(dtype=np.float64) for chunk in chunks)
        return 1 / np.float32(max(total / (floats.shape[0] * floats.shape[1]), _LEAST_SCALE))

    def fetch(rows: slice) -> NDArray[np.float32]:
        # Ties go to even, as in PyTorch.
        trits: NDArray[np.float32] = np.rint(floats.read(rows) * inverse_step()).clip(-1, 1)
        return trits / inverse_step()

    return Weights(floats.name, floats.shape, fetch, ternary=True)
