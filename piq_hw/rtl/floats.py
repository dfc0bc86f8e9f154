"""IEEE 754 float32 arithmetic, with subnormals, as one pipeline."""

from dataclasses import dataclass
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from piq_hw.hardware.coprocessor import FloatOperation as Op
from piq_hw.rtl.parts import register

INFINITY = 0x7F800000
NAN = 0x7FC00000

_QUOTIENT_BITS = 26
"""At least 24, and the one that decides the rounding."""
_BITS_A_STAGE = 2
LATENCY = 3
DIVIDING_LATENCY = LATENCY + 1 + _QUOTIENT_BITS // _BITS_A_STAGE

_TOP = 48
_Unrounded = data.StructLayout(
    {
        # The number is magnitude x 2^(exponent - 127 - 47), or else `word` as it is.
        "sign": 1,
        "exponent": signed(11),
        "magnitude": _TOP,
        "is_word": 1,
        "word": 32,
    }
)

FLOAT_PORT = wiring.Signature(
    {
        "valid": Out(1),
        "operation": Out(4),
        "a": Out(32),
        "b": Out(32),
        "done": In(1),
        "result": In(32),
    }
)


class FloatUnit(wiring.Component):
    """Takes an operation in each cycle that has `valid`.

    `done` is high `LATENCY` cycles later, or `DIVIDING_LATENCY` for a division or a square root,
    and `result` stays until the next. No quick operation may start behind a slow one that has not
    ended, as the two share the rounding.
    """

    def __init__(self) -> None:
        super().__init__({"port": In(FLOAT_PORT)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        port = self.port
        a, b = _Fields(port.a), _Fields(port.b)
        divides = port.operation.matches(Op.DIVIDE, Op.SQUARE_ROOT)
        quick_valid, quick = Signal(), _quick(m, port.operation, a, b)
        m.d.sync += quick_valid.eq(port.valid & ~divides)
        slow_valid, slow = _divided(m, port.valid & divides, port.operation, a, b)

        chosen = Signal(_Unrounded)
        m.d.comb += chosen.eq(Mux(slow_valid, slow, quick))
        rounding, rounded = Signal(), _rounded(m, chosen)
        m.d.sync += [rounding.eq(quick_valid | slow_valid), port.done.eq(rounding)]
        with m.If(rounding):
            m.d.sync += port.result.eq(rounded)
        return m


@dataclass
class _Fields:
    bits: Value

    def __post_init__(self) -> None:
        self.sign, self.size = self.bits[31], self.bits[:31]
        fraction, field = self.bits[:23], self.bits[23:31]
        self.significand = Cat(fraction, field.any())
        self.exponent = field | ~field.any()
        self.zero = ~self.size.any()
        self.finite = ~field.all()
        self.nan = field.all() & fraction.any()


def _wire(m: Module, name: str, value: Value) -> Signal:
    """Amaranth's simulator would work an expression out again at each use."""
    signal = Signal(value.shape(), name=name)
    m.d.comb += signal.eq(value)
    return signal


def _leading_zeros(m: Module, value: Value) -> Value:
    """Of a value that is not zero."""
    padded = Cat(Const(0, -len(value) % (1 << (len(value) - 1).bit_length())), value)
    level = [(bit, Cat()) for bit in padded]
    while len(level) > 1:
        level = [
            (
                _wire(m, "any_one", low_any | high_any),
                _wire(m, "zeros", Cat(Mux(high_any, high, low), ~high_any)),
            )
            for (low_any, low), (high_any, high) in zip(level[::2], level[1::2], strict=True)
        ]
    return level[0][1]


def _special(number: Any, nan: Value, infinite: Value) -> list[Any]:
    return [
        number.is_word.eq(nan | infinite),
        number.word.eq(Mux(nan, NAN, Cat(Const(INFINITY, 31), number.sign))),
    ]


def _quick(m: Module, operation: Value, a: _Fields, b: _Fields) -> Any:
    """A cycle later, the unrounded result of all but a division or a square root."""
    early = Signal(_Unrounded)
    m.d.comb += early.word.eq(_exact_word(m, operation, a, b))

    b_sign = b.sign ^ (operation == Op.SUBTRACT)
    a_smaller = _wire(m, "a_smaller", a.size < b.size)
    opposed = _wire(m, "opposed", a.sign ^ b_sign)
    larger, aligned = _aligned(m, a, b)
    with m.Switch(operation):
        with m.Case(Op.ADD, Op.SUBTRACT):
            cancels = opposed & (a.size == b.size)
            nan = a.nan | b.nan | (cancels & ~a.finite)
            m.d.comb += [
                early.sign.eq(Mux(a_smaller, b_sign, a.sign) & ~cancels),
                early.exponent.eq(Mux(a_smaller, b.exponent, a.exponent) + 1),
                *_special(early, nan, ~(a.finite & b.finite)),
            ]
        with m.Case(Op.MULTIPLY):
            nan = a.nan | b.nan | (a.zero & ~b.finite) | (b.zero & ~a.finite)
            m.d.comb += [
                early.sign.eq(a.sign ^ b.sign),
                early.exponent.eq(a.exponent + b.exponent - 126),
                early.magnitude.eq(a.significand * b.significand),
                *_special(early, nan, ~(a.finite & b.finite)),
            ]
        with m.Case(Op.FROM_SIGNED, Op.FROM_UNSIGNED):
            m.d.comb += [
                early.sign.eq(a.sign & (operation == Op.FROM_SIGNED)),
                early.exponent.eq(127 + 31),
                early.magnitude[-32:].eq(Mux(early.sign, -a.bits, a.bits)),
            ]
        with m.Default():
            m.d.comb += early.is_word.eq(1)

    late = Signal(_Unrounded)
    m.d.comb += late.eq(register(m, "early", early.as_value()))
    larger, aligned = register(m, "larger", larger), register(m, "aligned", aligned)
    total = Mux(register(m, "subtracts", opposed), larger - aligned, larger + aligned)
    with m.If(register(m, "adds", operation.matches(Op.ADD, Op.SUBTRACT))):
        m.d.comb += late.magnitude.eq(Cat(Const(0, _TOP - 28), total[:28]))
    return late


def _aligned(m: Module, a: _Fields, b: _Fields) -> tuple[Value, Value]:
    """The larger significand and the other on its scale, with three more bits; the last sticks."""
    a_lower = _wire(m, "a_lower", a.exponent < b.exponent)
    gap = _wire(m, "gap", Mux(a_lower, b.exponent - a.exponent, a.exponent - b.exponent)[:8])
    lower = Cat(Const(0, 34), Mux(a_lower, a.significand, b.significand))
    shifted = _wire(m, "shifted", lower >> (gap[:5] | gap[5:].any().replicate(5)))
    # Only at one exponent can the significand that was not shifted be the smaller.
    swapped = _wire(m, "swapped", (a.exponent == b.exponent) & (a.significand < b.significand))
    larger = Cat(Const(0, 3), Mux(a_lower | swapped, b.significand, a.significand))
    smaller = Cat(shifted[:32].any(), shifted[32:])
    return larger, Mux(swapped, Cat(Const(0, 3), a.significand), smaller)


def _exact_word(m: Module, operation: Value, a: _Fields, b: _Fields) -> Value:
    """The results that need no rounding."""
    ordered = ~(a.nan | b.nan)
    equal = _wire(m, "equal", (a.bits == b.bits) | (a.zero & b.zero))
    less = ~equal & Mux(a.sign == b.sign, (a.size < b.size) ^ a.sign, a.sign)
    whole = Cat(Const(0, 8), a.significand) >> (127 + 31 - a.exponent)[:5]
    whole = _wire(m, "whole", Mux(a.exponent < 127, 0, whole))
    results = {
        Op.TRUNCATE: Mux(a.sign, -whole, whole),
        Op.COPY_SIGN: Cat(a.size, b.sign),
        Op.COPY_OTHER_SIGN: Cat(a.size, ~b.sign),
        Op.MULTIPLY_SIGNS: Cat(a.size, a.sign ^ b.sign),
        Op.EQUAL: ordered & equal,
        Op.LESS: ordered & less,
        Op.LESS_OR_EQUAL: ordered & (less | equal),
    }
    word = Signal(32)
    with m.Switch(operation):
        for case, result in results.items():
            with m.Case(case):
                m.d.comb += word.eq(result)
    return word


def _normalized(m: Module, x: _Fields) -> tuple[Value, Value]:
    """A cycle later: the significand with its top bit set, unless it is zero, and the exponent."""
    zeros = _leading_zeros(m, x.significand)
    significand = register(m, "normalized", (x.significand << zeros)[:24])
    return significand, register(m, "normalized_exponent", x.exponent - zeros, signed(10))


_Division = data.StructLayout(
    {
        "root": 1,
        "rest": _QUOTIENT_BITS + 2,
        "divisor": _QUOTIENT_BITS + 1,
        "quotient": _QUOTIENT_BITS,
        "sign": 1,
        "exponent": signed(11),
        "nan": 1,
        "infinite": 1,
    }
)


def _divided(m: Module, valid: Value, operation: Value, a: _Fields, b: _Fields) -> tuple[Any, Any]:
    """Long division. A square root is the same, by twice the root so far plus the next bit."""
    roots = operation == Op.SQUARE_ROOT
    nan = a.nan | Mux(roots, a.sign & ~a.zero, b.nan | (a.zero & b.zero) | ~(a.finite | b.finite))
    root = register(m, "root", roots)
    vanishes = register(m, "vanishes", ~roots & ~b.finite)
    (dividend, a_exponent), (divisor, b_exponent) = _normalized(m, a), _normalized(m, b)
    state = Signal(_Division)
    m.d.comb += [
        state.root.eq(root),
        state.rest.eq(Mux(vanishes, 0, Mux(root & ~a_exponent[0], dividend << 3, dividend << 2))),
        state.divisor.eq(Mux(root, 0, divisor << 2)),
        state.sign.eq(register(m, "quotient_sign", a.sign ^ (b.sign & ~roots))),
        state.exponent.eq(Mux(root, (a_exponent + 127) >> 1, a_exponent - b_exponent + 127)),
        state.nan.eq(register(m, "quotient_nan", nan)),
        state.infinite.eq(register(m, "quotient_infinite", ~a.finite | (b.zero & ~roots))),
    ]
    running = Signal(DIVIDING_LATENCY - LATENCY + 1)
    m.d.sync += running.eq(Cat(valid, running))
    for number, place in enumerate(reversed(range(_QUOTIENT_BITS))):
        if number % _BITS_A_STAGE == 0:
            state = _held(m, state, running[number // _BITS_A_STAGE])
        before, state = state, Signal(_Division, name=f"bit_{place}")
        difference = _wire(m, "difference", before.rest - (before.divisor | before.root << place))
        fits = ~difference[-1]
        m.d.comb += [
            state.eq(before),
            state.rest.eq(Mux(fits, difference, before.rest) << 1),
            state.divisor[place + 1].eq(before.divisor[place + 1] | (before.root & fits)),
            state.quotient[place].eq(fits),
        ]
    state = _held(m, state, running[-2])
    result = Signal(_Unrounded, name="quotient")
    m.d.comb += [
        result.sign.eq(state.sign),
        result.exponent.eq(state.exponent),
        result.magnitude.eq(Cat(state.rest.any(), Const(0, _TOP - 27), state.quotient)),
        *_special(result, state.nan, state.infinite),
    ]
    return running[-1], result


def _held(m: Module, state: Any, enable: Value) -> Any:
    later = Signal(_Division, name="dividing", reset_less=True)
    with m.If(enable):
        m.d.sync += later.eq(state)
    return later


def _rounded(m: Module, number: Any) -> Value:
    """A cycle later, the float32.

    One shift to the left serves both to normalize and to make a subnormal, since the magnitude
    starts so far to the right that it would round to zero.
    """
    headroom = 26
    zeros = _wire(m, "leading_zeros", _leading_zeros(m, number.magnitude))
    room = _wire(m, "room", number.exponent - 1)
    normal = room >= zeros
    to_subnormal = _wire(m, "to_subnormal", room + headroom)
    shift = Mux(normal, zeros + headroom, Mux(to_subnormal < 0, 0, to_subnormal))
    shift = register(m, "shift", shift[:7])
    # One less than the exponent's field, to which the significand's top bit adds.
    field = register(m, "field", Mux(normal & number.magnitude.any(), room - zeros, 0)[:10])
    held = _Unrounded(register(m, "unrounded", number.as_value()))

    placed = _wire(m, "placed", (held.magnitude << shift)[: _TOP + headroom])
    significand, half, sticky = placed[-24:], placed[-25], placed[:-25].any()
    truncated = Cat(significand[:23], (field + significand[23])[:8])
    size = Mux(field >= 254, INFINITY, truncated + (half & (sticky | significand[0])))
    return Mux(held.is_word, held.word, Cat(size[:31], held.sign))
