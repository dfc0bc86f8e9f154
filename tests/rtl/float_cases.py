"""Operands that reach float32's corners, and what NumPy makes of them."""

import numpy as np

from piq_hw.hardware.coprocessor import FloatOperation as Op

SIGN = np.uint32(1 << 31)
EDGES = [0, 1, 0x007FFFFF, 0x00800000, 0x3F800000, 0x7F7FFFFF, 0x7F800000, 0x7FC00000]


def operands(random, count):
    """Near exponents cancel, far ones underflow, and short fractions make ties."""
    a_exponent = random.choice([0, 1, 2, 24, 100, 126, 127, 128, 150, 157, 253, 254], count)
    near = a_exponent + random.choice([0, 0, 1, -1, 2, -3, 23, -24, 25, -26, 27, -40], count)
    tiny = 127 - a_exponent + random.integers(-26, 3, count)
    b_exponent = np.choose(random.integers(0, 4, count), [near, near, tiny, 254 - tiny])
    pair = []
    for exponent in (a_exponent, b_exponent.clip(0, 254)):
        fraction = random.integers(0, 1 << 23, count)
        places = random.integers(0, 24, count)
        shapes = [fraction, fraction >> places, fraction >> places << places, ~(fraction >> places)]
        fraction = np.choose(random.integers(0, 4, count), shapes) & 0x7FFFFF
        pair.append(random.integers(0, 2, count) << 31 | exponent << 23 | fraction)
    return np.array(pair, np.uint32)


def edge_pairs():
    edges = np.array([*EDGES, *(edge | 1 << 31 for edge in EDGES)], np.uint32)
    return np.array([np.repeat(edges, len(edges)), np.tile(edges, len(edges))])


def defined(operation, pair):
    if operation != Op.TRUNCATE:
        return pair
    x = pair[0].view(np.float32)
    return pair[:, (x >= -(2.0**31)) & (x < 2.0**32)]


def expected(operation, a, b):
    x, y = a.view(np.float32), b.view(np.float32)
    with np.errstate(all="ignore"):
        result = {
            Op.ADD: lambda: x + y,
            Op.SUBTRACT: lambda: x - y,
            Op.MULTIPLY: lambda: x * y,
            Op.DIVIDE: lambda: x / y,
            Op.SQUARE_ROOT: lambda: np.sqrt(x),
            Op.FROM_SIGNED: lambda: a.view(np.int32).astype(np.float32),
            Op.FROM_UNSIGNED: lambda: a.astype(np.float32),
            Op.TRUNCATE: lambda: x.astype(np.int64),
            Op.COPY_SIGN: lambda: a & ~SIGN | b & SIGN,
            Op.COPY_OTHER_SIGN: lambda: a & ~SIGN | ~b & SIGN,
            Op.MULTIPLY_SIGNS: lambda: a ^ b & SIGN,
            Op.EQUAL: lambda: x == y,
            Op.LESS: lambda: x < y,
            Op.LESS_OR_EQUAL: lambda: x <= y,
        }[operation]()
    if result.dtype == np.float32:
        return np.where(np.isnan(result), 0x7FC00000, result.view(np.uint32))
    return result.astype(np.uint32)
