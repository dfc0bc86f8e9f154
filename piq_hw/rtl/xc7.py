"""Adders for AMD parts that use both outputs of a LUT, which synthesis does not infer."""

from collections.abc import Callable, Sequence

from amaranth import Cat, Const, Instance, Module, Shape, Signal, Value

from piq_hw.rtl.parts import extended

_Logic = Callable[..., int]


def signed_pair(
    m: Module, name: str, left: Value, right: Value, negate: Value, subtract: Value, shape: Shape
) -> tuple[Value, Value]:
    """A sum and a carry that it still lacks. Together: `left` +/- `right`, negated or not."""
    pairs = zip(extended(left, shape.width), extended(right, shape.width), strict=True)
    differs, operands = [], []
    for bit, pair in enumerate(pairs):
        # The top bit carries nowhere, so its second output is free for the missing carry.
        upper, lower = _dual_lut(
            m,
            f"{name}_{bit}",
            [*pair, negate, subtract],
            lambda a, b, _, sub: a ^ b ^ sub,
            (lambda a, _, neg, __: a ^ neg)
            if bit + 1 < shape.width
            else (lambda _, __, neg, sub: neg ^ sub),
        )
        differs.append(upper)
        operands.append(lower)
    return _carry_chain(m, name, differs, operands[:-1], negate).as_signed(), operands[-1]


def add_three(
    m: Module, name: str, terms: Sequence[Value], subtract: Value, carry: Value, shape: Shape
) -> Value:
    """`terms[0]` +/- `terms[1]` + `terms[2]` + `carry`, at one LUT a bit.

    Each LUT holds a full adder, and passes its carry to the next LUT and to the carry chain.
    """
    # A slice has one pin for both the chain's carry and its first operand, so skip a place.
    differs: list[Value] = [Const(0, 1)]
    operands = [subtract]
    for bit, three in enumerate(zip(*(extended(t, shape.width) for t in terms), strict=True)):
        operands.append(carry)
        upper, carry = _dual_lut(
            m,
            f"{name}_{bit}",
            [*three, subtract, carry],
            lambda a, b, c, sub, below: a ^ b ^ sub ^ c ^ below,
            lambda a, b, c, sub, _: a + (b ^ sub) + c >> 1,
        )
        differs.append(upper)
    return _carry_chain(m, name, differs, operands, Const(0, 1))[1:].as_signed()


def _dual_lut(
    m: Module, name: str, inputs: Sequence[Value], upper: _Logic, lower: _Logic
) -> tuple[Value, Value]:
    """Two functions of the same five inputs, or fewer."""
    rows = [[row >> n & 1 for n in range(len(inputs))] for row in range(32)]
    contents = [logic(*row) for logic in (lower, upper) for row in rows]
    pins = [*inputs, *[Const(1, 1)] * (6 - len(inputs))]
    outputs = Signal(name=f"{name}_o6"), Signal(name=f"{name}_o5")
    m.submodules[f"{name}_lut"] = Instance(
        "LUT6_2",
        p_INIT=Const(sum(bit << row for row, bit in enumerate(contents)), 64),
        **{f"i_I{n}": pin for n, pin in enumerate(pins)},
        o_O6=outputs[0],
        o_O5=outputs[1],
    )
    return outputs


def _carry_chain(
    m: Module, name: str, differs: Sequence[Value], operands: Sequence[Value], carry: Value
) -> Value:
    """A bit whose two operands differ passes its carry on; any other carries its operand."""
    zero = Const(0, 1)
    sums = []
    for start in range(0, len(differs), 4):
        carries = Signal(4, name=f"{name}_carries_{start}")
        sums.append(Signal(4, name=f"{name}_sums_{start}"))
        m.submodules[f"{name}_chain_{start}"] = Instance(
            "CARRY4",
            i_CYINIT=zero if start else carry,
            i_CI=carry if start else zero,
            i_S=Cat(*differs[start:], Const(0, 4))[:4],
            i_DI=Cat(*operands[start:], Const(0, 4))[:4],
            o_O=sums[-1],
            o_CO=carries,
        )
        carry = carries[3]
    return Cat(sums)[: len(differs)]
