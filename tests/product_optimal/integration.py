"""A product's error by another road than the package's: over X, with Y given X in closed form."""

import numpy as np
from scipy.stats import norm


def integrated(first, rho, second=None, terms=1):
    second = second or first
    ends = np.unique([*first.thresholds, *np.linspace(-9, 9, 73)])
    points, weights = np.polynomial.legendre.leggauss(6)
    halves = np.diff(ends)[:, None] / 2
    x = (ends[:-1, None] + halves * (points + 1)).ravel()
    weights = (halves * weights).ravel() * norm.pdf(x)
    spread = np.sqrt(1 - rho**2)
    scores = (second.thresholds - rho * x[:, None]) / spread
    above, jumps = norm.sf(scores), np.diff(second.levels)
    mean = second.levels[0] + above @ jumps
    square = second.levels[0] ** 2 + above @ np.diff(second.levels**2)
    crossed = rho * x * mean + spread * norm.pdf(scores) @ jumps
    held = first(x)
    single = x**2 * (spread**2 + rho**2 * x**2) - 2 * x * held * crossed + held**2 * square
    return weights @ single + (terms - 1) * (weights @ (held * mean) - rho) ** 2


def correlated(rho, count=200_000):
    x, noise = np.random.default_rng(0).standard_normal((2, count))
    return x, rho * x + np.sqrt(1 - rho**2) * noise
