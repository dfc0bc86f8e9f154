"""Proving that a mutant behaves as its original does."""

from collections.abc import Iterator

from piq_hw.toolchain.mutants import NETLIST, SELECT_BITS, Mutants
from piq_hw.toolchain.programs import run_yosys
from piq_hw.toolchain.prover import TO_GATES, run_abc

# RAMs and multipliers become ports: if both designs give them the same, they get the same back.
_RAM_PORTS = r"""
module \$mem_v2 (RD_CLK, RD_EN, RD_ARST, RD_SRST, RD_ADDR, RD_DATA,
    WR_CLK, WR_EN, WR_ADDR, WR_DATA);
  parameter MEMID = 0, SIZE = 1, OFFSET = 0, ABITS = 1, WIDTH = 1, INIT = 0, RD_PORTS = 1;
  parameter RD_CLK_ENABLE = 0, RD_CLK_POLARITY = 0, RD_TRANSPARENCY_MASK = 0, RD_CE_OVER_SRST = 0;
  parameter RD_COLLISION_X_MASK = 0, RD_WIDE_CONTINUATION = 0, RD_ARST_VALUE = 0, RD_SRST_VALUE = 0;
  parameter RD_INIT_VALUE = 0, WR_PORTS = 1, WR_CLK_ENABLE = 0, WR_CLK_POLARITY = 0;
  parameter WR_PRIORITY_MASK = 0, WR_WIDE_CONTINUATION = 0;
  input [RD_PORTS-1:0] RD_CLK, RD_EN, RD_ARST, RD_SRST;
  input [RD_PORTS*ABITS-1:0] RD_ADDR;
  output [RD_PORTS*WIDTH-1:0] RD_DATA;
  input [WR_PORTS-1:0] WR_CLK;
  input [WR_PORTS*ABITS-1:0] WR_ADDR;
  input [WR_PORTS*WIDTH-1:0] WR_EN, WR_DATA;
  (* keep, ram_input *) wire [RD_PORTS*WIDTH-1:0] found;
  (* keep, ram_output *) wire [(RD_PORTS+WR_PORTS)*ABITS+2*WR_PORTS*WIDTH-1:0] asked =
    {RD_ADDR, WR_EN, WR_DATA & WR_EN, WR_EN ? WR_ADDR : {WR_PORTS*ABITS{1'b0}}};
  assign RD_DATA = found;
endmodule
"""


def proved_equivalent(mutants: Mutants, numbers: list[int]) -> Iterator[int]:
    """Those of `numbers` whose valid outputs and next state are the original's, in any state."""
    folder = mutants.folder
    (folder / "observer.v").write_text(mutants.observer(), encoding="utf-8")
    (folder / "ram_ports.v").write_text(_RAM_PORTS, encoding="utf-8")
    run_yosys(
        f"read_verilog {NETLIST} observer.v; hierarchy -top observed; proc; flatten; "
        "memory_collect; techmap -map ram_ports.v; expose a:ram_output; expose -input a:ram_input; "
        f"expose -evert t:$mul; setundef -zero; {TO_GATES}; write_aiger -zinit -symbols all.aig",
        folder,
    )

    def chosen(number: int, name: str) -> str:
        bits = "".join(f"cof mutant[{n}] {number >> n & 1}; " for n in range(SELECT_BITS))
        return f"read_aiger all.aig; logic; {bits}strash; write_aiger {name}.aig"

    for number in numbers:
        both = f"{chosen(0, 'original')}; {chosen(number, 'mutant')}"
        same_logic = f"{both}; miter -c -n original.aig mutant.aig; iprove"
        if run_abc(same_logic, folder).holds:
            yield number
