"""IEEE 754 float32 arithmetic on vectors, in integers.

MicroPython's floats are doubles on a desktop, and each takes a heap block. Viper has none. So a
vector is the memoryview of an `array("f")`, and kernels work on its bits. A Python float is
used only for one operation on stored values, whose result is stored at once: that rounds alike in
single and double precision.

Every kernel of this package keeps to these rules, as viper's words have 32 or 64 bits:
a word that is loaded is a `uint`, or has its top bit clear; no literal reaches 2^30; and a kernel
uses only its arguments and the `const` names of its file. Viper keeps only a function's first
three names in registers (two in a .mpy), so small arguments may arrive in the names that its loop
uses most.
"""

import struct
from array import array

import micropython
from micropython import const

MULTIPLY = const(1)
DIVIDE = const(2)
ADD = const(4)
SUBTRACT = const(8)

_ONE = const(1 << 23)
_FRACTION = const(_ONE - 1)


def zeros(count: int) -> memoryview:
    return memoryview(array("f", bytearray(4 * count)))


def constant(bits: int, negated: bool = False) -> memoryview:
    return memoryview(array("f", struct.pack("<I", bits ^ negated << 31)))


def walk(out: tuple, a: tuple, b: tuple, c: tuple) -> array:
    """For each operand, the floats from one column to the next, and from one row to the next."""
    return array("I", [4 * floats for floats in out + a + b + c])


ALONG, FIXED = (1, 0), (0, 0)
EACH = walk(ALONG, ALONG, ALONG, ALONG)
ONE_FACTOR = walk(ALONG, ALONG, FIXED, ALONG)
ONE_TERM = walk(ALONG, ALONG, ALONG, FIXED)
ONE_OF_BOTH = walk(ALONG, ALONG, FIXED, FIXED)


def add(out, a, c, count: int, steps: array = EACH) -> None:
    compute(ADD, 1, count, out, a, c, c, steps)


def subtract(out, a, c, count: int, steps: array = EACH) -> None:
    compute(SUBTRACT, 1, count, out, a, c, c, steps)


def multiply(out, a, b, count: int, steps: array = EACH) -> None:
    compute(MULTIPLY, 1, count, out, a, b, b, steps)


def divide(out, a, b, count: int, steps: array = EACH) -> None:
    compute(DIVIDE, 1, count, out, a, b, b, steps)


def multiply_add(out, a, b, c, count: int, steps: array = EACH) -> None:
    """Without `c`, the product alone."""
    if c is None:
        compute(MULTIPLY, 1, count, out, a, b, b, steps)
    else:
        compute(MULTIPLY | ADD, 1, count, out, a, b, c, steps)


