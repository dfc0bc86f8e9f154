"""The forward pass in PyTorch, for its gradients. `inference.transformer` defines it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from piq_hw.families.architecture import Architecture
from piq_hw.families.registry import FAMILIES
from piq_hw.families.rotary import rotary_steps
from piq_hw.reference.functions import cosine_and_sine
from piq_hw.reference.transform import hadamard, hadamard_spans

Product = Callable[[Tensor], Tensor]

_ACTIVATIONS: dict[str, Product] = {
    "silu": functional.silu,
    "gelu": lambda x: functional.gelu(x, approximate="tanh"),
    "relu2": lambda x: functional.relu(x).square(),
}


@dataclass
class Weights:
    """Those of some part of a model, by their names."""

    arrays: dict[str, Tensor] = field(default_factory=dict)
    products: dict[str, Product] = field(default_factory=dict)
    transforms: dict[str, Product] = field(default_factory=dict)
    """What an input goes through first, by the name of the first matrix to multiply it."""


def dense(matrix: Tensor) -> Product:
    return lambda x: functional.linear(x, matrix)


def input_transform(gain: Tensor | None, mixes: bool) -> Product:
    def apply(x: Tensor) -> Tensor:
        x = x if gain is None else x * gain
        if not mixes:
            return x
        parts = [
            (x[..., columns].unflatten(-1, (-1, points)) @ _hadamard(points, x.device)).flatten(-2)
            for columns, points in hadamard_spans(x.shape[-1])
        ]
        return torch.cat(parts, -1) if len(parts) > 1 else parts[0]

    return apply


@cache
def _hadamard(points: int, device: torch.device) -> Tensor:
    return torch.from_numpy(hadamard(np.eye(points, dtype=np.float32))).to(device)


class Network:
    """States are [windows, positions, width]."""

    def __init__(self, model: Architecture, positions: int, device: torch.device) -> None:
        self.model, self._family = model, FAMILIES[model.family]
        self._turns: list[Tensor] = []
        if (steps := rotary_steps(model)) is not None:
            angles = np.arange(positions, dtype=np.uint32)[:, None] * steps
            self._turns = [torch.from_numpy(part).to(device) for part in cosine_and_sine(angles)]

    def block(self, weights: Weights, layer: int, x: Tensor) -> Tensor:
        at = f"layers.{layer}."
        x = x + self._attention(weights, at, self._norm(weights, at + "attention_norm", x))
        inner = self._norm(weights, at + "feed_forward_norm", x)
        hidden, *gated = _linear(weights, inner, at + "gate", at + "up")
        hidden = _ACTIVATIONS[self._family.activation](hidden)
        hidden = hidden * gated[0] if gated else hidden
        hidden = self._norm(weights, at + "feed_forward_sub_norm", hidden)
        return x + _linear(weights, hidden, at + "down")[0]

    def head(self, weights: Weights, name: str, x: Tensor) -> Tensor:
        return _linear(weights, self._norm(weights, "final_norm", x), name)[0]

    def _attention(self, weights: Weights, at: str, x: Tensor) -> Tensor:
        parts = _linear(weights, x, *(at + name for name in ("qkv", "query", "key", "value")))
        queries, keys, values = (
            part.unflatten(-1, (-1, self.model.head_width)).transpose(1, 2)
            for part in (parts if len(parts) > 1 else parts[0].chunk(3, -1))
        )
        queries = self._rotate(self._norm(weights, at + "query_norm", queries))
        keys = self._rotate(self._norm(weights, at + "key_norm", keys))
        mixed = functional.scaled_dot_product_attention(
            queries, keys, values, is_causal=True, enable_gqa=True
        )
        mixed = self._norm(weights, at + "attention_sub_norm", mixed.transpose(1, 2).flatten(2))
        return _linear(weights, mixed, at + "attention_output")[0]

    def _rotate(self, x: Tensor) -> Tensor:
        if not self._turns:
            return x
        (cosine, sine), (low, high) = self._turns, x.chunk(2, -1)
        return torch.cat([low * cosine - high * sine, high * cosine + low * sine], -1)

    def _norm(self, weights: Weights, name: str, x: Tensor) -> Tensor:
        if name not in weights.arrays:
            return x
        normalize = functional.layer_norm if self._family.centred_norms else functional.rms_norm
        x = normalize(x, x.shape[-1:], weights.arrays[name], eps=self.model.norm_epsilon)
        return _with_bias(weights.arrays, name, x)


def _linear(weights: Weights, x: Tensor, *names: str) -> list[Tensor]:
    """Of those of the matrices that the model has, which share their input."""
    present = [name for name in names if name in weights.products]
    if present[0] in weights.transforms:
        x = weights.transforms[present[0]](x)
    return [_with_bias(weights.arrays, name, weights.products[name](x)) for name in present]


def _with_bias(arrays: Mapping[str, Tensor], name: str, x: Tensor) -> Tensor:
    return x + arrays[f"{name}.bias"] if f"{name}.bias" in arrays else x
