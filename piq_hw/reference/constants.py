"""The numbers of the arithmetic around the product, as plain data for every back end.

A float here stands for the float32 nearest to it. Coefficients run from the lowest power up.
"""

SUM_LANES = 8
"""Interleaved partial sums in a norm and in softmax."""

HADAMARD_POINTS = 64
HADAMARD_NORMS = (1.0, 0.70710677, 0.5, 0.35355338, 0.25, 0.17677669, 0.125)
"""1 / sqrt(points), by the number of stages."""

CENTRED_POSITIONS = 16
"""In a coded cache, the keys of this many positions share a centre."""

EXP_LIMIT = 64.0
"""Beyond it exp is 0 or infinite, which keeps slow subnormals out of attention."""
LOG2_E = 1.442695
ROUNDING_SHIFT = 12582912.0
"""1.5 x 2^23: adding it leaves the nearest integer in the low bits."""
LN2_HIGH = 0.6933594
"""355/512, so that its product with a small integer is exact."""
LN2_LOW = -0.00021219444
EXP_COEFFICIENTS = (1.0, 1.0, 0.49999228, 0.16667117, 0.04189065, 0.008312467)
"""Least largest relative error within ln(2)/2 of zero."""

GELU_COEFFICIENTS = (1.5957692, 0.071354814)
"""In x^2: sqrt(8/pi) x (1, 0.044715)."""

PHASE_BITS = 32
"""An angle is an unsigned integer, and a whole turn wraps it around."""
RADIANS_PER_PHASE = 1.4629181e-09
SINE_COEFFICIENTS = (1.0, -0.16666651, 0.008331979, -0.00019495636)
"""Of sin(r) / r in r^2, for the least largest error within pi/4 of zero."""
COSINE_COEFFICIENTS = (1.0, -0.49999896, 0.041656293, -0.0013597824)
"""Of cos(r) in r^2, likewise."""

RANDOM_INCREMENT = 0x9E3779B9
RANDOM_MULTIPLIERS = (0x85EBCA6B, 0xC2B2AE35)
RANDOM_SHIFTS = (16, 13, 16)
"""A counter, scrambled as MurmurHash3 finishes a hash."""
RANDOM_BITS = 24
SAMPLING_BITS = 30
"""The likeliest token's weight is 2^30."""
