"""Each board's project, from power-up, through its pins, with the real host code."""

import itertools
import json
import random
from contextlib import nullcontext
from functools import cache

import numpy as np
import pytest
from click.testing import CliRunner

from piq_hw import InputError, ToolError, choose_design, load_target
from piq_hw.boards import jobs, protocol
from piq_hw.boards.host import Connection
from piq_hw.boards.images import read_image
from piq_hw.boards.jobs import LoadedJob
from piq_hw.boards.plan import plan_board
from piq_hw.boards.project import board_files
from piq_hw.boards.protocol import Space
from piq_hw.boards.self_test import self_test_address
from piq_hw.cli import cli
from piq_hw.engines.weights import write_weights
from piq_hw.formats.catalogue import get_format
from piq_hw.hardware import registers
from piq_hw.hardware.boards import bus_bytes, weight_memory
from piq_hw.piqfile.layout import multiplied_matrices
from piq_hw.reference.product import exact_sums
from tests.boards.simulated import simulated, small_model

BOARDS = ["icebreaker", "tang-nano-20k", "ulx3s"]
VARIANTS = list(itertools.product(BOARDS, [False, True]))
PASSED = {"passed": True, "failed": False}


@cache
def project(name, on_chip=False):
    design = choose_design("piq3", target=name, on_chip=on_chip)
    plan = plan_board(design, load_target(name), on_chip=on_chip)
    return plan, board_files(plan)


def test_a_board_wakes_with_no_unknown_bit_and_gives_the_references_sums():
    plan, files = project("icebreaker")
    with simulated(plan, files, "icarus") as port:
        assert port.line() == b"piq-hw self-test passed\r\n" and port.leds == PASSED
        assert Connection(port, plan).check(plan.accelerator.job(get_format("piq3"), 3, 20)) == 0


@pytest.mark.slow
@pytest.mark.parametrize(("name", "on_chip"), VARIANTS)
def test_from_power_up_to_jobs(name, on_chip):
    plan, files = project(name, on_chip)
    own = plan.accelerator
    with simulated(plan, files) as port:
        assert port.line() == b"piq-hw self-test passed\r\n" and port.leds == PASSED
        assert f"clock {load_target(name).fpga.clock_mhz:.1f}" in port.notes
        board = Connection(port, plan)
        assert board.check(own.job(get_format("piq3"), 9, 300)) == 0

        # Two jobs far apart, of which one crosses a row of the SDRAM and a sector of the flash.
        far = 0x20000 if plan.in_flash else plan.weight_bytes // 2
        first = jobs.sample(own.job(get_format("ternary"), 5, 70), 1)
        second = jobs.sample(own.job(get_format("piq6"), 24, 260), 2)
        places = (0, far - 4096 * (1 + plan.in_flash))
        for sample, address in zip((first, second), places, strict=True):
            board.load(sample.weights, address)
        assert board.self_test()
        for sample, address in zip((first, second), places, strict=True):
            sums = board.run(LoadedJob.of(sample.transfer, address), sample.activations)
            assert sums.tobytes() == sample.sums.tobytes()
        assert board.link.resent == 0


@pytest.mark.slow
@pytest.mark.parametrize(("name", "on_chip"), VARIANTS)
def test_the_memory_gives_the_targets_rate(name, on_chip):
    """What the memory holds does not matter to the time."""
    plan, files = project(name, on_chip)
    target, own = load_target(name), plan.accelerator
    columns = 2048
    rows = min(plan.weight_bytes * 7 // 8, 50_000) * 8 // 3 // columns
    rows -= rows % own.job(own.engine.format, 1, columns).panel_rows
    transfer = own.job(own.engine.format, rows, columns)
    with simulated(plan, files) as port:
        board = Connection(port, plan)
        board.set_register(registers.COMMAND, registers.COMMAND.pack(clear_counters=1))
        board.run(LoadedJob.of(transfer, 0), np.zeros(columns, np.int8))
        cycles = board.register(registers.BUSY_CYCLES)
    share = transfer.weight_beats * own.beat_bytes / bus_bytes(target, on_chip) / cycles
    print(f"{name}, {rows}x{columns}: {float(share):.4f} of the peak")
    assert share == pytest.approx(weight_memory(target, on_chip).efficiency, abs=0.04)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tang-nano-20k", "ulx3s"])
def test_every_address_line_of_the_sdram_works(name):
    plan, files = project(name)
    addresses = [0, *(1 << bit for bit in range(plan.weight_bytes.bit_length() - 1))]
    with simulated(plan, files) as port:
        board = Connection(port, plan)
        for value, address in enumerate(addresses):
            board.load(bytes([value + 1]), address)
        found = [board.read_weights(address, 1)[0] for address in addresses]
    assert found == list(range(1, len(addresses) + 1))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["icebreaker", "tang-nano-20k"])
def test_bytes_lost_or_changed_on_the_way_do_no_harm(name):
    plan, files = project(name)
    chance = random.Random(0)

    def spoil(direction, byte):
        roll = chance.random() * 1500
        return b"" if roll < 1 else chance.randbytes(1) if roll < 2 else byte

    with simulated(plan, files) as port:
        port.line()
        board = Connection(port, plan)
        port.spoil = spoil
        for seed in range(3):
            assert board.check(plan.accelerator.job(get_format("piq3"), 8, 300), seed) == 0
        assert board.register(registers.JOBS_DONE) == 1 + 3 and board.link.resent > 3


