"""The adder tree that joins one slice's table entries."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from amaranth import Cat, Module, Value

from piq_hw.hardware.design import Design
from piq_hw.rtl import xc7
from piq_hw.rtl.parts import add_or_subtract, delayed, holding, register
from piq_hw.rtl.shapes import ACTIVATION


@dataclass(frozen=True)
class _Node:
    value: Value
    """It has the sign of its first table."""
    first: int
    columns: int
    cycle: int


def signed_sum(
    m: Module, platform: Any, design: Design, entries: Sequence[Value], signs: Value
) -> Value:
    """The entries under their signs, but for table 0's, `design.tree_levels` cycles later."""
    tree = _Tree(m, signs)
    nodes = [
        _Node(entry, table, len(range(table, design.tile, design.tables)), 0)
        for table, entry in enumerate(entries)
    ]
    count, join = (4, tree.join_four) if platform == "xc7" else (2, tree.join_two)
    while len(nodes) >= count:
        whole = len(nodes) // count * count
        nodes = [join(*nodes[n : n + count]) for n in range(0, whole, count)] + nodes[whole:]
    while len(nodes) > 1:
        nodes[-2:] = [tree.join_two(*nodes[-2:])]
    return tree.value_in(nodes[0], design.tree_levels)


class _Tree:
    def __init__(self, m: Module, signs: Value) -> None:
        self._m, self._signs = m, signs

    def join_two(self, a: _Node, b: _Node) -> _Node:
        cycle, columns = max(a.cycle, b.cycle), a.columns + b.columns
        total = add_or_subtract(
            self.value_in(a, cycle),
            self.value_in(b, cycle),
            self._signs_differ(a, b, cycle),
            holding(columns * ACTIVATION),
        )
        held = register(self._m, f"node_{a.first}_{b.first}", total)
        return _Node(held, a.first, columns, cycle + 1)

    def join_four(self, a: _Node, b: _Node, c: _Node, d: _Node) -> _Node:
        """Two adders for three. The larger has a pin for one sign, so the smaller takes two."""
        m, name = self._m, f"pair_{c.first}"
        early, columns = max(c.cycle, d.cycle), c.columns + d.columns
        pair, carry = xc7.signed_pair(
            m,
            name,
            self.value_in(c, early),
            self.value_in(d, early),
            self._signs_differ(a, c, early),
            self._signs_differ(c, d, early),
            holding(columns * ACTIVATION),
        )
        cycle, columns = max(a.cycle, b.cycle, early + 1), a.columns + b.columns + columns
        pair = delayed(m, name, pair, cycle - early)
        carry = delayed(m, f"{name}_carry", carry, cycle - early)
        name = f"node_{a.first}_{b.first}"
        total = xc7.add_three(
            m,
            name,
            [self.value_in(a, cycle), self.value_in(b, cycle), pair],
            self._signs_differ(a, b, cycle),
            carry,
            holding(columns * ACTIVATION),
        )
        return _Node(register(m, name, total), a.first, columns, cycle + 1)

    def value_in(self, node: _Node, cycle: int) -> Value:
        assert cycle >= node.cycle
        name = f"waiting_{node.first}_{node.cycle}"
        return Value.cast(delayed(self._m, name, node.value, cycle - node.cycle))

    def _signs_differ(self, a: _Node, b: _Node, cycle: int) -> Value:
        """The host gave table t's sign against table t AND (t - 1)'s, which is mostly a's."""
        between = sorted(_ancestry(a.first) ^ _ancestry(b.first))
        differ = Cat(self._signs[table] for table in between).xor()
        return Value.cast(delayed(self._m, f"subtract_{b.first}", differ, cycle))


def _ancestry(table: int) -> set[int]:
    return {table, *_ancestry(table & table - 1)} if table else set()
