"""Small circuits that the engine's stages share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from amaranth import Cat, Const, Module, Mux, Shape, Signal, Value, signed
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out

_BLOCK_RAM_BITS = 72


def axi_stream(bits: int, *, last: bool = False) -> wiring.Signature:
    """An AXI4-Stream, seen from its source."""
    members = {"tdata": Out(bits), "tvalid": Out(1), "tready": In(1)}
    return wiring.Signature(members | ({"tlast": Out(1)} if last else {}))


def counting(count: int) -> Shape:
    """The shape for 0 to `count` - 1. Verilog has no vector of no bits."""
    return Shape.cast(range(max(2, count)))


def holding(magnitude: int) -> Shape:
    """The signed shape for -`magnitude` to `magnitude`."""
    return signed(magnitude.bit_length() + 1)


def drive(sink: Any, source: Any) -> Any:
    """Assignments for an array of ports."""
    if isinstance(sink, list):
        return [drive(*pair) for pair in zip(sink, source, strict=True)]
    return sink.eq(source)


def register(
    m: Module,
    name: str,
    value: Value,
    shape: Shape | None = None,
    *,
    clear: Value | None = None,
) -> Signal:
    """`value` a cycle later, or zero after `clear`. Data needs no reset."""
    held = Signal(shape or value.shape(), name=name, reset_less=True)
    m.d.sync += held.eq(value)
    if clear is not None:
        with m.If(clear):
            m.d.sync += held.eq(0)
    return held


def delayed(m: Module, name: str, value: Any, cycles: int) -> Any:
    """`value`, `cycles` later. The reset also keeps the line in flip-flops and out of LUTs."""
    if not len(Value.cast(value)):
        return value
    for stage in range(1, cycles + 1):
        later = Signal(value.shape(), name=f"{name}_{stage}")
        m.d.sync += later.eq(value)
        value = later
    return value


def add_or_subtract(left: Value, right: Value, subtract: Value, shape: Shape) -> Value:
    """`left` + `right`, or `left` - `right`, at one LUT a bit.

    It is one subtraction with the borrow as an extra low bit. Synthesis may swap the sides of an
    addition, and would then spend a second LUT a bit on the logic before `right`.
    """
    flipped = extended(right, shape.width) ^ (~subtract).replicate(shape.width)
    difference = Cat(subtract, extended(left, shape.width)) - Cat(Const(1, 1), flipped)
    return difference[1 : shape.width + 1].as_signed()


def add(left: Value, right: Value, shape: Shape) -> Value:
    """`left` + `right`, where `right` may come from logic that then shares the adder's LUTs."""
    return add_or_subtract(left, right, Const(0, 1), shape)


def add_registers(left: Value, right: Value, shape: Shape) -> Value:
    """`left` + `right`, where neither has logic to hide the inverters that `add` needs."""
    total = extended(left, shape.width) + extended(right, shape.width)
    return total[: shape.width].as_signed()


def extended(value: Value, bits: int) -> Value:
    """The low `bits` bits of a signed value."""
    return Cat(value, value[-1].replicate(max(0, bits - len(value))))[:bits]


def pick(choices: Sequence[Value], index: Value) -> Value:
    """`choices[index]`, as a tree of two-way multiplexers."""
    level = list(choices)
    for bit in index:
        level = [
            Mux(bit, level[n + 1], level[n]) if n + 1 < len(level) else level[n]
            for n in range(0, len(level), 2)
        ]
    return level[0]


def equals(value: Value, number: int) -> Value:
    """`value == number`, in a form whose Verilog has no mismatched widths."""
    return Cat(bit if number >> n & 1 else ~bit for n, bit in enumerate(value)).all()


def tabulated(index: Value, entries: Sequence[int]) -> Value:
    """A ROM: `entries[index]`, and zero past their end."""
    bits = max(1, max(entries).bit_length())
    whole = [*entries, *[0] * ((1 << len(index)) - len(entries))]
    return pick([Const(entry, bits) for entry in whole], index)


@dataclass(frozen=True)
class Port:
    addr: Signal
    data: Signal
    en: Signal


def ram_ports(name: str, bits: int, depth: int) -> tuple[Port, Port]:
    write, read = (
        Port(
            Signal(range(depth), name=f"{name}_{side}_address"),
            Signal(bits, name=f"{name}_{side}_data"),
            Signal(name=f"{name}_{side}_enable", init=1),
        )
        for side in ("write", "read")
    )
    return write, read


def block_ram(m: Module, name: str, bits: int, depth: int) -> tuple[Port, Port]:
    """The write and read ports of a RAM. A read of the address being written is undefined."""
    write, read = ram_ports(name, bits, depth)
    for start in range(0, bits, _BLOCK_RAM_BITS):
        part = slice(start, start + _BLOCK_RAM_BITS)
        attributes = {"ram_style": "block", "no_rw_check": 1}
        ram = memory.Memory(shape=len(write.data[part]), depth=depth, init=[], attrs=attributes)
        m.submodules[f"{name}_{start}"] = ram
        into, out = ram.write_port(), ram.read_port()
        m.d.comb += [into.addr.eq(write.addr), into.en.eq(write.en), into.data.eq(write.data[part])]
        m.d.comb += [out.addr.eq(read.addr), out.en.eq(read.en), read.data[part].eq(out.data)]
    return write, read


def lut_ram(m: Module, name: str, shape: Shape | int, depth: int) -> Any:
    """A small RAM, which synthesis may put in block RAM on a part that has no other."""
    ram = memory.Memory(shape=shape, depth=depth, init=[], attrs={"no_rw_check": 1})
    m.submodules[name] = ram
    return ram


def plus(left: Value, right: Value, bits: int) -> Value:
    """The low `bits` bits of an unsigned sum, in a form whose Verilog has no mismatched widths."""
    # A one on top keeps Amaranth from trimming the zeros below it.
    a, b = (Cat(Cat(side, Const(0, bits))[:bits], Const(1, 1)) for side in (left, right))
    return (a + b)[:bits]
