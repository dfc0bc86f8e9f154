"""What calibration learns about one input of a model."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Drift:
    """By how much a matrix's float weights miss the float model's outputs on these inputs."""

    mean: Floats
    """[rows]"""
    overlaps: Floats
    """[rows, columns]: the mean of miss x input."""


@dataclass(frozen=True)
class InputStatistics:
    """Means over the calibration tokens."""

    mean: Floats
    moments: Floats
    """[columns, columns]: the mean of input x input."""
    samples: int
    """How many different tokens in different contexts they rest on."""
    drifts: Mapping[str, Drift] = field(default_factory=dict)
    """By the matrix's name."""
