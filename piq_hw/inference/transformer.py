"""The forward pass, once for every family and both arithmetics.

Tokens are integers [batch, positions], and the state between blocks is float32 [batch, positions,
width]. Tensors are asked for by name at each use and never kept, so `weights` decides what stays
in memory, and whether a matrix is floats [rows, columns] or a `QuantizedTensor`.

    stored = checkpoint.weights()
    model = Transformer(checkpoint.architecture, lambda name: stored[name].read())
    x = model.embed(tokens)
    for layer in range(model.architecture.layers):
        x = model.block(layer, x)           # or its halves: `attention`, then `feed_forward`
    logits = model.head(x[:, -1])           # [..., width] to [..., vocabulary]

`watch(names, x)` sees each input [..., columns] with the matrices that are about to multiply it,
before they are fetched. So it may quantize them there, and have `weights` give the results.
`dataclasses.replace(model, weights=..., watch=...)` makes a variant.

To decode, keep the weights (`functools.cache`) and pass a cache, which tracks the position:

    cache = KeyValueCache(model.architecture, context=512, batch=32)
    logits = model.head(model.body(tokens, cache)[:, -1])     # then again with [batch, 1]

The arithmetic is `FLOAT` unless told; `DEVICE` is the specified one. Overflow is not an error
here: it reaches the logits, where the caller checks.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from piq_hw.errors import InputError
from piq_hw.families.architecture import Architecture
from piq_hw.families.registry import EMBEDDING, FAMILIES, HEAD, tensor_specs
from piq_hw.families.rotary import rotary_steps
from piq_hw.inference.arithmetic import FLOAT, Arithmetic, Tensor, as_floats
from piq_hw.inference.cache import KeyValueCache
from piq_hw.reference.functions import Floats
from piq_hw.reference.layers import rotate
from piq_hw.tensor import QuantizedTensor

Tokens = NDArray[np.integer]

_ieee = np.errstate(over="ignore", invalid="ignore", divide="ignore")


@dataclass(frozen=True, eq=False)
class Transformer:
    architecture: Architecture
    weights: Callable[[str], Tensor]
    arithmetic: Arithmetic = FLOAT
    watch: Callable[[tuple[str, ...], Floats], None] = lambda names, x: None
    stored_rotary: NDArray[np.uint32] | None = None
    """A file's rotary steps. Without them they are derived from the architecture."""
    round_heads: Callable[[int, Floats], Floats] = lambda layer, heads: heads
    """Applies to a layer's queries, and to its keys, as `heads` gives them."""

    def body(self, tokens: Tokens, cache: KeyValueCache | None = None) -> Floats:
        """The state after the last block."""
        x = self.embed(tokens, cache.lengths[0] if cache else 0)
        for layer in range(self.architecture.layers):
            x = self.block(layer, x, cache)
        return x

    @_ieee
    def embed(self, tokens: Tokens, start: int = 0) -> Floats:
        model, stop = self.architecture, start + tokens.shape[1]
        if tokens.min() < 0 or tokens.max() >= model.vocabulary:
            raise InputError(
                f"tokens run from {tokens.min()} to {tokens.max()}, but the model has "
                f"{model.vocabulary:,}. Use the model's own tokenizer."
            )
        table = self.weights(EMBEDDING)
        x = table.look_up(tokens) if isinstance(table, QuantizedTensor) else table[tokens]
        if "positions" not in self._names:
            return x
        if stop > model.max_context:
            raise InputError(f"the model has {model.max_context} positions, not {stop}. Use fewer.")
        return x + self._array("positions")[start:stop]

    def block(self, layer: int, x: Floats, cache: KeyValueCache | None = None) -> Floats:
        return self.feed_forward(layer, self.attention(layer, x, cache))

    @_ieee
    def attention(self, layer: int, x: Floats, cache: KeyValueCache | None = None) -> Floats:
        """A block's first half, with its residual."""
        at = f"layers.{layer}."
        queries, keys, values = self.heads(layer, x, cache.lengths[layer] if cache else 0)
        if cache:
            mixed = cache.attend(layer, queries, keys, values, self.arithmetic)
        else:
            mixed = self.arithmetic.attend(queries, keys, values)
        mixed = self._norm(
            at + "attention_sub_norm", mixed.swapaxes(1, 2).reshape(*x.shape[:2], -1)
        )
        return x + self._linear(mixed, at + "attention_output")[0]

    @_ieee
    def heads(self, layer: int, x: Floats, start: int = 0) -> tuple[Floats, Floats, Floats]:
        """Queries, keys and values as attention takes them: [batch, heads, positions, width]."""
        at = f"layers.{layer}."
        x = self._norm(at + "attention_norm", x)
        if at + "qkv" in self._names:
            parts = np.split(self._linear(x, at + "qkv")[0], 3, axis=-1)
        else:
            parts = self._linear(x, at + "query", at + "key", at + "value")
        shape = (*x.shape[:2], -1, self.architecture.head_width)
        queries, keys, values = (part.reshape(shape).swapaxes(1, 2) for part in parts)
        queries, keys = self._norm(at + "query_norm", queries), self._norm(at + "key_norm", keys)
        if self._rotary is not None:
            queries, keys = rotate(queries, self._rotary, start), rotate(keys, self._rotary, start)
        return self.round_heads(layer, queries), self.round_heads(layer, keys), values

    @_ieee
    def feed_forward(self, layer: int, x: Floats) -> Floats:
        """A block's second half, with its residual."""
        at = f"layers.{layer}."
        names = [name for name in (at + "gate", at + "up") if name in self._names]
        hidden, *gated = self._linear(self._norm(at + "feed_forward_norm", x), *names)
        hidden = self.arithmetic.activate(FAMILIES[self.architecture.family].activation, hidden)
        if gated:
            hidden *= gated.pop()
        return x + self._linear(self._norm(at + "feed_forward_sub_norm", hidden), at + "down")[0]

    @_ieee
    def head(self, x: Floats) -> Floats:
        name = EMBEDDING if self.architecture.tied else HEAD
        return self._linear(self._norm("final_norm", x), name)[0]

    def _linear(self, x: Floats, *names: str) -> list[Floats]:
        self.watch(names, x)
        products = self.arithmetic.products([self.weights(name) for name in names], x)
        return [self._add_bias(name, y) for name, y in zip(names, products, strict=True)]

    def _norm(self, name: str, x: Floats) -> Floats:
        """Nothing, in a family without this norm."""
        if name not in self._names:
            return x
        model = self.architecture
        x = self.arithmetic.normalize(x, model.norm_epsilon, FAMILIES[model.family].centred_norms)
        x *= self._array(name)
        return self._add_bias(name, x)

    def _add_bias(self, name: str, x: Floats) -> Floats:
        if f"{name}.bias" in self._names:
            x += self._array(f"{name}.bias")
        return x

    def _array(self, name: str) -> Floats:
        return as_floats(self.weights(name))

    @cached_property
    def _names(self) -> frozenset[str]:
        return _tensor_names(self.architecture)

    @cached_property
    def _rotary(self) -> NDArray[np.uint32] | None:
        return rotary_steps(self.architecture) if self.stored_rotary is None else self.stored_rotary


@lru_cache(maxsize=4)  # Calibration makes many variants of one model.
def _tensor_names(model: Architecture) -> frozenset[str]:
    return frozenset(spec.name for spec in tensor_specs(model))
