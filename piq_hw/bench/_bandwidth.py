"""How fast this machine reads its memory."""

from collections.abc import Callable
from functools import partial

from piq_hw.bench._measure import best_times
from piq_hw.runtime.machines import NativeMachine

READ_BYTES = 1 << 29
"""Far more than any cache holds."""


class Reader:
    """Reads the same memory in several ways, of which the fastest counts."""

    def __init__(self) -> None:
        self._machine = NativeMachine()
        self._memory = self._machine.allocate(READ_BYTES)
        self._memory.data[:] = 1

    def ways(self, threads: int) -> list[Callable[[], object]]:
        """One to eight streams a thread."""
        return [partial(self._read, threads, streams) for streams in (1, 2, 4, 8)]

    def _read(self, threads: int, streams: int) -> None:
        start = self._memory.address
        self._machine.call("read", input=start, count=READ_BYTES, threads=threads, outputs=streams)


def read_bandwidth(threads: int) -> float:
    """Bytes a second."""
    return READ_BYTES / min(best_times(4, *Reader().ways(threads)))