@pytest.mark.slow
def test_a_job_whose_answer_is_lost_runs_once():
    plan, files = project("tang-nano-20k")
    sample = jobs.sample(plan.accelerator.job(get_format("piq3"), 4, 16), 0)
    with simulated(plan, files) as port:
        port.line()
        board, count = Connection(port, plan), itertools.count()
        board.load(sample.weights)
        port.spoil = lambda direction, byte: b"" if direction == "in" and next(count) == 3 else byte
        sums = board.run(LoadedJob.of(sample.transfer, 0), sample.activations)
        assert board.link.resent == 1 and board.register(registers.JOBS_DONE) == 1 + 1
        assert sums.tobytes() == sample.sums.tobytes()


@pytest.mark.slow
def test_a_frame_that_lost_any_one_byte_or_overflows_writes_nothing():
    plan, files = project("tang-nano-20k")
    (command,) = protocol.write(Space.WEIGHTS, 0, b"\xc0\xdb")
    frame = protocol.framed(b"\x77" + command.code + protocol.stop().code)
    overlong = protocol.framed(b"\x77" + command.code + bytes(2 * plan.board.frame_bytes))
    with simulated(plan, files) as port:
        board = Connection(port, plan)
        board.load(b"ok")
        for lost in range(1, len(frame) - 1):
            port.write(frame[:lost] + frame[lost + 1 :])
        port.write(overlong)
        assert port.read() == b"" and board.read_weights(0, 2) == b"ok"
        port.write(frame)
        assert port.read() and board.read_weights(0, 2) == b"\xc0\xdb"


@pytest.mark.slow
def test_the_self_test_keeps_the_weights_and_spares_the_flash():
    plan, files = project("icebreaker")
    with simulated(plan, files) as port:
        assert Connection(port, plan).self_test()
        assert [note for note in port.notes if "erased" in note] == ["erased 126976"]
    plan, files = project("icebreaker", on_chip=True)
    with simulated(plan, files) as port:
        board = Connection(port, plan)
        board.load(b"weights", self_test_address(plan))
        assert board.self_test() and board.read_weights(self_test_address(plan), 7) == b"weights"


@pytest.mark.slow
def test_errors_are_named_and_the_board_recovers():
    plan, files = project("icebreaker")
    transfer = plan.accelerator.job(get_format("piq3"), 4, 16)
    with simulated(plan, files) as port:
        board = Connection(port, plan)
        with pytest.raises(ToolError, match="not aligned"):
            board.run(LoadedJob.of(transfer, 2), np.zeros(16, np.int8))
        assert board.check(transfer) == 0
        with pytest.raises(InputError, match="another design"):
            Connection(port, project("icebreaker", on_chip=True)[0])


@pytest.mark.slow
def test_a_broken_pin_fails_the_self_test_and_the_loading():
    plan, files = project("icebreaker")
    top = files["piq_board.v"].replace(".D_IN_0(memory_data_in[n])", ".D_IN_0(seen[n])")
    top = top.replace("genvar n;", "genvar n; wire [3:0] seen; assign memory_data_in = seen | 8;")
    with simulated(plan, files | {"piq_board.v": top}) as port:
        assert port.line() == b"piq-hw FAILED\r\n"
        assert port.leds == {"passed": False, "failed": True}
        board = Connection(port, plan)
        assert not board.self_test()
        with pytest.raises(ToolError, match="first at byte 2"):
            board.load(b"\xff\xff\x00")


@pytest.mark.slow
def test_the_command_loads_a_model_whose_head_then_runs(tmp_path, monkeypatch):
    plan, files = project("icebreaker")
    model, path = small_model(tmp_path), tmp_path / "weights.bin"
    write_weights(model, path, target="icebreaker", on_chip=False)
    with simulated(plan, files) as port:
        monkeypatch.setattr("serial.Serial", lambda *_, **__: nullcontext(port))
        options = ["--target", "icebreaker", "--check", "5x40", "--load", path, "--json"]
        result = json.loads(CliRunner().invoke(cli, ["board", "simulated", *options]).stdout)
        assert result["passed"] and result["mismatches"] == 0 and 100 < result["cycles"] < 1000
        assert result["loaded_bytes"] == path.stat().st_size

        job = read_image(path, plan)[1][-1]
        head = model.tensors[multiplied_matrices(model.file.stored.values())[-1].name]
        activations = np.arange(job.columns, dtype=np.int8) * 5 - 60
        expected = exact_sums(head.format, head.codes, head.scales, activations)
        sums = Connection(port, plan).run(job, activations)
        assert sums.tobytes() == expected.astype(np.float32).tobytes()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("constant", "value", "rule"),
    [("_POWER_UP", 100_000, "power-up"), ("_T_RFC", 40, "tRFC")],
)
def test_the_sdrams_model_catches_a_hasty_controller(monkeypatch, constant, value, rule):
    plan, _ = project("tang-nano-20k")
    monkeypatch.setattr(f"piq_hw.boards.gateware.sdram.{constant}", value)
    with (
        simulated(plan, board_files(plan), "icarus") as port,
        pytest.raises(AssertionError, match=rule),
    ):
        port.line()
