"""The Verilog under the C++ driver: the reference's bits, in exactly the predicted cycles."""

from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
from amaranth import Elaboratable, Module, Signal
from amaranth.lib import memory

from piq_hw import ToolError, choose_design, list_targets
from piq_hw.cost.cycles import WordSupply, job_cycles
from piq_hw.files import shipped
from piq_hw.formats.catalogue import MAX_COLUMNS, list_formats
from piq_hw.hardware.design import design_engine
from piq_hw.hardware.job import Job
from piq_hw.rtl import parts
from piq_hw.rtl.verilog import engine_verilog
from piq_hw.simulators.cases import extreme_cases, random_case, random_job
from piq_hw.simulators.compiled import CXXRTL_HEADERS, build_simulator, started
from piq_hw.toolchain.programs import find_program, run

BOARDS = [target.name for target in list_targets("fpga")]
QUICK = [*((board, "piq3") for board in BOARDS), ("ulx3s", "ternary"), ("arty-a7", "ternary")]
OTHERS = [
    pytest.param(board, format, marks=pytest.mark.slow)
    for board in BOARDS
    for format in ("piq2", "piq4", "piq6", "piq8", "ternary", "nf3", "nf4")
    if (board, format) not in QUICK
]


def check(design, cases, supply_of):
    with started(build_simulator(engine_verilog(design))) as simulator:
        for case in cases:
            supply = supply_of()
            result = simulator.run(case.job, supply, case.activations, [case.words])
            assert np.array_equal(result.sums, case.sums), str(case)
            assert result.cycles == job_cycles(case.job, supply), f"{case}, {supply}"


def random_cases(random, design, each):
    for format in (*list_formats(), *[design.format] * 5):
        yield random_case(random, Job(design, format, 1, 1))
        for _ in range(each):
            yield random_case(random, random_job(random, design, format, 3000))


def any_memory(random):
    return lambda: WordSupply(
        Fraction(int(2 ** random.uniform(5, 8)), 64), int(random.integers(99))
    )


@pytest.mark.parametrize(("board", "format"), QUICK + OTHERS)
def test_each_board_runs_each_format_in_the_predicted_cycles(board, format):
    design, random = choose_design(format, target=board), np.random.default_rng(1)
    check(design, random_cases(random, design, 4), any_memory(random))


@pytest.mark.parametrize(("format", "lanes"), [("piq3", 64), ("ternary", 32), ("nf4", 4)])
def test_the_longest_row_does_not_overflow(format, lanes):
    design = design_engine(format, lanes, max_columns=MAX_COLUMNS)
    check(design, extreme_cases(design), WordSupply)


@pytest.mark.slow
@pytest.mark.parametrize("format", ["piq3", "ternary"])
def test_the_engines_whose_area_is_stated(format):
    design, random = design_engine(format, 256), np.random.default_rng(2)
    check(design, [*extreme_cases(design), *random_cases(random, design, 10)], any_memory(random))


def test_scalers_that_fall_behind_fill_the_queue_at_no_cost_in_cycles():
    design, random = choose_design("piq3", target="kv260"), np.random.default_rng(3)
    jobs = [Job(design, design.format, 4001, columns) for columns in (1, 64, 128, 320, 384, 576)]
    check(design, [random_case(random, job) for job in jobs], WordSupply)


@pytest.mark.parametrize(
    "datapath", ["tables", "adders", pytest.param("multipliers", marks=pytest.mark.slow)]
)
def test_nothing_relies_on_a_read_of_the_address_being_written(monkeypatch, datapath):
    class Hostile(Elaboratable):
        """Gives the inverse of the data in that case."""

        def __init__(self, **options):
            self.ram, self.reads = memory.Memory(**options), []

        def write_port(self):
            self.write = self.ram.write_port()
            return self.write

        def read_port(self, domain="sync"):
            port = self.ram.read_port(domain=domain)
            self.reads.append((port, domain, data := Signal.like(port.data)))
            return parts.Port(port.addr, data, port.en)

        def elaborate(self, platform):
            m = Module()
            m.submodules.ram = self.ram
            for port, domain, data in self.reads:
                clash = Signal()
                with m.If(port.en):
                    m.d[domain] += clash.eq(self.write.en & (self.write.addr == port.addr))
                m.d.comb += data.eq(port.data ^ clash.replicate(len(data)))
            return m

    design, random = design_engine("piq2", 16, datapath=datapath), np.random.default_rng(4)
    plain = engine_verilog(design)
    monkeypatch.setattr(parts, "memory", SimpleNamespace(Memory=Hostile))
    assert "clash" in engine_verilog(design) and "clash" not in plain
    check(design, random_cases(random, design, 4), any_memory(random))


def test_a_job_that_the_engine_refuses_is_an_error():
    design = choose_design("piq3", target="icebreaker")
    larger = choose_design("piq3", target="icebreaker", max_columns=8192)
    case = random_case(np.random.default_rng(5), Job(larger, larger.format, 1, 8192))
    with (
        pytest.raises(ToolError, match="refused the job"),
        started(build_simulator(engine_verilog(design))) as simulator,
    ):
        simulator.run(case.job, WordSupply(), case.activations, [case.words])


@pytest.mark.parametrize("variant", ["-DWAVES", "-DCXXRTL_NDEBUG"])
def test_the_driver_compiles_without_a_warning(variant):
    folder = build_simulator(engine_verilog(choose_design("piq3", target="icebreaker"))).parent
    strict = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", variant]
    headers = ["-isystem", CXXRTL_HEADERS, "-isystem", "."]
    assert not run(
        "c++", [find_program("c++"), *strict, *headers, shipped("sim/driver.cpp")], folder
    )
