"""The accelerator under its driver: the reference's bits, in exactly the predicted cycles."""

from dataclasses import replace
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
from amaranth import Elaboratable, Module, Signal
from amaranth.lib import memory

from piq_hw import ToolError, choose_accelerator, list_targets
from piq_hw.cost.accelerator import transfer_cycles
from piq_hw.files import shipped
from piq_hw.formats.catalogue import MAX_COLUMNS, list_formats
from piq_hw.fpga import builds
from piq_hw.fpga.board import SimulatedBoard
from piq_hw.fpga.builds import CXXRTL_HEADERS, build_board
from piq_hw.fpga.weights import WeightImage
from piq_hw.hardware import registers
from piq_hw.hardware.accelerator import Accelerator
from piq_hw.hardware.design import design_engine
from piq_hw.hardware.image import Matrix, plan_jobs
from piq_hw.reference.product import exact_sums
from piq_hw.rtl import parts
from piq_hw.rtl.verilog import accelerator_pins, accelerator_verilog
from piq_hw.simulators.cases import extreme_inputs, random_activations, random_job, random_weights
from piq_hw.toolchain.programs import find_program, run, run_yosys

SLOW = pytest.mark.slow
WIDER_ENGINES = [("piq3", 256), ("ternary", 256), ("nf4", 4)]
BOARDS = [target.name for target in list_targets("fpga")]
QUICK = [("kv260", "piq3", False), ("ulx3s", "piq3", False), ("icebreaker", "piq3", False)]
OTHERS = [
    pytest.param(*case, marks=SLOW)
    for board in BOARDS
    for case in [(board, "piq3", True), *((board, f, False) for f in ("piq3", "ternary", "nf4"))]
    if case not in QUICK
]
# Words of 7 bytes from beats of 2, and of 6 from two ports of 4: both span beats.
WIDE_WORDS = Accelerator(design_engine("ternary", 32), 1, 2, latency=11, vector_latency=5)
NARROW_WORDS = Accelerator(design_engine("piq2", 24, scalers=3), 2, 4, latency=40)


def load(board, matrices, random, weights=None):
    weights = weights or {
        m.name: random_weights(random, m.format, m.rows, m.columns) for m in matrices
    }
    numbers = {m.name: number for number, m in enumerate(matrices)}
    plan = WeightImage(board.accelerator, plan_jobs(board.accelerator, matrices), numbers)
    image = np.zeros(plan.size, np.uint8)
    plan.write(image, lambda name, start, stop: [part[start:stop] for part in weights[name]])
    board.load(image, plan.vector_bytes)
    return plan, weights


def expected(matrix, weights, activations):
    return exact_sums(matrix.format, *weights[matrix.name], activations).astype(np.float32)


def check(board, shapes, random):
    for format, rows, columns in shapes:
        matrix = Matrix("m", "matrix", rows, columns, format)
        plan, weights = load(board, [matrix], random)
        activations = random_activations(random, columns)
        label = f"{format.name} {rows}x{columns} at {board.accelerator.cycles_per_beat}"
        sums = board.multiply(0, rows, activations)
        assert sums.tobytes() == expected(matrix, weights, activations).tobytes(), label
        assert board.take_cycles() == sum(transfer_cycles(j.transfer) for j in plan.jobs), label


def random_shapes(random, engine, each):
    for format in (*list_formats(), *[engine.format] * 5):
        yield format, 1, 1
        for _ in range(each):
            job = random_job(random, engine, format, 3000)
            yield format, job.rows, job.columns


@pytest.mark.parametrize(("target", "format", "on_chip"), QUICK + OTHERS)
def test_each_board_runs_each_format_in_the_predicted_cycles(target, format, on_chip):
    own, random = (
        choose_accelerator(format, target=target, on_chip=on_chip),
        np.random.default_rng(1),
    )
    check(SimulatedBoard(own), random_shapes(random, own.engine, 8), random)


@pytest.mark.parametrize("own", [WIDE_WORDS, NARROW_WORDS], ids=Accelerator.describe)
def test_a_memory_slower_or_faster_than_the_engine(own):
    library, random = build_board(own), np.random.default_rng(2)
    for period in ("1", "9/8", "4/3", "11/8", "2", "7/2", "9"):
        board = SimulatedBoard(replace(own, cycles_per_beat=Fraction(period)), library)
        check(board, random_shapes(random, own.engine, 2), random)


def test_scalers_that_fall_behind_fill_the_queues_at_no_cost_in_cycles():
    own = choose_accelerator("piq3", target="kv260")
    shapes = [(own.engine.format, 4001, columns) for columns in (1, 64, 128, 320, 384, 576)]
    check(SimulatedBoard(own), shapes, np.random.default_rng(3))


def test_cxxrtl_agrees_with_verilator():
    own, random = choose_accelerator("piq3", target="icebreaker"), np.random.default_rng(4)
    board = SimulatedBoard(own, build_board(own, simulator="cxxrtl"))
    check(board, random_shapes(random, own.engine, 1), random)


