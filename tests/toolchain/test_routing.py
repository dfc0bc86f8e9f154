import pytest

from piq_hw import InputError
from piq_hw.toolchain.harness import module_ports, route_alone
from piq_hw.toolchain.routing import PARTS, part_of


def module(name, bits, body):
    ports = f"input clk;\ninput [{bits - 1}:0] a;\noutput [{bits - 1}:0] y;"
    return f"module {name}(clk, a, y);\n{ports}\n{body}\nendmodule\n"


def test_xc7_is_refused_with_a_remedy():
    with pytest.raises(InputError, match=r"no router for xc7.*Vivado"):
        part_of("xc7")


def test_ports_are_those_of_the_named_module():
    verilog = module("outer_part", 3, "") + module("outer", 300, "") + module("last", 5, "")
    assert module_ports(verilog, "outer") == {
        "clk": ("input", 1),
        "a": ("input", 300),
        "y": ("output", 300),
    }


@pytest.mark.slow
@pytest.mark.parametrize("family", PARTS)
def test_a_path_between_ports_counts_and_is_logged(family):
    def fmax(body):
        routing = route_alone(module("part", 128, body), "part", part_of(family))
        assert "Critical path report" in routing.log.read_text() and routing.bitstream is None
        (clock,) = routing.clocks.values()
        return clock.fmax_mhz

    assert fmax("assign y = a[15:0] + a[31:16];") > 1.5 * fmax("assign y = a + {a[0], a[127:1]};")


@pytest.mark.slow
def test_a_full_part_is_refused_with_what_ran_out():
    ram = """reg [15:0] words [0:8191]; reg [15:0] word; assign y = word;
    always @(posedge clk) begin words[a[28:16]] <= a[15:0]; word <= words[a[41:29]]; end"""
    with pytest.raises(InputError, match=r"32 ICESTORM_RAM cells.* has 30"):
        route_alone(module("part", 42, ram), "part", part_of("ice40"))
