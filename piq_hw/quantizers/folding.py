"""Fold an input's gain into the norm or the matrix that makes the input, so that none is stored."""

from collections.abc import MutableMapping
from typing import cast

import numpy as np
from numpy.typing import NDArray

from piq_hw.families.architecture import Architecture, TensorSpec
from piq_hw.quantizers.plan import Group
from piq_hw.quantizers.storage import store_scales
from piq_hw.tensor import QuantizedTensor


def share_among_heads(
    model: Architecture, maker: TensorSpec, powers: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Heads that read one row of the values need one gain, so they get their mean power."""
    if maker.kind != "value":
        return powers
    heads = _by_key_head(model, powers)
    return np.broadcast_to(heads.mean(axis=1, keepdims=True), heads.shape).ravel()


def fold_gain(
    model: Architecture,
    group: Group,
    tensors: MutableMapping[str, QuantizedTensor | NDArray[np.float32]],
) -> None:
    """Change the group's matrices and their maker in `tensors`, keeping every code."""
    matrices = {name: cast(QuantizedTensor, tensors[name]) for name in group.names}
    maker, gain = group.maker, matrices[group.names[0]].transform.gain
    assert maker and gain is not None
    for name, matrix in matrices.items():
        tensors[name] = QuantizedTensor(matrix.format, matrix.codes, matrix.scales, matrix.exponent)
    if maker.kind == "value":
        gain = _by_key_head(model, gain)[:, 0].ravel()
    factors = np.ones(maker.shape[0], np.float32)
    factors[-len(gain) :] = gain  # The values are the last rows of a `qkv`.
    for name in (maker.name, f"{maker.name}.bias"):
        if isinstance(tensor := tensors.get(name), QuantizedTensor):
            wanted = np.ldexp(tensor.scales * factors[:, None].astype(np.float64), tensor.exponent)
            stored = store_scales(name, tensor.format, wanted)
            tensors[name] = QuantizedTensor(tensor.format, tensor.codes, *stored, tensor.transform)
        elif tensor is not None:
            tensors[name] = tensor * factors


def _by_key_head(model: Architecture, channels: NDArray[np.floating]) -> NDArray[np.floating]:
    return channels.reshape(model.kv_heads, -1, model.head_width)
