"""Newton's method on the true product error, for quantizers that are symmetric about zero."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from piq_hw.product_optimal.checks import Doubles
from piq_hw.product_optimal.density import normal_density
from piq_hw.product_optimal.gaussian import (
    EVEN_NODES_RHO,
    POWERS,
    cell_integrals,
    error_from,
    even_nodes,
    noise_of,
)
from piq_hw.product_optimal.quantizer import ScalarQuantizer

_PARITIES = np.array([1, 1, -1])[:, None, None]
_MOST_TRIES = 200
_LEAST_DAMPING = 1e-12
_LEAST_GAIN = 1e-14  # The rounding of the error itself.


def refine(starts: Sequence[ScalarQuantizer], rho: float, terms: int) -> list[ScalarQuantizer]:
    """One quantizer serves both factors; two serve one each. Every step lowers the error."""
    problem = _Problem([len(start.levels) for start in starts], rho, terms)
    point = np.concatenate([_positive_half(start) for start in starts])
    halves = problem.halves(point)
    error, (gradient, hessian), damping = problem.error(halves), problem.slopes(halves), 1e-6
    for _ in range(_MOST_TRIES):
        step = _damped_step(gradient, hessian, damping)
        if step is not None and -gradient @ step < _LEAST_GAIN:
            break
        if step is not None and problem.in_order(point + step):
            tried = problem.halves(point + step)
            if (lower := problem.error(tried)) < error:
                point, halves, error = point + step, tried, lower
                gradient, hessian = problem.slopes(halves)
                damping = max(damping / 10, _LEAST_DAMPING)
                continue
        damping *= 10
    return [half.quantizer() for half in halves]


def _damped_step(gradient: Doubles, hessian: Doubles, damping: float) -> Doubles | None:
    damped = hessian + np.diag(damping * np.abs(hessian.diagonal()))
    try:
        step: Doubles = cho_solve(cho_factor(damped, overwrite_a=True), -gradient)
    except LinAlgError:
        return None
    return step


def _positive_half(quantizer: ScalarQuantizer) -> Doubles:
    """The levels above zero, and then the thresholds."""
    count = len(quantizer.levels)
    return np.concatenate(
        [quantizer.levels[(count + 1) // 2 :], quantizer.thresholds[count // 2 :]]
    )


class _Half:
    """One quantizer's moments given Z, and their derivatives by its positive half's entries."""

    def __init__(self, count: int, entries: Doubles, means: Doubles, noise: float) -> None:
        self._fixed = count % 2  # An odd count has a level at zero.
        self._levels = np.concatenate([np.zeros(self._fixed), entries[: count // 2]])
        self._thresholds = entries[count // 2 :]
        self._means, self._noise = means, noise
        self._cells = _folded(
            cell_integrals(np.array([0, *self._thresholds, np.inf]), means, noise)
        )
        self._powers = self._levels ** POWERS[:, None]
        self.moments: Doubles = np.vecdot(self._cells, self._powers[:, None])

    def derivatives(self, weights: Doubles) -> tuple[Doubles, Doubles]:
        """The moments' Jacobian [3, Z, entries], and the Hessian of their sum under `weights`."""
        t, count = self._thresholds, len(self._levels)
        scores = (t - self._means[:, None]) / self._noise
        density = normal_density(scores) / self._noise
        slope = -scores * density / self._noise
        at_edges = _folded(np.stack([t * density, density, density]))
        edge_slopes = _folded(np.stack([density + t * slope, slope, slope]))
        rates = POWERS[:, None] * self._levels ** (POWERS[:, None] - 1)
        jumps = -np.diff(self._powers)
        jacobian = np.concatenate([self._cells * rates[:, None], at_edges * jumps[:, None]], axis=2)

        # A threshold meets only the levels on its two sides.
        edge, edge_slope = (np.einsum("mz,mzt->mt", weights, x) for x in (at_edges, edge_slopes))
        below, own = np.arange(len(t)), count + np.arange(len(t))
        hessian = np.diag([*(2 * weights[1] @ self._cells[1]), *(edge_slope * jumps).sum(axis=0)])
        hessian[own, below] = hessian[below, own] = (edge * rates[:, :-1]).sum(axis=0)
        hessian[own, below + 1] = hessian[below + 1, own] = -(edge * rates[:, 1:]).sum(axis=0)
        return jacobian[..., self._fixed :], hessian[self._fixed :, self._fixed :]

    def quantizer(self) -> ScalarQuantizer:
        return ScalarQuantizer(
            [*-self._levels[self._fixed :][::-1], *self._levels],
            [*-self._thresholds[::-1], *np.zeros(1 - self._fixed), *self._thresholds],
        )


def _folded(positive: Doubles) -> Doubles:
    """Add what the negative half gives, which is the positive half's at the opposite Z."""
    both: Doubles = positive + _PARITIES * positive[:, ::-1]
    return both[:, both.shape[1] // 2 :]


class _Problem:
    def __init__(self, counts: list[int], rho: float, terms: int) -> None:
        self._counts, self._rho, self._terms = counts, min(abs(rho), EVEN_NODES_RHO), terms
        self._means, weights = even_nodes(self._rho)
        # Products of moments are even in Z, so the nodes from zero up will do.
        self._weights = weights[len(weights) // 2 :] * 2
        self._weights[0] /= 2

    def _entries(self, point: Doubles) -> list[tuple[int, Doubles]]:
        parts = np.split(point, [count - 1 for count in self._counts[:-1]])
        return list(zip(self._counts, parts, strict=True))

    def in_order(self, point: Doubles) -> bool:
        runs = (run for n, entries in self._entries(point) for run in np.split(entries, [n // 2]))
        return all((np.diff(run, prepend=0) > 0).all() for run in runs)

    def halves(self, point: Doubles) -> list[_Half]:
        noise = noise_of(self._rho)
        return [_Half(n, entries, self._means, noise) for n, entries in self._entries(point)]

    def _crossed(self, halves: list[_Half]) -> Doubles:
        return (halves[0].moments * halves[-1].moments) @ self._weights

    def error(self, halves: list[_Half]) -> float:
        return error_from(self._crossed(halves), self._rho, self._terms)

    def slopes(self, halves: list[_Half]) -> tuple[Doubles, Doubles]:
        """The error's gradient and Hessian."""
        x, y, repeats = halves[0], halves[-1], 2 * (self._terms - 1)
        rates = np.array([-2, 1, repeats * (self._crossed(halves)[2] - self._rho)])
        weights = rates[:, None] * self._weights
        by_x, xx = x.derivatives(weights * y.moments)
        by_y, yy = (by_x, xx) if x is y else y.derivatives(weights * x.moments)
        xy = np.tensordot(by_x * weights[..., None], by_y, ((0, 1), (0, 1)))
        gradients = np.einsum("mz,mzp->mp", self._weights * y.moments, by_x)
        if x is y:
            gradients, hessian = 2 * gradients, 2 * (xx + xy)
        else:
            of_y = np.einsum("mz,mzp->mp", self._weights * x.moments, by_y)
            gradients, hessian = np.hstack([gradients, of_y]), np.block([[xx, xy], [xy.T, yy]])
        return rates @ gradients, hessian + repeats * np.outer(gradients[2], gradients[2])
