"""The printed commands are run, and must agree with each other and with their point."""

import shlex
from pathlib import Path

import numpy as np
import pytest

import piq_hw
from piq_hw import explore
from piq_hw.fpga.weights import HEADER
from tests.exploration.tiny import edited_target, run_printed
from tests.samples import gaussian

FIGURES = (
    "format",
    "design",
    "tokens_per_second",
    "memory_bytes",
    "fits",
    "context",
    "luts",
    "on_chip",
)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_all(point, skipped=()):
    results = {}
    for line in point.commands:
        program, first, *_ = shlex.split(line)
        name = first if program == "piq-hw" else Path(program).name
        if name not in skipped:
            results[name] = run_printed(line)
    assert [results["simulate"].get(key) for key in FIGURES] == [getattr(point, k) for k in FIGURES]
    return results


def native_run(point, results):
    model = piq_hw.load(results["quantize"]["output"])
    return model.run("Once upon a time", 16, cache=point.cache, context=point.context)


def test_every_kind_of_design_is_what_its_quantized_file_gives(checkpoint):
    formats = ["piq2", "ternary5", "nf4", "pi-ternary"]
    result = explore(checkpoint, formats=formats, head_formats="piq4", caches="int8", fast=True)
    designs = {(p.target, p.format, p.on_chip): p for p in result.points}
    for point in {point.format: point for point in designs.values()}.values():
        run_printed(point.commands[0])
    for point in designs.values():
        others = ("quantize", "verilog", "run", "firmware", "cmake", "piq-run")
        results = run_all(point, others)
        if point.fits and point.lanes:
            built = results["weights"]["verilog_command"].removesuffix("project")
            assert results["weights"]["design"] == point.design
            held = point.estimate.memories[0].contents
            assert (
                results["weights"]["file_bytes"] == held["blocks"] + held["head"] + held["padding"]
            )
            assert point.commands[2].startswith(built)


@pytest.mark.parametrize("target", ["rpi5", "esp32-p4", "kv260"])
def test_bare_matrices_are_what_their_file_gives(target):
    np.save("-w.npy", gaussian(64, 300))
    run_all(explore("-w.npy", targets=target).choices[0].point, ["verilog"])


def test_a_microcontrollers_firmware_has_the_promised_plan(checkpoint, tmp_path):
    board = edited_target(tmp_path / "my board; ls.toml", "esp32-p4")
    options = {"formats": "piq3", "caches": "lloyd4", "context": 40, "psram": 16, "fast": True}
    point = explore(checkpoint, targets=board, **options).choices[0].point
    firmware = run_all(point, ["run"])["firmware"]
    readme = next(
        Path(name) for name in firmware["files"] if Path(name).parts[1:] == ("README.md",)
    )
    assert firmware["context"] == 40
    for memory in point.estimate.memories:
        assert not memory.needed or f"| {memory.name} | {memory.needed:,} |" in readme.read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "format", "cache", "on_chip"),
    [
        ("icebreaker", "piq2", "lloyd4", True),
        ("ulx3s", "piq3", "int8", False),
        ("esp32-p4", "piq3", "lloyd4", None),
        ("wasm", "piq4", "float32", None),
        ("rpi5", "lloyd3", "int8", None),
    ],
)
def test_all_commands_run_and_give_one_text(checkpoint, target, format, cache, on_chip):
    result = explore(checkpoint, targets=target, formats=format, caches=cache, fast=True)
    point = [p for p in result.points if p.fits and p.on_chip == on_chip][-1]
    results = run_all(point)
    expected = native_run(point, results)
    if target == "rpi5":
        assert expected.logits_sha256 in run_printed(f"{point.commands[-1]} --hash")
    else:
        assert results["run"]["logits_sha256"] == expected.logits_sha256
    if point.lanes:
        assert results["verilog"]["design"] == results["weights"]["design"] == point.design
        signature = np.fromfile(shlex.split(point.commands[3])[-1], HEADER, 1)["design"][0]
        top = next(name for name in results["verilog"]["files"] if name.endswith("accelerator.v"))
        assert (
            f"'d{signature}" in Path(top).read_text()
            or f"'h{signature:08x}" in Path(top).read_text()
        )
        simulated = run_printed(f"{point.commands[1]} --rtl")
        assert (simulated["rtl_cycles"], simulated["mismatches"]) == (point.estimate.cycles, 0)
