"""What an error in a row of weights costs, given the second moments of the row's inputs."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve

from piq_hw.formats.catalogue import BLOCK

Floats = NDArray[np.float32]

PANEL = 64
"""Columns that are handled one by one between two matrix products."""


class ErrorMetric:
    """An error e costs e H e', where H is the second moments plus a damping on the diagonal.

    Its matrices have their columns in `order`, which error feedback walks from last to first.
    """

    order: NDArray[np.intp]
    hessian: Floats
    """H, in units of its mean diagonal before damping."""
    feedback: Floats
    """Upper triangular: row j says how much of each later column's error column j takes on."""
    costs: Floats
    """What a unit of squared error costs in each column, after feedback."""
    blocks: NDArray[np.intp]
    """Each column's block."""

    def __init__(self, moments: Floats, damping: float) -> None:
        self._unit = float(moments.diagonal().mean(dtype=np.float64)) or 1.0
        hessian = moments / np.float32(self._unit)
        hessian[np.diag_indices_from(hessian)] += damping
        self.order, factor = _cholesky_by_least_pivot(hessian)
        self.hessian = hessian.take(self.order, 0).take(self.order, 1)
        self.costs = factor.diagonal() ** 2
        self.feedback = factor / factor.diagonal()[:, None]
        self.blocks = self.order // BLOCK

    def regress(self, overlaps: Floats) -> Floats:
        """Ridge regression of some outputs on the inputs, from their moments [rows, columns]."""
        factor = self.feedback * np.sqrt(self.costs)[:, None]
        ordered = overlaps.take(self.order, 1) / np.float32(self._unit)
        solved: Floats = cho_solve((factor.T, True), ordered.T, check_finite=False).T
        return solved.take(self.order.argsort(), 1)


def _cholesky_by_least_pivot(hessian: Floats) -> tuple[NDArray[np.intp], Floats]:
    """An order, and the upper triangular U with U'U = H in that order.

    The column rounded last has no other to make up for its error, so it should be the cheapest;
    the one before it the cheapest given that; and so on. LAPACK only pivots on the largest.
    """
    factor = np.zeros_like(hessian)
    left, rest = np.arange(len(hessian)), hessian
    order: list[int] = []
    while len(left):
        panel = np.empty((min(2 * PANEL, len(left)), len(left)), np.float32)
        pivots = rest.diagonal().copy()
        for index in range(len(panel)):
            least = pivots.argmin()
            row = rest[least] - panel[:index, least] @ panel[:index]
            panel[index] = row / np.sqrt(pivots[least])
            pivots -= panel[index] ** 2
            pivots[least] = np.inf
            order.append(left[least])
        factor[len(order) - len(panel) : len(order), left] = panel
        kept = np.flatnonzero(pivots != np.inf)
        left, panel, rest = left[kept], panel.take(kept, 1), rest.take(kept, 0).take(kept, 1)
        rest -= panel.T.copy() @ panel
    return np.array(order), np.triu(factor.take(order, 1))
