"""Sums of signed terms."""

from collections.abc import Sequence

from amaranth import Module, Value

from piq_hw.rtl.parts import extended, register


def plus(left: Value, right: Value) -> Value:
    """`left` + `right`, in a form whose Verilog has no mismatched widths."""
    if len(left) == len(right):
        return left + right
    bits = max(len(left), len(right)) + 1
    return (extended(left, bits) + extended(right, bits))[:bits].as_signed()


def adder_tree(m: Module, name: str, terms: Sequence[Value]) -> tuple[Value, int]:
    """The sum, and the cycles that it takes: one for each level."""
    level = 0
    while len(terms) > 1:
        sums = [plus(terms[n], terms[n + 1]) for n in range(0, len(terms) - 1, 2)]
        sums += terms[2 * len(sums) :]
        terms = [register(m, f"{name}_{level}_{n}", each) for n, each in enumerate(sums)]
        level += 1
    return terms[0], level
