"""Routing a module that has more ports than a chip has pins."""

import re

from piq_hw.toolchain.routing import Part, Routing, route

_TOP = "harness"
_PINS = {"ecp5": ("G2", "M1", "L4"), "ice40": ("35", "6", "9"), "gowin": ("4", "70", "69")}
_AIM_MHZ = {"ecp5": 150, "ice40": 48, "gowin": 100}
"""What the placer works towards."""


def route_alone(
    verilog: str, top: str, part: Part, mhz: float | None = None, *, dsp: bool = True, seed: int = 1
) -> Routing:
    """Route `top` with a register at each port, so that paths through its ports count too."""
    pins = "".join(
        part.pin_line.format(port=port, pin=pin, options="")
        for port, pin in zip(("clk", "serial_in", "serial_out"), _PINS[part.family], strict=True)
    )
    whole = verilog + between_registers(verilog, top)
    return route(
        whole, _TOP, part, pins, mhz or _AIM_MHZ[part.family], dsp=dsp, seed=seed, pack=False
    )


def module_ports(verilog: str, top: str) -> dict[str, tuple[str, int]]:
    """The direction and width of each port, in Verilog that Yosys wrote."""
    start = verilog.index(f"module {top}(")
    body = verilog[start : verilog.index("endmodule", start)]
    declarations = re.findall(r"^ *(input|output|inout) (?:\[(\d+):0\] )?(\w+);", body, re.M)
    return {name: (direction, int(high or 0) + 1) for direction, high, name in declarations}


def between_registers(verilog: str, top: str) -> str:
    """Inputs shift in from one pin and outputs fold into another, so none is optimized away.

    Each stage of the inputs mixes in the one before. In a plain shift register, synthesis would
    merge a stage with the module's own register of the same bit.
    """
    used = {"input": 0, "output": 0}
    connections = []
    for name, (direction, bits) in module_ports(verilog, top).items():
        if name in ("clk", "aclk"):
            connections.append(f".{name}(clk)")
        else:
            connections.append(f".{name}({direction}s[{used[direction]} +: {bits}])")
            used[direction] += bits
    return f"""
module {_TOP}(input clk, input serial_in, output serial_out);
  reg [{used["input"] - 1}:0] inputs;
  wire [{used["output"] - 1}:0] outputs;
  reg [{used["output"] - 1}:0] held, folded;
  always @(posedge clk) begin
    inputs <= inputs ^ {{inputs, serial_in}};
    held <= outputs;
    folded <= held ^ (folded << 1);
  end
  assign serial_out = folded[{used["output"] - 1}];
  {top} inner({", ".join(connections)});
endmodule
"""