def test_stacked_matrices_are_cut_to_the_room_for_vectors_and_run_singly_or_together():
    own, random = choose_accelerator("piq3", target="icebreaker"), np.random.default_rng(5)
    formats = [own.engine.format, own.engine.format, list_formats()[0]]
    matrices = [Matrix(f"m{n}", "", 700 + n, 20, f, "x") for n, f in enumerate(formats)]
    board, activations = SimulatedBoard(own), random_activations(random, 20)
    plan, weights = load(board, matrices, random)
    assert [len(job.shares) for job in plan.jobs] == [2, 1, 1]
    assert plan.vector_bytes <= own.vector_capacity
    each = [expected(matrix, weights, activations) for matrix in matrices]
    assert np.array_equal(board.multiply(0, 2103, activations), np.concatenate(each))
    for number, sums in enumerate(each):
        assert np.array_equal(board.multiply(number, len(sums), activations), sums)


def test_a_memory_with_more_latency_than_planned_only_costs_cycles():
    random = np.random.default_rng(6)
    slow = replace(NARROW_WORDS, latency=3000, vector_latency=900)
    board = SimulatedBoard(slow, build_board(NARROW_WORDS))
    matrix = Matrix("m", "matrix", 3000, 40, slow.engine.format)
    _, weights = load(board, [matrix], random)
    activations = random_activations(random, 40)
    assert np.array_equal(
        board.multiply(0, 3000, activations), expected(matrix, weights, activations)
    )
    assert 3000 < board.read(registers.STALLED_CYCLES) < board.read(registers.BUSY_CYCLES)


def test_the_driver_names_a_bus_error_and_recovers():
    own, random = choose_accelerator("piq3", target="kv260"), np.random.default_rng(7)
    board = SimulatedBoard(own)
    matrices = [Matrix(name, "", 500, 300, own.engine.format) for name in "ab"]
    plan, weights = load(board, matrices, random)
    board.load(board.image[: plan.offsets[1] + own.stripe_bytes], plan.vector_bytes)
    activations = random_activations(random, 300)
    with pytest.raises(ToolError, match="answered a read with an error"):
        board.multiply(1, 500, activations)
    assert np.array_equal(
        board.multiply(0, 500, activations), expected(matrices[0], weights, activations)
    )


@pytest.mark.parametrize(
    ("format", "lanes"), [("piq3", 16), *(pytest.param(*e, marks=SLOW) for e in WIDER_ENGINES)]
)
def test_the_longest_row_does_not_overflow(format, lanes):
    own = Accelerator(design_engine(format, lanes, max_columns=MAX_COLUMNS))
    board, random = SimulatedBoard(own), np.random.default_rng(8)
    for job, codes, scales, activations in extreme_inputs(own.engine):
        matrix = Matrix("m", "matrix", job.rows, job.columns, job.format)
        _, weights = load(board, [matrix], random, {"m": (codes, scales)})
        assert np.array_equal(
            board.multiply(0, 4, activations), expected(matrix, weights, activations)
        )
    check(board, random_shapes(random, own.engine, 2), random)


@pytest.mark.parametrize(
    "datapath", ["tables", *(pytest.param(n, marks=SLOW) for n in ("adders", "multipliers"))]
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

    own = Accelerator(design_engine("piq2", 16, datapath=datapath), 1, 2)
    plain, random = accelerator_verilog(own), np.random.default_rng(4)
    monkeypatch.setattr(parts, "memory", SimpleNamespace(Memory=Hostile))
    hostile = accelerator_verilog(own)
    assert "clash" in hostile and "clash" not in plain
    monkeypatch.setattr(builds, "kept_verilog", lambda _: (hostile, accelerator_pins(own)))
    check(SimulatedBoard(own), random_shapes(random, own.engine, 4), random)


@pytest.mark.parametrize("variant", ["-DWAVES", "-DCXXRTL_NDEBUG"])
def test_the_harness_compiles_without_a_warning(tmp_path, variant):
    stand_in = "module piq_accelerator(input aclk, output reg irq); always @(posedge aclk) irq<=1;"
    (tmp_path / "design.v").write_text(f"{stand_in} endmodule")
    run_yosys("read_verilog design.v; write_cxxrtl -header design.cpp", tmp_path)
    (tmp_path / "model.h").write_text(
        '#define PINS PIN(irq, p_irq, 1)\n#include "cxxrtl_model.h"\n'
    )
    strict = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", variant]
    folders = [".", *map(shipped, ("sim", "firmware/include", "firmware/drivers"))]
    headers = ["-isystem", CXXRTL_HEADERS, *(f"-I{folder}" for folder in folders)]
    assert not run(
        "c++", [find_program("c++"), *strict, *headers, shipped("sim/board.cpp")], tmp_path
    )
