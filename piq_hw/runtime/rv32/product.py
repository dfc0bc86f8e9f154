"""One matrix on the emulated device."""

import threading
from functools import partial

import numpy as np
from numpy.typing import NDArray

from piq_hw.runtime.arena import session_bytes
from piq_hw.runtime.image import Bytes, Contents, Entry, ImagePlan, Matrix
from piq_hw.runtime.planner import Planner
from piq_hw.runtime.rv32.device import Counts, Device, boot, emulated_target, power_on, written
from piq_hw.runtime.rv32.kernels import prepared_bytes, useful_table_sizes
from piq_hw.runtime.rv32.program import Program


class Rv32Product:
    """It lies in PSRAM if it fits, as one page unless `page_bytes` are given. Else it streams."""

    counts = Counts()
    """Of the latest product."""

    def __init__(
        self, matrix: Matrix, page_bytes: int | None = None, program: Program | None = None
    ) -> None:
        has_gain, target = matrix.transform.gain is not None, emulated_target()
        entries = [Entry(matrix.shape, matrix.format, lambda: matrix, has_gain)]
        whole = ImagePlan(entries, page_bytes=page_bytes)
        if whole.size <= target.psram.bytes:
            self._boot = partial(_boot_whole, whole, written(whole), program=program)
        else:
            placement = Planner(Contents(entries), None, page_bytes=page_bytes).require(target, 0)
            self._boot = partial(boot, placement, written(placement.image), program=program)
        self._shape, self._lock = matrix.shape, threading.Lock()
        self._cores: int | None = None

    def __call__(self, x: NDArray[np.float32], threads: int) -> NDArray[np.float32]:
        with self._lock:
            if self._cores is None or threads != self._cores:
                self.device, self._cores = self._boot(threads), threads
                self._y, self._x = (self.device.emulator.window(4 * n) for n in self._shape)
            self._x.data.view(np.float32)[:] = x
            before = self.device.counts
            self.device.check("multiply", 0, self._x.address, self._y.address)
            self.counts = self.device.counts - before
            return self._y.data.view(np.float32).copy()


def _boot_whole(image: ImagePlan, storage: Bytes, cores: int, program: Program | None) -> Device:
    target, (entry,) = emulated_target(), filter(None, image.entries)
    device = power_on(target, storage, cores, program)
    device.open(device.emulator.allocate("psram", image.size))
    own = sum(
        session_bytes(None, entry.shape[1], context=0, cache="", batch=1, threads=device.cores)
    )
    sizes = {n: own + prepared_bytes([entry], 1, n) for n in useful_table_sizes([entry])}
    table_bytes = next(n for n, size in sizes.items() if size <= target.ram.bytes)
    device.start(device.emulator.allocate("ram", sizes[table_bytes]), table_bytes=table_bytes)
    return device
