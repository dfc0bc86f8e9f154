"""What `piq-hw board` does: the self-test, a random job, and loading weights."""

import os
from dataclasses import dataclass
from pathlib import Path

from piq_hw.boards.host import Progress, open_board
from piq_hw.boards.images import read_image
from piq_hw.hardware import registers
from piq_hw.hardware.accelerator import Accelerator
from piq_hw.hardware.design import Design
from piq_hw.targets.loading import TargetLike


@dataclass(frozen=True)
class BringUp:
    design: str
    passed: bool
    self_test: bool
    mismatches: int | None
    """Rows of the random job whose sums are not the reference's."""
    cycles: int | None
    loaded_bytes: int
    resent_frames: int


def bring_up(
    port: str,
    design: Design | Accelerator,
    target: TargetLike,
    *,
    on_chip: bool = False,
    check: tuple[int, int] | None = None,
    weights: str | os.PathLike[str] | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> BringUp:
    """`check` is the shape of a random job. A board that fails a test gets no `weights`."""
    with open_board(port, design, target, on_chip=on_chip) as board:
        own = board.plan.accelerator
        image = b"" if weights is None else read_image(Path(weights), board.plan)[0]
        passed = self_test = board.self_test()
        mismatches = cycles = None
        if check and self_test:
            transfer = own.job(own.engine.format, *check)
            board.set_register(registers.COMMAND, registers.COMMAND.pack(clear_counters=1))
            mismatches = board.check(transfer, seed)
            cycles, passed = board.register(registers.BUSY_CYCLES), mismatches == 0
        if passed:
            board.load(image, progress=progress)
        loaded = len(image) * passed
        return BringUp(
            own.describe(), passed, self_test, mismatches, cycles, loaded, board.link.resent
        )
