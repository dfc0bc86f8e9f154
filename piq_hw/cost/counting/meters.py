"""Machines that count the instructions of each call of the runtime."""

from collections import Counter
from collections.abc import Callable
from functools import cache

import numpy as np

from piq_hw.cost.counting.trace import Trace
from piq_hw.formats.caches import get_cache_format
from piq_hw.reference.functions import Floats
from piq_hw.runtime import builds, recipe
from piq_hw.runtime.image import Entry, ImagePlan, Matrix
from piq_hw.runtime.machines import Buffer, EmulatedArm, WasmMachine

CORES = {
    "neon-sdot": ("aarch64", "cortex-a76"),
    "neon": ("aarch64", "cortex-a72"),
    "avx2": ("x86_64", "max"),
}
_FUEL = 1 << 62


@cache
def _server(architecture: str) -> str:
    if architecture == "aarch64":
        return str(builds.arm_server())
    firmware = builds.firmware_folder()
    arguments = [*recipe.host_arguments(firmware), str(firmware / "ports/host/server.c")]
    arguments += ["-target", f"{architecture}-linux-musl", "-o", "server"]
    return str(builds.build_firmware(builds.cross_compiler, arguments) / "server")


def skip_to(
    position: int, arena: Buffer, feed: Callable[[], object], reset: Callable[[], object]
) -> None:
    """Feeding a whole context would be slow, and the cache's values hardly change a count. So move
    the position of the session, which is the one word that a reset changes."""
    feed()
    words = arena.data[: len(arena.data) // 4 * 4].view(np.uint32)
    before = words.copy()
    reset()
    (place,) = np.flatnonzero(words != before)
    words[place] = position
    # A coded cache's centre catches up with the jump, which no real token pays for.
    feed()
    words[place] = position


class _Traced(EmulatedArm):
    def __init__(self, architecture: str, core: str) -> None:
        self._trace = Trace(architecture, core)
        super().__init__(command=[*self._trace.emulator, _server(architecture)])

    def counted(self, operation: str, **fields: int) -> Counter[str]:
        self.call(operation, **fields)
        return self._trace.last_call("piq_host_call")


class _Fuelled(WasmMachine):
    def __init__(self) -> None:
        super().__init__(metered=True)
        self._store.set_fuel(_FUEL)

    def counted(self, operation: str, **fields: int) -> Counter[str]:
        self._store.set_fuel(_FUEL)
        self.call(operation, **fields)
        return Counter(fuel=_FUEL - self._store.get_fuel())


class Meter:
    """One set of kernels, on one thread."""

    def __init__(self, kernels: str) -> None:
        self._machine = _Traced(*CORES[kernels]) if kernels in CORES else _Fuelled()
        self._kernels = self._machine.holding(kernels.encode() + b"\0")

    def product(self, matrix: Matrix, x: Floats) -> tuple[Counter[str], Floats]:
        """The mnemonics of one product with the rounding of its input, and its result."""
        has_gain = matrix.transform.gain is not None
        self._start(ImagePlan([Entry(matrix.shape, matrix.format, lambda: matrix, has_gain)]))
        given, y = self._machine.holding(x.tobytes()), self._machine.allocate(4 * matrix.shape[0])
        count = self._machine.counted("multiply", input=given.address, output=y.address, count=1)
        return count, y.data.view(np.float32).copy()

    def token(self, plan: ImagePlan, vocabulary: int, context: int, cache: str) -> int:
        """The instructions that decode the last token of a context, and choose the next."""
        machine, session = self._machine, self._start(plan, context, cache)
        zeros, logits = machine.allocate(64), machine.allocate(4 * vocabulary)
        one = {"input": zeros.address, "output": logits.address, "count": 1, "outputs": 1}
        skip_to(
            context - 1, session, lambda: machine.call("feed", **one), lambda: machine.call("reset")
        )
        return (machine.counted("feed", **one) + machine.counted("sample")).total()

    def _start(self, plan: ImagePlan, context: int = 0, cache: str = "float32") -> Buffer:
        machine = self._machine
        image = machine.allocate(plan.size)
        plan.write(image.data)
        size = machine.call(
            "arena_bytes",
            image=image.address,
            image_bytes=plan.size,
            kernels=self._kernels.address,
            threads=1,
            context=context,
            batch=1,
            cache=get_cache_format(cache).number,
        )
        arena = machine.allocate(size)
        machine.call("reset", session=machine.call("start", arena=arena.address, arena_bytes=size))
        return arena
