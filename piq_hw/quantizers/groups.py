"""Quantize the matrices of one input: choose their transform, then their scales and codes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from piq_hw.families.architecture import Architecture
from piq_hw.formats.weights import Weights
from piq_hw.quantizers.calibrated import CalibratedQuantizer
from piq_hw.quantizers.folding import share_among_heads
from piq_hw.quantizers.gains import EVEN, Powers, channel_gains, column_powers, random_signs
from piq_hw.quantizers.nearest import MatrixQuantizer
from piq_hw.quantizers.plan import Group, Member
from piq_hw.quantizers.rules import ScaleOptions
from piq_hw.quantizers.statistics import InputStatistics
from piq_hw.reference.transform import InputTransform
from piq_hw.tensor import QuantizedTensor

Tensors = dict[str, QuantizedTensor | NDArray[np.float32]]

# Error feedback already spares the large inputs, so their share only has to keep int8 precise.
_SHARE_WITH_FEEDBACK = 0.15


@dataclass(frozen=True)
class GroupQuantizer:
    architecture: Architecture | None
    weights: Mapping[str, Weights]
    threads: int | None = None

    def quantize(self, group: Group, statistics: InputStatistics | None = None) -> Tensors:
        """The matrices, and the biases that calibration corrected. No gain is folded yet."""
        tensors: Tensors = {m.spec.name: self._as_is(m) for m in group.members if m.as_is}
        members = [member for member in group.members if not member.as_is]
        transform = self._transform(group, statistics)
        if statistics is None or not members:
            return tensors | {m.spec.name: self._uncalibrated(m, transform) for m in members}
        biased = all(f"{name}.bias" in self.weights for name in group.names)
        quantizer = CalibratedQuantizer(statistics, transform, biased, self.threads)
        for member in members:
            name = member.spec.name
            tensors[name] = matrix = quantizer.quantize(name, member.format, self.weights[name])
            if biased:
                shift = quantizer.mean_error(name, self.weights[name], matrix)
                tensors[f"{name}.bias"] = self.weights[f"{name}.bias"].read() + shift
        return tensors

    def _as_is(self, member: Member) -> QuantizedTensor:
        weights = replace(self.weights[member.spec.name], ternary=member.ternary)
        return MatrixQuantizer(weights, member.format, member.options).rows(threads=self.threads)

    def _uncalibrated(self, member: Member, transform: InputTransform) -> QuantizedTensor:
        plain = self.weights[member.spec.name]
        weights = Weights(
            plain.name, plain.shape, lambda rows: transform.transform_weights(plain.read(rows))
        )
        quantizer = MatrixQuantizer(weights, member.format, ScaleOptions(search=True), transform)
        return quantizer.rows(threads=self.threads)

    def _transform(self, group: Group, statistics: InputStatistics | None) -> InputTransform:
        if not (group.transformed or group.folded):
            return InputTransform()
        first = group.members[0].spec
        columns = column_powers([self.weights[name] for name in group.names])
        if statistics is None:
            inputs, share = self._likely_inputs(group), EVEN
        else:
            inputs = statistics.moments.diagonal().astype(np.float64)
            share = _SHARE_WITH_FEEDBACK if first.role == "block" else EVEN
        if group.transformed:
            gains = channel_gains(columns, inputs, share)
            return InputTransform(gains * random_signs(first.name, len(gains)), hadamard=True)
        assert self.architecture and group.maker
        columns, inputs = (
            share_among_heads(self.architecture, group.maker, powers)
            for powers in (columns, inputs)
        )
        return InputTransform(channel_gains(columns, inputs, share))

    def _likely_inputs(self, group: Group) -> Powers:
        """Without data, a norm's weights are the best guess at the size of what it gives."""
        if group.maker is None or group.maker.role != "array":
            return np.ones(group.members[0].spec.shape[1])
        names = (group.maker.name, f"{group.maker.name}.bias")
        parts = [self.weights[name].read() for name in names if name in self.weights]
        powers: Powers = np.square(parts, dtype=np.float64).sum(axis=0)
        return powers
