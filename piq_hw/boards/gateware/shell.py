"""The accelerator, the loader and the memories, joined. Only the PLL and the pads are outside."""

from typing import Any

from amaranth import ClockSignal, Instance, Module, ResetSignal, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from piq_hw.boards.gateware.bursts import Bursts
from piq_hw.boards.gateware.flash import FlashController
from piq_hw.boards.gateware.loader import Loader
from piq_hw.boards.gateware.ram import Ram
from piq_hw.boards.gateware.registers import RegisterBridge
from piq_hw.boards.gateware.sdram import SdramController
from piq_hw.boards.plan import Plan
from piq_hw.boards.protocol import Verdict
from piq_hw.boards.self_test import self_test_script
from piq_hw.hardware.accelerator import TOP

_PATIENCE_SECONDS = 2
"""Longer than a job that reads the whole memory, or than the flash takes to erase a sector."""


class Shell(wiring.Component):
    """The accelerator is an instance of its own Verilog module."""

    def __init__(self, plan: Plan, accelerator_ports: dict[str, tuple[str, int]]) -> None:
        self._accelerator_ports = accelerator_ports
        self._plan, board, word_bytes = plan, plan.board, plan.accelerator.port_bytes
        self._memory: Any
        if plan.on_chip:
            self._memory = Ram(plan.weight_bytes, word_bytes, self._style(plan.on_chip))
        elif board.sdram:
            self._memory = SdramController(board.sdram, board.clock_mhz)
        else:
            self._memory = FlashController(word_bytes)
        ports = {"rx": In(1), "tx": Out(1), "passed": Out(1), "failed": Out(1)}
        super().__init__(
            ports | ({} if plan.on_chip else {"memory": Out(self._memory.pins.signature)})
        )

    def _style(self, first_choice: bool) -> str:
        """iCE40's large RAMs go to the weights if those are on the chip, or else to the vectors."""
        return "huge" if first_choice and self._plan.board.family == "ice40" else "block"

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        plan, board, own = self._plan, self._plan.board, self._plan.accelerator
        patience_bits = (_PATIENCE_SECONDS * board.clock_mhz * 1_000_000).bit_length()
        m.submodules.loader = loader = Loader(
            self_test_script(plan), board.frame_bytes, plan.cycles_per_bit, patience_bits
        )
        m.d.comb += [loader.rx.eq(self.rx), self.tx.eq(loader.tx)]
        m.d.sync += self.passed.eq(loader.verdict == Verdict.PASSED)
        m.d.sync += self.failed.eq(loader.verdict == Verdict.FAILED)

        m.submodules.registers = registers = RegisterBridge()
        wiring.connect(m, loader.registers, registers.access)
        m.submodules.weights = weights = self._memory
        m.submodules.vectors = vectors = Ram(
            plan.vector_bytes, own.vector_bytes, self._style(not plan.on_chip)
        )
        weight_bursts = _share(m, "weight_bursts", weights, loader.weights)
        vector_bursts = _share(m, "vector_bursts", vectors, loader.vectors)
        if not plan.on_chip:
            wiring.connect(m, weights.pins, wiring.flipped(self.memory))
        if plan.in_flash:
            wiring.connect(m, loader.flash, weights.access)
            m.d.comb += weights.ended.eq(loader.ended)
        else:
            m.d.sync += loader.flash.done.eq(loader.flash.start)

        partners = {
            "s_axi": [registers],
            "m_axi_weights0": [weight_bursts],
            "m_axi_vectors": [vector_bursts, vectors],
        }
        wires = {"i_aclk": ClockSignal(), "i_aresetn": ~ResetSignal()}
        for name, (direction, bits) in self._accelerator_ports.items():
            wire = wires.setdefault(f"{direction[0]}_{name}", Signal(bits, name=name))
            bus, _, member = name.rpartition("_")
            # Inputs without a partner, the IDs and the responses, stay at zero.
            for partner in partners.get(bus, []):
                if (other := getattr(partner, member, None)) is not None:
                    m.d.comb += wire.eq(other) if direction == "input" else other.eq(wire)
        m.submodules.accelerator = Instance(TOP, **wires)
        return m


def _share(m: Module, name: str, memory: Any, access: Any) -> Bursts:
    bursts = m.submodules[name] = Bursts(len(memory.bus.write_lanes), len(memory.bus.address))
    wiring.connect(m, bursts.bus, memory.bus)
    wiring.connect(m, access, bursts.access)
    return bursts
