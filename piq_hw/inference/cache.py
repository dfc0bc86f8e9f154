"""The key-value cache."""

import numpy as np

from piq_hw.errors import InputError, unknown_name
from piq_hw.families.architecture import Architecture
from piq_hw.reference.activations import round_activations
from piq_hw.reference.functions import Floats

CACHE_FORMATS = ("float32", "int8")


class KeyValueCache:
    """Room for `context` positions of `batch` sequences that advance together.

    In `int8` it holds, as floats, the values that a device's codes and steps stand for.
    """

    def __init__(
        self, model: Architecture, context: int, batch: int = 1, format: str = "float32"
    ) -> None:
        if format not in CACHE_FORMATS:
            raise unknown_name("cache format", format, CACHE_FORMATS)
        self.context, self.format = context, format
        self.lengths = [0] * model.layers
        """Positions held in each layer."""
        self._shape = (2, batch, model.kv_heads, context, model.head_width)
        self._layers: dict[int, Floats] = {}

    def clear(self) -> None:
        self.lengths = [0] * len(self.lengths)

    def extend(self, layer: int, keys: Floats, values: Floats) -> tuple[Floats, Floats]:
        """Add [batch, kv_heads, n, head_width] of each, and give all that the layer now holds."""
        start = self.lengths[layer]
        stop = start + keys.shape[2]
        if stop > self.context:
            raise InputError(f"{stop} tokens do not fit a context of {self.context}. Raise it.")
        if layer not in self._layers:
            self._layers[layer] = np.empty(self._shape, np.float32)
        held = self._layers[layer][..., :stop, :]
        new = held[..., start:, :]
        new[0], new[1] = keys, values
        if self.format == "int8":
            codes, steps = round_activations(new)
            new[:] = codes * steps[..., None]
        self.lengths[layer] = stop
        return held[0], held[1]
