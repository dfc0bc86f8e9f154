"""What the command's help must know, without the exploration's imports."""

FORMATS = ("ternary", "piq2", "piq3", "lloyd3", "piq4", "lloyd4", "piq6", "piq8")
"""Each of the others costs as much to run as one of these."""
HEAD_FORMATS = ("piq4", "piq6")
WIDE_HEAD_FORMATS = ("piq6", "piq8")
"""For blocks of 6 bits or more. Beside narrower ones, an 8-bit head gains nothing."""
CACHES = ("float32", "int8", "lloyd4", "lloyd3")
"""The even grids cost as much as Lloyd-Max's levels, and lose a little more."""
FRONT_JOBS = 16
MOST_WORKERS = 4
"""By default. Each holds a float model."""
