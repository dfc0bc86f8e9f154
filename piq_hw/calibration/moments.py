"""Means over tokens, from sums over batches of them."""

from collections.abc import Iterable

import numpy as np

from piq_hw.errors import InputError
from piq_hw.reference.functions import Floats


def token_sums(
    inputs: Floats, outputs: Floats | None = None, shares: Floats | None = None
) -> list[Floats]:
    """Over tokens [tokens, channels], each times its share: of 1, x and x x', then y and y x'."""
    if shares is None:
        roots = np.ones(len(inputs), np.float32)
    else:
        roots = np.sqrt(shares)
        inputs = inputs * roots[:, None]
    sums = [np.array(roots @ roots), roots @ inputs, inputs.T @ inputs]
    if outputs is not None:
        outputs = outputs * roots[:, None]
        sums += [roots @ outputs, outputs.T @ inputs]
    return sums


def token_means(name: str, batches: Iterable[list[Floats]]) -> list[Floats]:
    """From each batch's `token_sums`, the means of all but the first. `name` is for errors."""
    batches = iter(batches)
    totals = next(batches)
    for sums in batches:
        for total, term in zip(totals, sums, strict=True):
            total += term
    count, *sums = totals
    if not (count > 0 and all(np.isfinite(total).all() for total in sums)):
        raise InputError(
            f"the model's activations overflow float32 at {name}, so it cannot be calibrated. "
            "Check the checkpoint, or use --fast."
        )
    return [total / count for total in sums]
