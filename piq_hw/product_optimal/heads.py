"""Queries and keys, quantized with a rho for each head.

Queries are [heads, positions, width] and keys [key heads, positions, width], as attention takes
them. The query heads that share a key head also share its rho.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from piq_hw.errors import InputError
from piq_hw.formats.chunks import row_chunks
from piq_hw.product_optimal.checks import Doubles, finite
from piq_hw.product_optimal.designs import TUNED_RHOS, Design, product_quantizer
from piq_hw.product_optimal.quantizer import Quantizer, in_units


@dataclass(frozen=True)
class HeadQuantizer:
    """Rounds queries or keys, each vector under a scale of its own."""

    rhos: tuple[float, ...]
    quantizers: tuple[Quantizer, ...]

    def __call__(self, heads: ArrayLike) -> Doubles:
        given = finite("heads", heads, (3,))
        if len(given) % len(self.rhos):
            raise InputError(f"{len(given)} heads cannot share the {len(self.rhos)} tuned ones.")
        groups = zip(self.quantizers, np.split(given, len(self.rhos)), strict=True)
        return np.concatenate([quantizer(group) for quantizer, group in groups])


def tune_heads(
    queries: ArrayLike,
    keys: ArrayLike,
    levels: int,
    rhos: Sequence[float] = TUNED_RHOS,
    design: Design = product_quantizer,
    *,
    by_peak: bool = True,
) -> HeadQuantizer:
    """For each key head, the one of `rhos` that gives these vectors' logits the least error.

    A vector is scaled by its peak, which clips no outlier, or else by its root mean square.
    """
    if not len(rhos):
        raise InputError("rhos is empty. Give one or more to try.")
    designs = [design(levels, rho) for rho in rhos]
    tried = [each.by_peak if by_peak else each.by_rms for each in designs]
    exact = _heads(queries, keys)
    errors = [logit_errors(*exact, *map(each, exact)) for each in tried]
    best = np.argmin(errors, axis=0)
    return HeadQuantizer(tuple(rhos[i] for i in best), tuple(tried[i] for i in best))


def logit_errors(
    queries: ArrayLike, keys: ArrayLike, rounded_queries: ArrayLike, rounded_keys: ArrayLike
) -> Doubles:
    """For each key head, the norm of the error in its causal logits over the logits' own norm."""
    exact, rounded = _heads(queries, keys), _heads(rounded_queries, rounded_keys)
    if [part.shape for part in exact] != [part.shape for part in rounded]:
        raise InputError("the rounded queries and keys must have the shapes of the exact ones.")
    kv_heads, positions, width = exact[1].shape
    energies = np.zeros((2, kv_heads))
    for rows in row_chunks(positions, len(exact[0]) * positions):
        visible = np.tri(rows.stop - rows.start, rows.stop, rows.start)
        expected, found = (
            q.reshape(kv_heads, -1, positions, width)[:, :, rows] @ k[:, None, : rows.stop].mT
            for q, k in (exact, rounded)
        )
        energies += [(x * x * visible).sum(axis=(1, 2, 3)) for x in (found - expected, expected)]
    return np.sqrt(in_units(energies[0], energies[1]))


def _heads(queries: ArrayLike, keys: ArrayLike) -> tuple[Doubles, Doubles]:
    q, k = finite("queries", queries, (3,)), finite("keys", keys, (3,))
    if q.shape[1:] != k.shape[1:] or len(q) % len(k):
        raise InputError(
            f"queries are {q.shape} and keys {k.shape}. Give [heads, positions, width] of each, "
            "with a whole number of query heads for each key head."
        )
    return q, k
