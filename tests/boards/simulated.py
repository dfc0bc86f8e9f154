"""A board's project in a Verilog simulator, as a serial port."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

from piq_hw.toolchain.builds import cached_build
from piq_hw.toolchain.cells import cell_models
from piq_hw.toolchain.programs import find_program, run
from tests.inference.models import CONFIGS, quantized, random_checkpoint

MODELS = Path(__file__).parent / "models"
SILENCE_NS = 1_500_000
"""Longer than a board takes over a frame, or over a job of these tests."""


def small_model(folder):
    config = CONFIGS["llama"] | {"num_hidden_layers": 1, "intermediate_size": 40}
    return quantized(random_checkpoint(folder, config), "piq3")


class SimulatedPort:
    """`spoil` may change each byte, or drop it. It takes "out" or "in", and gives bytes."""

    def __init__(self, process):
        self._process, self._heard = process, b""
        self.spoil = lambda direction, byte: byte
        self.notes = []

    @property
    def in_waiting(self):
        return len(self._heard)

    def write(self, data):
        sent = b"".join(self.spoil("out", bytes([byte])) for byte in data)
        self._process.stdin.write(b"".join(b"w%c" % byte for byte in sent))

    def read(self, size=1):
        silent = False
        while not self._heard and not silent:
            silent = True
            self._process.stdin.write(b"r")
            self._process.stdin.flush()
            while (line := self._process.stdout.readline().decode().strip()) != ".":
                assert line and not line.startswith("error"), line or "the simulation ended"
                kind, _, value = line.partition(" ")
                if kind == "byte":
                    silent = False
                    self._heard += self.spoil("in", bytes([int(value)]))
                elif kind == "leds":
                    self.leds = {"passed": value[0] == "1", "failed": value[1] == "1"}
                else:
                    self.notes.append(line)
        taken, self._heard = self._heard[:size], self._heard[size:]
        return taken

    def line(self):
        text = b""
        for _ in range(100):
            if (text := text + self.read()).endswith(b"\n"):
                break
        return text


@contextmanager
def simulated(
    plan,
    files,
    simulator="verilator",
):
    """`files` are those of the project. The board starts from power-up."""
    memory = [] if plan.on_chip else ["flash.v" if plan.in_flash else "sdram.v"]
    sources = {name: (MODELS / name).read_text() for name in ("bench.v", "primitives.v", *memory)}
    sources |= {name: text for name, text in files.items() if name.endswith(".v")}
    if plan.board.family == "ecp5":
        sources |= {path.name: path.read_text() for path in cell_models("ecp5")}
    options = [f"-D{plan.board.name.upper().replace('-', '_')}", *["-DON_CHIP"] * plan.on_chip]
    options += [f"-DBAUD={plan.baud}", f"-DSILENCE_NS={SILENCE_NS}", *sources]
    if simulator == "verilator":
        lenient = ["-Wno-fatal", "-Wno-lint", "-Wno-style", "--top-module", "bench"]
        quick = ["-MAKEFLAGS", "OPT_FAST=-O1 OPT_GLOBAL=-O1 VM_PARALLEL_BUILDS=0"]
        command = [
            find_program("verilator"),
            "--binary",
            *quick,
            *lenient,
            "-o",
            "../board",
            *options,
        ]
    else:
        command = [find_program("iverilog"), "-g2005", "-s", "bench", "-o", "board", *options]

    def build(folder):
        for name, text in sources.items():
            (folder / name).write_text(text)
        run(simulator, command, folder)

    program = cached_build("test-boards", [*command, *sources.values()], build) / "board"
    launch = [program] if simulator == "verilator" else [find_program("vvp"), "-n", program]
    with subprocess.Popen(launch, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield SimulatedPort(process)
        finally:
            process.kill()
