"""What generating and scoring need of a back end, and the one that NumPy gives."""

from dataclasses import dataclass
from functools import cache
from typing import Protocol, runtime_checkable

import numpy as np

from piq_hw.errors import InputError
from piq_hw.formats.caches import get_cache_format
from piq_hw.inference.arithmetic import DEVICE, DeviceArithmetic, Tensor
from piq_hw.inference.cache import KeyValueCache
from piq_hw.inference.transformer import Tokens, Transformer
from piq_hw.piqfile.reader import PiqFile
from piq_hw.reference.functions import Floats
from piq_hw.tensor import QuantizedTensor

_BATCH_POSITIONS = 512


class Decoder(Protocol):
    """One sequence, with its key-value cache."""

    def feed(self, tokens: Tokens, outputs: int = 1) -> Floats:
        """Append tokens [n], and give the logits [outputs, vocabulary] of the last few."""

    def reset(self) -> None:
        """Forget all tokens."""


@dataclass(frozen=True)
class DeviceReport:
    """What an emulator counted. The first three are for the last step."""

    instructions: int
    serial_instructions: int
    """Counting only the busier core wherever two work side by side."""
    bytes_read: int
    """From storage."""
    prompt_instructions: int
    prompt_bytes_read: int
    page_bytes: int
    ram_bytes: int
    psram_bytes: int
    stack_bytes: int


@runtime_checkable
class Reporting(Protocol):
    def report(self) -> DeviceReport: ...


@dataclass(frozen=True)
class DecoderSettings:
    context: int
    cache: str = "float32"
    threads: int | None = None
    """None leaves the choice to the back end."""
    psram: int | None = None
    """Of the emulated device, in MiB."""
    page_bytes: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "cache", get_cache_format(self.cache).name)
        if self.threads is not None and self.threads < 1:
            raise InputError(f"threads is {self.threads}. Give 1 or more.")


class TransformerDecoder:
    def __init__(self, model: Transformer, context: int, cache: str = "float32") -> None:
        self._model = model
        self._cache = KeyValueCache(model.architecture, context, format=cache)

    def feed(self, tokens: Tokens, outputs: int = 1) -> Floats:
        first_output, states = len(tokens) - outputs, []
        for start in range(0, len(tokens), _BATCH_POSITIONS):
            x = self._model.body(tokens[None, start : start + _BATCH_POSITIONS], self._cache)
            states.append(x[0, max(first_output - start, 0) :].copy())
        return self._model.head(np.concatenate(states))

    def reset(self) -> None:
        self._cache.clear()


def reference_transformer(file: PiqFile, threads: int = 1) -> Transformer:
    """A file's model in the specified arithmetic. It keeps each tensor that it has used."""

    @cache
    def unpacked(name: str) -> Tensor:
        tensor = file.passing_tensor(name)
        return tensor.rows() if isinstance(tensor, QuantizedTensor) else tensor

    return Transformer(
        file.whole_model(), unpacked, DeviceArithmetic(threads), stored_rotary=file.rotary_steps()
    )


def passing_transformer(file: PiqFile) -> Transformer:
    """The same for one pass over the model. It keeps no tensor."""
    model, steps = file.whole_model(), file.rotary_steps()
    return Transformer(model, file.passing_tensor, DEVICE, stored_rotary=steps)


def open_reference(file: PiqFile, settings: DecoderSettings) -> Decoder:
    model = reference_transformer(file, settings.threads or 1)
    return TransformerDecoder(model, settings.context, settings.cache)


def finite_logits(logits: Floats, whose: str = "the model") -> Floats:
    if not np.isfinite(logits).all():
        raise InputError(
            f"{whose} overflows float32, so its logits are not finite. Check its weights."
        )
    return logits
