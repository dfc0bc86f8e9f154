"""A small board's design, checked against what its project can build."""

from dataclasses import dataclass

from piq_hw.boards import flash_commands
from piq_hw.boards.catalogue import BOARDS, Board, VivadoBoard
from piq_hw.errors import InputError, unknown_name
from piq_hw.hardware.accelerator import Accelerator
from piq_hw.hardware.boards import accelerator_for, weight_memory
from piq_hw.hardware.design import Design
from piq_hw.targets.schema import FpgaTarget

_UART_BITS = 10
_FEWEST_CYCLES_PER_BIT = 8
_BAUD_TOLERANCE = 0.02
_WIDEST_FLASH_WORD = 16
_LARGEST_RAM = 1 << 20


@dataclass(frozen=True)
class Plan:
    board: Board
    accelerator: Accelerator
    on_chip: bool
    weight_bytes: int
    vector_bytes: int
    baud: int

    @property
    def in_flash(self) -> bool:
        return not self.on_chip and self.board.sdram is None

    @property
    def cycles_per_bit(self) -> int:
        return round(self.board.clock_mhz * 1e6 / self.baud)

    @property
    def memory_name(self) -> str:
        return "on-chip RAM" if self.on_chip else "flash" if self.in_flash else "SDRAM"

    def check_room(self, address: int, size: int) -> None:
        if not 0 <= address <= self.weight_bytes - size:
            remedy = "Leave out --on-chip" if self.on_chip else "Use a narrower format"
            raise InputError(
                f"{size:,} bytes at address {address:,} do not fit the {self.weight_bytes:,} of "
                f"the board's {self.memory_name}. {remedy}, or use fewer weights."
            )


def board_of(target: FpgaTarget) -> Board | VivadoBoard | None:
    name = target.fpga.board
    if name is None:
        return None
    if name.lower() not in BOARDS:
        raise unknown_name("fpga.board", name, BOARDS)
    board = BOARDS[name.lower()]
    _require(board, target.fpga.family == board.family, f'fpga.family = "{board.family}"')
    return board


def plan_board(design: Design | Accelerator, target: FpgaTarget, *, on_chip: bool = False) -> Plan:
    board = board_of(target)
    if not isinstance(board, Board):
        small = ", ".join(name for name, known in BOARDS.items() if isinstance(known, Board))
        raise InputError(f"{target.name} has no UART loader. These targets have: {small}.")
    accelerator, memory = accelerator_for(design, target, on_chip), weight_memory(target, on_chip)
    _require(board, target.fpga.clock_mhz == board.clock_mhz, f"fpga.clock_mhz = {board.clock_mhz}")
    device = board.chip.device
    _require(board, target.fpga.part.lower() in ("", device.lower()), f'fpga.part = "{device}"')
    _require(board, target.vectors is not None, "a [vectors] table")
    assert target.vectors
    baud = round(target.link.megabytes_per_second * 1e6 * _UART_BITS)
    plan = Plan(board, accelerator, on_chip, memory.bytes, target.vectors.bytes, baud)

    _require(board, accelerator.ports == 1, "ports = 1")
    if on_chip:
        most = _LARGEST_RAM
    elif board.sdram:
        width = board.sdram.word_bytes
        most = width << board.sdram.address_bits
        _require(board, accelerator.port_bytes == width, f"memory.port_bytes = {width}")
    else:
        most = flash_commands.CHIP_BYTES - flash_commands.WEIGHTS_OFFSET
        narrow = accelerator.port_bytes <= _WIDEST_FLASH_WORD
        _require(board, narrow, f"memory.port_bytes of {_WIDEST_FLASH_WORD} at most")
    _require(board, plan.weight_bytes <= most, f"{most:,} bytes of weights at most")
    _require(board, plan.vector_bytes <= _LARGEST_RAM, f"vectors.bytes of {_LARGEST_RAM:,} at most")
    cycles = board.clock_mhz * 1e6 / baud
    _require(
        board,
        cycles >= _FEWEST_CYCLES_PER_BIT
        and abs(plan.cycles_per_bit / cycles - 1) < _BAUD_TOLERANCE,
        f"a link whose bit lasts a whole number of cycles, {_FEWEST_CYCLES_PER_BIT} or more",
    )
    return plan


def _require(board: Board | VivadoBoard, holds: bool, what: str) -> None:
    if not holds:
        raise InputError(
            f"the project for {board.name} needs {what}.\n"
            "Change the target, or remove its fpga.board to get the accelerator alone."
        )
