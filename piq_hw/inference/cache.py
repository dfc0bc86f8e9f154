"""The key-value cache."""

from typing import Protocol

import numpy as np

from piq_hw.errors import InputError
from piq_hw.families.architecture import Architecture
from piq_hw.formats.caches import DEFAULT_CACHE, CacheFormat, get_cache_format
from piq_hw.inference.arithmetic import Arithmetic
from piq_hw.reference import layers
from piq_hw.reference.activations import round_activations
from piq_hw.reference.coding import code_vectors, next_centre
from piq_hw.reference.constants import CENTRED_POSITIONS
from piq_hw.reference.functions import Floats
from piq_hw.reference.transform import hadamard


class KeyValueCache:
    """Room for `context` positions of `batch` sequences that advance together."""

    def __init__(
        self, model: Architecture, context: int, batch: int = 1, format: str = DEFAULT_CACHE
    ) -> None:
        self.context, self.format = context, get_cache_format(format)
        self.lengths = [0] * model.layers
        """Positions held in each layer."""
        self._shape = (2, batch, model.kv_heads, context, model.head_width)
        self._layers: dict[int, _Layer] = {}

    def clear(self) -> None:
        self.lengths = [0] * len(self.lengths)

    def attend(
        self, layer: int, queries: Floats, keys: Floats, values: Floats, arithmetic: Arithmetic
    ) -> Floats:
        """Add keys and values [batch, kv_heads, n, head_width], and attend to all that is held."""
        start = self.lengths[layer]
        stop = start + keys.shape[2]
        if stop > self.context:
            raise InputError(f"{stop} tokens do not fit a context of {self.context}. Raise it.")
        if layer not in self._layers:
            kind = _CodedLayer if self.format.levels else _PlainLayer
            self._layers[layer] = kind(self.format, self._shape)
        self._layers[layer].keep(slice(start, stop), keys, values)
        self.lengths[layer] = stop
        return self._layers[layer].attend(stop, queries, arithmetic)


class _Layer(Protocol):
    def keep(self, positions: slice, keys: Floats, values: Floats) -> None: ...

    def attend(self, held: int, queries: Floats, arithmetic: Arithmetic) -> Floats: ...


class _PlainLayer:
    """In `int8` it holds, as floats, the values that a device's codes and steps stand for."""

    def __init__(self, format: CacheFormat, shape: tuple[int, ...]) -> None:
        self._rounds, self._vectors = format.name == "int8", np.empty(shape, np.float32)

    def keep(self, positions: slice, keys: Floats, values: Floats) -> None:
        new = self._vectors[..., positions, :]
        new[0], new[1] = keys, values
        if self._rounds:
            codes, steps = round_activations(new)
            new[:] = codes * steps[..., None]

    def attend(self, held: int, queries: Floats, arithmetic: Arithmetic) -> Floats:
        keys, values = self._vectors[..., :held, :]
        return arithmetic.attend(queries, keys, values)


class _CodedLayer:
    """It attends as devices do, under either arithmetic."""

    _centre: Floats

    def __init__(self, format: CacheFormat, shape: tuple[int, ...]) -> None:
        self._format = format
        self._levels, self._steps = np.empty(shape, np.float32), np.empty(shape[:-1], np.float32)

    def keep(self, positions: slice, keys: Floats, values: Floats) -> None:
        self._code(1, positions, hadamard(values))
        keys, start = hadamard(keys), positions.start
        if start == 0:
            self._centre = keys[:, :, 0].copy()
        while start < positions.stop:
            first = start - start % CENTRED_POSITIONS
            run = slice(first, first + CENTRED_POSITIONS)
            stop = min(run.stop, positions.stop)
            new, keys = np.split(keys, [stop - start], axis=2)
            self._code(0, slice(start, stop), new - self._centre[:, :, None])
            if stop == run.stop:
                held = self._levels[0, :, :, run], self._steps[0, :, :, run]
                self._centre = next_centre(self._centre, *held)
            start = stop

    def _code(self, part: int, positions: slice, x: Floats) -> None:
        place = (part, slice(None), slice(None), positions)
        self._levels[place], self._steps[place] = code_vectors(self._format, x)

    def attend(self, held: int, queries: Floats, arithmetic: Arithmetic) -> Floats:
        keys, values = self._levels[..., :held, :]
        return layers.attend(queries, keys, values, self._steps[..., :held])
