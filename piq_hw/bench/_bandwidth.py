"""How fast this machine reads its memory."""

import time

from piq_hw.runtime.machines import NativeMachine

_BYTES = 1 << 29
"""Far more than any cache holds."""


def read_bandwidth(threads: int) -> float:
    """Bytes a second: the best of several tries, at one to eight streams a thread."""
    machine = NativeMachine()
    memory = machine.allocate(_BYTES)
    memory.data[:] = 1
    times = []
    for streams in (1, 2, 4, 8) * 4:
        start = time.perf_counter()
        machine.call("read", input=memory.address, count=_BYTES, threads=threads, outputs=streams)
        times.append(time.perf_counter() - start)
    return _BYTES / min(times)
