"""The straight-through estimator, with clipped weight gradients and a learned alpha."""

from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from piq_hw.errors import InputError
from piq_hw.formats.catalogue import (
    BLOCK,
    CONSTANTS,
    DEFAULT_FORMAT,
    Format,
    block_count,
    check_shape,
    get_format,
)
from piq_hw.formats.floats import ALMOST_HALF
from piq_hw.formats.weights import Weights
from piq_hw.quantizers.nearest import nearest_codes
from piq_hw.quantizers.rules import ScaleOptions, scale_rule
from piq_hw.quantizers.storage import store_scales
from piq_hw.reference.transform import InputTransform
from piq_hw.tensor import QuantizedTensor

_NAME = "the weight"


class FakeQuantize(torch.nn.Module):
    """Maps float weights [rows, columns] to their quantized values, exactly as they are stored.

    A step is `alpha` x pi / `k`. With a `k`, or in a format that has no search, `alpha` starts as
    the plain formula's, one for each row. Otherwise each block has its own, from the search.
    """

    def __init__(
        self,
        weight: Tensor,
        format: str | Format = DEFAULT_FORMAT,
        *,
        k: int | None = None,
        alpha: Any = None,
    ) -> None:
        super().__init__()
        if weight.ndim != 2:
            raise InputError(f"{_NAME} has shape {tuple(weight.shape)}. Give [rows, columns].")
        check_shape(_NAME, *weight.shape)
        self.format = get_format(format)
        options = ScaleOptions(alpha, k)
        self.unit = CONSTANTS["pi"] / (k or self.format.default_k) / self.format.mean_step
        floats = as_array(weight)
        source = Weights(_NAME, floats.shape, floats.__getitem__)
        scales = scale_rule(source, self.format, options)(slice(0, len(floats)))
        start = torch.tensor(scales / self.unit, dtype=torch.float32, device=weight.device)
        self.alpha = torch.nn.Parameter(start)

    def forward(self, weight: Tensor) -> Tensor:
        return fake_quantize(weight, self.alpha.double() * self.unit, self.format)

    def quantized(self, weight: Tensor) -> QuantizedTensor:
        """The tensor whose `dequantize()` is what `forward` gives."""
        return quantize_with(weight, self.alpha.double() * self.unit, self.format)


def fake_quantize(weight: Tensor, scales: Tensor, format: Format) -> Tensor:
    """`scales` are [rows, blocks] or [rows, 1], before they are rounded for storage."""
    blocks = scales.expand(-1, block_count(weight.shape[1]))
    through = cast(Any, _StraightThrough).apply(weight.float(), blocks, format)
    return cast(Tensor, through).to(weight.dtype)


def quantize_with(
    weight: Tensor, scales: Tensor, format: Format, transform: InputTransform | None = None
) -> QuantizedTensor:
    stored, exponent = stored_scales(scales.expand(-1, block_count(weight.shape[1])), format)
    codes = nearest_codes(format, as_array(weight), stored, exponent)
    return QuantizedTensor(format, codes, stored, exponent, transform)


def stored_scales(scales: Tensor, format: Format) -> tuple[Any, int]:
    wanted = scales.detach().cpu().double().numpy()
    if not np.isfinite(wanted).all():
        raise InputError("a scale is no longer finite. Lower the learning rate.")
    return store_scales(_NAME, format, wanted)


def as_array(values: Tensor) -> Any:
    return values.detach().float().cpu().numpy()


def by_column(blocks: Tensor, columns: int) -> Tensor:
    """[rows, blocks] to [rows, columns]."""
    return blocks[:, :, None].expand(-1, -1, BLOCK).flatten(1)[:, :columns]


class _StraightThrough(torch.autograd.Function):
    """A weight within the levels' range gets its gradient whole, and one outside gets none.

    A scale gets the sum of gradient x level, as if no code depended on it.
    """

    @staticmethod
    def forward(context: Any, weight: Tensor, scales: Tensor, format: Format) -> Tensor:
        stored, exponent = stored_scales(scales, format)
        steps = torch.from_numpy(stored.astype(np.float32)).to(weight.device)
        steps = by_column(steps, weight.shape[1])
        places = (weight * 2.0**-exponent / steps).masked_fill_(
            steps == 0, format.levels[-format.code_min]
        )
        levels = _nearest_levels(format, places)
        inside = (places >= format.levels[0]) & (places <= format.levels[-1])
        context.save_for_backward(levels, inside)
        context.scale_type = scales.dtype
        return levels * steps * 2.0**exponent

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        levels, inside = context.saved_tensors
        by_block = [part.sum(1) for part in (gradient * levels).split(BLOCK, 1)]
        return gradient * inside, torch.stack(by_block, 1).to(context.scale_type), None


def _nearest_levels(format: Format, places: Tensor) -> Tensor:
    """Ties go away from zero, as in `formats.levels.codes_near`."""
    if format.codebook:
        table = torch.tensor(format.levels, dtype=torch.float32, device=places.device)
        middles = (table[1:] + table[:-1]) / 2
        lower, upper = (torch.bucketize(places, middles, right=right) for right in (False, True))
        return table[torch.where(places < 0, lower, upper)]
    codes = (places - format.level_offset).clamp_(format.code_min, format.code_max)
    return codes.add_(codes.sign().mul_(float(ALMOST_HALF))).trunc_().add_(format.level_offset)
