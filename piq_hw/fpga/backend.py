"""The back end `rtl`: the runtime on this machine, with every product on a simulated board."""

from collections.abc import Sequence

import numpy as np

from piq_hw.errors import InputError
from piq_hw.fpga.board import SimulatedBoard
from piq_hw.fpga.choice import place_weights
from piq_hw.hardware.image import Matrix, Read
from piq_hw.hardware.stream import Codes
from piq_hw.runtime import image
from piq_hw.runtime.names import DEFAULT_BACKEND, split_backend
from piq_hw.runtime.session import Product
from piq_hw.targets.loading import load_fpga_target

DEFAULT_TARGET = "kv260"


def loaded_board(backend: str, matrices: Sequence[Matrix], read: Read) -> SimulatedBoard:
    """`rtl:arty-a7` names the target too."""
    target = load_fpga_target(split_backend(backend)[1] or DEFAULT_TARGET)
    placement = place_weights(target, matrices)
    if not placement.fits:
        raise InputError(placement.shortfall())
    plan = placement.image
    board, memory = SimulatedBoard(plan.accelerator), np.zeros(plan.size, np.uint8)
    plan.write(memory, read)
    board.load(memory, plan.vector_bytes)
    return board


class RtlProduct(Product):
    def __init__(self, backend: str, matrix: image.Matrix, codes: Codes) -> None:
        self._board = loaded_board(
            backend,
            [Matrix("matrix", "matrix", *matrix.shape, matrix.format)],
            lambda _, start, stop: (codes[start:stop], matrix.scales[start:stop]),
        )
        super().__init__(DEFAULT_BACKEND, matrix, self._board.hook)
