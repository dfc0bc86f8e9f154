"""The program on the simulated board, with a small model whose weights lie in the SDRAM."""

import dataclasses
import re

import pytest

from piq_hw import ToolError
from piq_hw.firmware.standalone import Settings, make_flash, plan_standalone
from piq_hw.soc.flash import CONTENTS_BYTES
from piq_hw.soc.gateware import make_gateware
from piq_hw.soc.program import build_program
from piq_hw.soc.simulator import build_simulator, run_system
from tests.inference.models import CONFIGS, quantized, random_checkpoint

pytestmark = pytest.mark.slow
CONTEXT = 6


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    config = CONFIGS["gpt2"] | {"n_layer": 1, "n_positions": CONTEXT}
    return quantized(random_checkpoint(tmp_path_factory.mktemp("model"), config), "piq3")


@dataclasses.dataclass
class Board:
    model: object

    def __post_init__(self):
        plan = plan_standalone(self.model.file, "ulx3s", CONTEXT, on_chip=False)
        gateware = make_gateware(plan.system, simulated=True)
        self.program, self.simulator = build_program(gateware.constants), build_simulator(gateware)
        self.flash = make_flash(plan, gateware, self.program, Settings("a", prints_hash=True))

    def run(self, flash, patience=10_000_000, **options):
        return run_system(self.simulator, flash, self.program, patience=patience, **options)

    def flipped(self, place):
        flash = bytearray(self.flash)
        flash[place] ^= 1
        return bytes(flash)


@pytest.fixture(scope="module")
def board(model):
    return Board(model)


def test_it_sets_the_sdram_up_and_continues_what_is_typed(board, model):
    run = board.run(board.flash, keys="\r\nabé\x7f\x1b\r\nxxxxxx\r".encode())
    # Bursts of one and a CAS latency of two, as the controller expects.
    assert run.sdram_setups == [(0x20, 8)]
    assert run.uart.startswith(b"The self-test passed")
    hashes = re.findall(rb"logits_sha256 (\w+)", run.uart)
    assert [found.decode() for found in hashes] == [
        model.run(prompt, context=CONTEXT, backend="reference").logits_sha256
        for prompt in ("a", "ab")
    ]
    assert re.search(rb"> xxxxxx\r\nError: [^\n]*context[^\n]*\n> \Z", run.uart)
    assert not re.search(rb"[\0-\x07\x0e-\x1f\x7f]", run.uart)


@pytest.mark.parametrize(
    ("place", "cause"),
    [
        (0, "holds no program"),
        (4, "another bitstream"),
        (15, "program in the flash is damaged"),
        (CONTENTS_BYTES + 1000, "program in the flash is damaged"),
        (-1, "model in the flash is damaged"),
        (CONTENTS_BYTES - 10, "self-test failed"),
    ],
)
def test_a_flipped_bit_in_the_flash_is_named(board, place, cause):
    assert re.fullmatch(
        f"\r\nError: .*{cause}.*\r\n", board.run(board.flipped(place)).uart.decode()
    )


def test_a_silent_program_ends_the_simulation(board):
    with pytest.raises(ToolError, match="hangs"):
        board.run(board.flash, patience=10_000)
