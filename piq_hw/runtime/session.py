"""An image and its arena on a machine."""

import threading
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from piq_hw.errors import InputError
from piq_hw.formats.caches import get_cache_format
from piq_hw.runtime.image import Entry, ImagePlan, Matrix
from piq_hw.runtime.machines import Machine, open_machine

MAX_THREADS = 255


class Session:
    machine: Machine
    kernels: str
    accelerator: tuple[int, int] = (0, 0)
    """The addresses of a function that does the products, and of its argument."""

    def __init__(
        self, backend: str, plan: ImagePlan, after_each: Callable[[], None] = lambda: None
    ) -> None:
        self.machine, self.kernels = open_machine(backend, plan.size)
        self._image = self.machine.allocate(plan.size)
        plan.write(self._image.data, after_each, stored=False)
        self._kernels = self.machine.holding(self.kernels.encode() + b"\0")

    def start(
        self, *, threads: int | None, context: int = 0, batch: int = 0, cache: str = "float32"
    ) -> None:
        """Later calls of the machine go to this session. None takes a thread for each core."""
        if threads is not None and threads not in range(1, MAX_THREADS + 1):
            raise InputError(f"threads is {threads}. Give 1 to {MAX_THREADS}.")
        size = self.machine.call(
            "arena_bytes",
            image=self._image.address,
            image_bytes=len(self._image.data),
            kernels=self._kernels.address,
            threads=int(threads or 0),
            context=context,
            batch=batch,
            cache=get_cache_format(cache).number,
            accelerator=self.accelerator[0],
            accelerator_user=self.accelerator[1],
        )
        arena = self.machine.allocate(size)
        handle = self.machine.call("start", arena=arena.address, arena_bytes=size)
        self.machine.call("reset", session=handle)
        # Only now, since a start that fails leaves the machine in the arena before.
        self._arena = arena


class Product:
    """One matrix, laid out for a back end."""

    def __init__(self, backend: str, matrix: Matrix, accelerator: tuple[int, int] = (0, 0)) -> None:
        rows, columns = matrix.shape
        entry = Entry(
            matrix.shape, matrix.format, lambda: matrix, matrix.transform.gain is not None
        )
        self._session = Session(backend, ImagePlan([entry]))
        self._session.accelerator = accelerator
        self._threads: int | None = None
        self._input, self._output = (self._session.machine.allocate(4 * n) for n in (columns, rows))
        self._x, self._y = self._input.data.view(np.float32), self._output.data.view(np.float32)
        self._lock = threading.Lock()

    def __call__(
        self, x: NDArray[np.float32], threads: int, repeats: int = 1
    ) -> NDArray[np.float32]:
        with self._lock:
            if threads != self._threads:
                self._session.start(threads=threads)
                self._threads = threads
            self._x[:] = x
            self._session.machine.call(
                "multiply", input=self._input.address, output=self._output.address, count=repeats
            )
            return self._y.copy()
