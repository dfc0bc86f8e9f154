"""One netlist that holds many mutants, and the Verilog that goes around it."""

import re
from dataclasses import dataclass
from pathlib import Path

from piq_hw.toolchain.harness import module_ports
from piq_hw.toolchain.programs import run_yosys

NETLIST, TRACE = "mutated.v", "trace.txt"
SELECT_BITS = 12
_RAMS = "t:$mem_v2 c:*$procmux$* %u"
"""With the multiplexers that Yosys makes of their enables, the only conditions in the Verilog."""
_CLOCKS = ("clk", "aclk")


@dataclass(frozen=True)
class Mutants:
    """The module `mutated`, whose input `mutant` switches one on. Number 0 is the original."""

    folder: Path
    top: str
    ports: dict[str, tuple[str, int]]
    changes: list[str]
    """Those of numbers 1 and up."""

    def recorder(self, *, recording: bool) -> str:
        """A stand-in for `top` in a bench, which sets `mutant` and `trial` inside it."""
        declared = ", ".join(f"{way} [{n - 1}:0] {name}" for name, (way, n) in self.ports.items())
        clock = next(name for name in self.ports if name in _CLOCKS)
        trace = f"""
  integer trace;
  initial trace = $fopen("{TRACE}");
  always @(posedge {clock}) $fdisplay(trace, "%0d %b", trial, {{{", ".join(self._inputs)}}});"""
        return f"""module {self.top}({declared});
  reg [{SELECT_BITS - 1}:0] mutant = 0;
  integer trial = 0;
  {self._instance}{trace * recording}
endmodule
"""

    def observer(self) -> str:
        """`observed` joins the ports in two vectors, and hides each payload until it is valid."""
        outputs = {name: bits for name, (way, bits) in self.ports.items() if way == "output"}
        seen = []
        for name, bits in outputs.items():
            channel = re.fullmatch(r"(.*_(?:t|ar|aw|w|r|b))(?!valid|ready)\w+", name)
            valid = f"{channel[1]}valid" if channel else None
            seen.append(f"{valid} ? {name} : {bits}'b0" if valid in outputs else name)
        wires = (
            f"wire [{n - 1}:0] {name};" for name, (_, n) in self.ports.items() if name != "clk"
        )
        return f"""module observed(input clk, input [{SELECT_BITS - 1}:0] mutant,
    input [{self.input_bits - 1}:0] inputs, output [{sum(outputs.values()) - 1}:0] outputs);
  {" ".join(wires)}
  {"assign aclk = clk;" * ("aclk" in self.ports)}
  assign {{{", ".join(self._inputs)}}} = inputs;
  assign outputs = {{{", ".join(seen)}}};
  {self._instance}
endmodule
"""

    @property
    def input_bits(self) -> int:
        return sum(self.ports[name][1] for name in self._inputs)

    @property
    def _inputs(self) -> list[str]:
        return [n for n, (way, _) in self.ports.items() if way == "input" and n not in _CLOCKS]

    @property
    def _instance(self) -> str:
        connections = ", ".join(f".{name}({name})" for name in ("mutant", *self.ports))
        return f"mutated inner({connections});"


def mutate(verilog: str, top: str, count: int, seed: int, spared: str, folder: Path) -> Mutants:
    """Each inverts one bit at one cell, or ties it to 0 or 1, or mixes a neighbouring bit in.

    RAMs, clocks and the cells of the Yosys selection `spared` are left alone.
    """
    (folder / "original.v").write_text(verilog, encoding="utf-8")
    run_yosys(
        f"read_verilog original.v; prep -top {top} -flatten; rename {top} mutated; "
        "delete t:$scopeinfo; write_rtlil flat.il; "
        f"mutate -list {2 * count + 8} -seed {seed + 1} -o list.ys {_RAMS} {spared} %u %n",
        folder,
    )
    listed = (folder / "list.ys").read_text(encoding="utf-8").splitlines()
    commands = [line for line in listed if "-port CLK" not in line][:count]
    applied = (f"{line} -ctrl mutant {SELECT_BITS} {n}\n" for n, line in enumerate(commands, 1))
    (folder / "mutate.ys").write_text("".join(applied), encoding="utf-8")
    run_yosys(f"read_rtlil flat.il; script mutate.ys; write_verilog -noattr {NETLIST}", folder)
    return Mutants(folder, top, module_ports(verilog, top), list(map(_describe, commands)))


def _describe(command: str) -> str:
    options = dict(re.findall(r" -(\w+) (\S+)", command))
    kind = re.search(r"\$([a-z_]+)[^$]*(\$\d+)?$", options["cell"])
    place = f"{kind[1] if kind else 'cell'}.{options['port']}[{options['portbit']}]"
    wire = f", on {options['wire']}[{options['wirebit']}]" if "wire" in options else ""
    return f"{options['mode']} at {place}{wire}"
