"""A part of a quantized model as PyTorch parameters, and back."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from piq_hw.families.architecture import TensorSpec
from piq_hw.formats.catalogue import BLOCK
from piq_hw.formats.levels import levels_of
from piq_hw.inference.arithmetic import Tensor as Stored
from piq_hw.reference.transform import InputTransform
from piq_hw.tensor import QuantizedTensor
from piq_hw.training.estimator import as_array, by_column, fake_quantize, quantize_with
from piq_hw.training.estimator import stored_scales as store
from piq_hw.training.network import Product, Weights, dense, input_transform


class Trainable:
    """Each parameter starts at zero and counts in its value's own unit, so one rate suits all.

    The codes of a matrix with `latent` weights are learned; those of the others are fixed. The
    head's matrix is fixed whole, as a tied embedding shares it.
    """

    def __init__(
        self,
        specs: Sequence[TensorSpec],
        tensors: Mapping[str, Stored],
        device: torch.device,
        latent: Mapping[str, Any] | None = None,
    ) -> None:
        self._specs, self._device = specs, device
        self._tensors = {spec.name: tensors[spec.name] for spec in specs}
        self._starts: dict[str, tuple[Tensor, Tensor]] = {}
        self._fixed_levels: dict[str, list[Tensor]] = {}
        self._fixed: dict[str, Tensor] = {}
        self.parameters: dict[str, torch.nn.Parameter] = {}
        for spec in specs:
            tensor, name = tensors[spec.name], spec.name
            if not isinstance(tensor, QuantizedTensor):
                is_bias = name.endswith(".bias")
                self._add(name, tensor, np.sqrt(np.square(tensor).mean()) if is_bias else tensor)
            elif spec.role == "head":
                self._fixed[name] = self._on_device(tensor.dequantize())
            else:
                self._add_matrix(spec, tensor, (latent or {}).get(name))

    def groups(self, rate: float, latent_rate: float = 0.0) -> list[dict[str, Any]]:
        """For an optimizer."""
        return [
            {"params": [value], "lr": latent_rate if name.endswith(":latent") else rate}
            for name, value in self.parameters.items()
        ]

    def weights(self) -> Weights:
        weights = Weights()
        for name, tensor in self._tensors.items():
            if name in self._fixed:
                weights.products[name] = dense(self._fixed[name])
            elif isinstance(tensor, QuantizedTensor):
                weights.products[name] = self._product(name, tensor)
                gain = self._value(f"{name}:gain") if f"{name}:gain" in self._starts else None
                weights.transforms[name] = input_transform(gain, tensor.transform.hadamard)
            else:
                weights.arrays[name] = self._value(name)
        return weights

    def exported(self) -> dict[str, Stored]:
        return {spec.name: self._exported(spec) for spec in self._specs}

    def _add_matrix(self, spec: TensorSpec, tensor: QuantizedTensor, latent: Any) -> None:
        name, scales = spec.name, np.ldexp(tensor.scales.astype(np.float32), tensor.exponent)
        self._add(f"{name}:scales", scales, scales)
        if (gain := tensor.transform.gain) is not None and spec.input == name:
            self._add(f"{name}:gain", gain, gain)
        if latent is None:
            levels = self._on_device(levels_of(tensor.format, tensor.codes))
            self._fixed_levels[name] = [part.contiguous() for part in levels.split(BLOCK, 1)]
        else:
            steps = by_column(self._on_device(scales), tensor.shape[1]).abs()
            self._add(f"{name}:latent", latent, as_array(steps) * tensor.format.mean_step)

    def _add(self, key: str, start: Any, unit: Any) -> None:
        self._starts[key] = self._on_device(start), self._on_device(unit)
        self.parameters[key] = torch.nn.Parameter(torch.zeros_like(self._starts[key][0]))

    def _on_device(self, values: Any) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self._device)

    def _value(self, key: str) -> Tensor:
        start, unit = self._starts[key]
        return torch.addcmul(start, unit, self.parameters[key])

    def _product(self, name: str, tensor: QuantizedTensor) -> Product:
        scales = self._value(f"{name}:scales")
        if name in self._fixed_levels:
            return partial(_scaled_blocks, self._fixed_levels[name], scales.T.contiguous())
        return dense(fake_quantize(self._value(f"{name}:latent"), scales, tensor.format))

    def _exported(self, spec: TensorSpec) -> Stored:
        name, tensor = spec.name, self._tensors[spec.name]
        if name in self._fixed:
            return tensor
        if not isinstance(tensor, QuantizedTensor):
            array: Stored = as_array(self._value(name))
            return array
        scales, gain = self._value(f"{name}:scales"), f"{spec.input}:gain"
        transform = InputTransform(
            as_array(self._value(gain)) if gain in self._starts else None, tensor.transform.hadamard
        )
        if name in self._fixed_levels:
            stored, exponent = store(scales, tensor.format)
            return QuantizedTensor(tensor.format, tensor.codes, stored, exponent, transform)
        return quantize_with(self._value(f"{name}:latent"), scales, tensor.format, transform)


def _scaled_blocks(levels: Sequence[Tensor], scales: Tensor, x: Tensor) -> Tensor:
    """Scales applied to the outputs need no gradient of the matrix, which saves a third."""
    blocks = zip(x.split(BLOCK, -1), levels, scales, strict=True)
    first, *rest = ((functional.linear(part, own), scale) for part, own, scale in blocks)
    total: Tensor = first[0] * first[1]
    for dots, scale in rest:
        total = torch.addcmul(total, dots, scale)
    return total


def float_weights(
    specs: Sequence[TensorSpec], tensors: Mapping[str, Any], device: torch.device
) -> Weights:
    weights = Weights()
    for spec in specs:
        values = torch.tensor(tensors[spec.name], device=device)
        if spec.role == "array":
            weights.arrays[spec.name] = values
        else:
            weights.products[spec.name] = dense(values)
    return weights
