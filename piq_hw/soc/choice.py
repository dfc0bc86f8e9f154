"""The standalone system that suits a model."""

from collections.abc import Sequence
from typing import Final, Literal

from msgspec.structs import replace

from piq_hw.errors import InputError
from piq_hw.fpga.choice import Placement, place_weights
from piq_hw.hardware import standalone
from piq_hw.hardware.design import power_of_two_from, round_up
from piq_hw.hardware.image import Matrix
from piq_hw.hardware.standalone import CLOCK_MHZ, System
from piq_hw.targets.loading import TargetLike, load_fpga_target
from piq_hw.targets.schema import FpgaTarget, Memory, Vectors

_LEAST_COLUMNS = 1024
_WEIGHT_RAM_STEP = 32 << 10
"""With these two, models of about one size share a bitstream."""
_ON_CHIP_BEAT_BYTES: Final = 16
_SDRAM_BEAT_BYTES: Final = 2
_SDRAM_LATENCY = 16
_SDRAM_EFFICIENCY = 0.9


def require_standalone(board: FpgaTarget) -> None:
    if ((board.fpga.board or "").lower(), board.fpga.part) != ("ulx3s", standalone.PART):
        raise InputError(
            f"{board.name} needs a host; of the FPGA targets, only ulx3s runs a model by itself. "
            "`piq-hw verilog` writes its accelerator."
        )


def choose_system(
    target: TargetLike, matrices: Sequence[Matrix], on_chip: bool | None = None
) -> tuple[System, Placement]:
    """Weights lie on chip if they fit there, unless `on_chip` says."""
    board = load_fpga_target(target)
    require_standalone(board)
    columns = max(_LEAST_COLUMNS, power_of_two_from(max(matrix.columns for matrix in matrices)))
    placement = place_weights(_as_built(board), matrices, on_chip=on_chip, max_columns=columns)
    ram_bytes = round_up(placement.image.size, _WEIGHT_RAM_STEP) * placement.on_chip
    return System(placement.image.accelerator, ram_bytes), placement


def _as_built(board: FpgaTarget) -> FpgaTarget:
    """The system fixes its own clock and memories, whatever the target's file says."""

    def nanoseconds(cycles: int) -> float:
        return cycles * 1000 / CLOCK_MHZ

    def memory(
        name: str, size: int, beat: Literal[2, 16], latency: int, efficiency: float
    ) -> Memory:
        return Memory(
            name=name,
            bytes=size,
            megabytes_per_second=beat * CLOCK_MHZ,
            latency_ns=nanoseconds(latency),
            ports=1,
            port_bytes=beat,
            efficiency=efficiency,
        )

    near, most = standalone.RAM_LATENCY, standalone.MAX_WEIGHT_RAM_BYTES
    return replace(
        board,
        fpga=replace(board.fpga, clock_mhz=CLOCK_MHZ, address_bits=32),
        memory=memory(
            "SDRAM", standalone.SDRAM_BYTES, _SDRAM_BEAT_BYTES, _SDRAM_LATENCY, _SDRAM_EFFICIENCY
        ),
        on_chip=memory("block RAM", most, _ON_CHIP_BEAT_BYTES, near, 1),
        vectors=Vectors(bytes=standalone.VECTOR_BYTES, latency_ns=nanoseconds(near)),
    )