@micropython.viper
def compute(x: uint, y: uint, m: uint, out: ptr32, a: ptr32, b: ptr32, c: ptr32, steps: ptr32):
    """compute(operations, rows, columns, ...): out = a, times or over b, plus or minus c.

    Each stage rounds. They share a function because a call costs more than a stage.
    """
    scales = x & (MULTIPLY | DIVIDE)
    divides = x & DIVIDE
    adds = x & (ADD | SUBTRACT)
    negation = uint(x & SUBTRACT != uint(0)) << 31
    rows = int(y)
    columns = int(m)
    magnitude = (uint(1) << 31) - 1
    infinity = uint(255) << 23
    out_step = steps[0]
    a_step = steps[2]
    b_step = steps[4]
    c_step = steps[6]
    for row in range(rows):
        to = ptr32(steps[1] * row + int(out))
        from_a = ptr32(steps[3] * row + int(a))
        from_b = ptr32(steps[5] * row + int(b))
        from_c = ptr32(steps[7] * row + int(c))
        left = columns
        while left:
            x = uint(from_a[0])
            from_a = ptr32(int(from_a) + a_step)
            if scales:
                y = uint(from_b[0])
                from_b = ptr32(int(from_b) + b_step)
                sign = (x ^ y) >> 31 << 31
                e = int(x >> 23 & 255)
                m = y >> 23 & 255
                if m + 1 & 254 and e + 1 & 254:
                    x = x & _FRACTION | _ONE
                    y = y & _FRACTION | _ONE
                else:
                    x &= magnitude
                    y &= magnitude
                    if divides and (y == uint(0) or y == infinity):
                        y ^= infinity  # its reciprocal
                    if x > infinity or y > infinity:
                        sign = magnitude
                        x = uint(0)
                    elif x == infinity or y == infinity:
                        sign |= infinity if x and y else magnitude
                        x = uint(0)
                    elif x and y:
                        e += int(e == 0)
                        while x < uint(_ONE):
                            x <<= 1
                            e -= 1
                        m += uint(m == uint(0))
                        while y < uint(_ONE):
                            y <<= 1
                            m -= 1
                        x = x & _FRACTION | _ONE
                        y = y & _FRACTION | _ONE
                    else:
                        x = uint(0)
                # From here `e` is one less than the exponent field, and `m` has 31 bits, of
                # which the last tells whether any more were dropped.
                if x:
                    if divides:
                        e = 126 - int(m) + e
                        if x < y:
                            x <<= 1
                            e -= 1
                        x -= y
                        m = uint(1)
                        while m < uint(1 << 28):
                            x <<= 7
                            digit = int(x) // int(y)
                            x -= y * digit
                            m = m << 7 | digit
                        m = m << 2 | uint(x != uint(0))
                    else:
                        e = int(m) - 128 + e
                        m = (y & 255) * x >> 8
                        m = (y >> 8 & 255) * x + m >> 8
                        m = (y >> 16) * x + m
                        if x * y & 0xFFFF:
                            m |= 1
                        if m >> 31:
                            m = m >> 1 | m & 1
                            e += 1
                    if uint(e) > uint(253):
                        if e > 0:
                            e = 255
                            m = uint(0)
                        else:
                            e = -e if e > -31 else 31
                            m = m >> e | uint(m >> e << e != m)
                            e = 0
                    m = (m >> 7 & 1) + m + 63 >> 7
                    x = uint(e << 23) + m
                x |= sign

            if adds:
                y = uint(from_c[0]) ^ negation
                from_c = ptr32(int(from_c) + c_step)
                m = x & magnitude
                if y & magnitude > m:
                    m = x
                    x = y
                    y = m
                e = int(x >> 23 & 255)
                if e == 255:
                    if x ^ y == magnitude + 1:
                        x = magnitude
                else:
                    sign = x >> 31 << 31
                    opposed = (x ^ y) >> 31
                    m = y >> 23 & 255
                    if m:
                        x = (x & _FRACTION | _ONE) << 7
                        y = (y & _FRACTION | _ONE) << 7
                    else:
                        x = (x & _FRACTION | (_ONE if e else 0)) << 7
                        y = (y & _FRACTION) << 7
                        e += int(e == 0)
                        m = uint(1)
                    m = uint(e) - m
                    if m < uint(8):
                        y >>= m
                    elif m < uint(26):
                        y = uint(y >> m << m != y) | y >> m
                    else:
                        y = uint(0)
                    if opposed:
                        x -= y
                        if x:
                            while x >> 30 == uint(0) and e > 1:
                                x <<= 1
                                e -= 1
                        else:
                            sign = uint(0)
                            e = 1
                    else:
                        x += y
                        if x >> 31:
                            x = x >> 1 | x & 1
                            e += 1
                            if e == 255:
                                x = uint(1) << 30
                    x = (x >> 7 & 1) + x + 63 >> 7
                    x = uint(e - 1 << 23) + x | sign

            to[0] = x
            to = ptr32(int(to) + out_step)
            left -= 1


@micropython.viper
def largest(values: ptr32, i: int, signs: int) -> int:
    """largest(values, count, signs): where the first largest is; by magnitude without `signs`.

    A NaN's magnitude exceeds infinity's.
    """
    magnitude = int((uint(1) << 31) - 1)
    best = -magnitude
    place = 0
    while i:
        i -= 1
        value = values[i] & magnitude
        if signs and values[i] >> 31:
            value = -value
        if value >= best:
            best = value
            place = i
    return place
