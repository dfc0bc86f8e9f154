"""The runtime on an emulated device, with storage behind its pager."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from enum import IntEnum, auto
from typing import cast

import numpy as np

from piq_hw.errors import InputError
from piq_hw.formats.caches import get_cache_format
from piq_hw.runtime.image import Bytes, ImagePlan
from piq_hw.runtime.layout import LINE_BYTES
from piq_hw.runtime.machines import Buffer
from piq_hw.runtime.placement import (
    LEAST_SHARED_WEIGHTS,
    RAMS,
    Placement,
    capacities,
    reserved_bytes,
)
from piq_hw.runtime.rv32.emulator import Emulator
from piq_hw.runtime.rv32.program import Program, runtime_program
from piq_hw.targets.loading import load_target, with_psram
from piq_hw.targets.schema import McuTarget

_NO_PAGE = 0xFFFF_FFFF
_IN_FLIGHT = 0x5A


class Services(IntEnum):
    """As in `firmware/ports/emulator/device.c`."""

    START_READ = 0
    WAIT_FOR_READ = auto()
    ON_CORE = auto()
    JOIN_CORES = auto()
    TEXT = auto()


@dataclass(frozen=True)
class Counts:
    instructions: int = 0
    """On all cores together."""
    serial_instructions: int = 0
    """Counting only the busier core wherever they work side by side."""
    bytes_read: int = 0
    """From storage."""

    def __sub__(self, other: "Counts") -> "Counts":
        return Counts(*(a - b for a, b in zip(astuple(self), astuple(other), strict=True)))


class Device:
    def __init__(self, emulator: Emulator, storage: Bytes, cores: int = 1) -> None:
        self.emulator, self._storage, self.cores = emulator, storage, cores
        self.on_text: Callable[[bytes], bool] = lambda text: True
        self._reading: tuple[int, Buffer] | None = None
        self._bytes_read = self._overlapped = 0
        self._busy = Counter[int]()
        self._core: int | None = None
        self._task_began = 0

    @property
    def counts(self) -> Counts:
        """Since the device was made."""
        instructions = self.emulator.instructions
        return Counts(instructions, instructions - self._overlapped, self._bytes_read)

    def open(
        self,
        resident: Buffer,
        buffers: Sequence[Buffer] = (),
        page_pointers: Buffer | None = None,
    ) -> None:
        """Loads the image's start. Without two buffers for pages, that must be all of it."""
        resident.data[:] = self._storage[: len(resident.data)]
        paging = [*(b.address for b in buffers), len(buffers[0].data)] if buffers else [0, 0, 0]
        pointers = page_pointers.address if page_pointers else 0
        self.check("open", resident.address, len(resident.data), *paging, pointers)

    def pin(self, page: int, memory: Buffer) -> None:
        self.check("pin", page, memory.address, len(memory.data))

    def start(
        self,
        arena: Buffer,
        bulk: Buffer | None = None,
        *,
        context: int = 0,
        batch: int = 0,
        cache: str = "float32",
        table_bytes: int = 0,
    ) -> None:
        number = get_cache_format(cache).number
        self.call("choose", context, batch, number, self.cores, LEAST_SHARED_WEIGHTS, table_bytes)
        second = (bulk.address, len(bulk.data)) if bulk else (0, 0)
        self.check("start", arena.address, len(arena.data), *second)
        self.arena = arena

    def call(self, operation: str, *arguments: int) -> int:
        return self.emulator.call(f"device_{operation}", *arguments, serve=self._serve)

    def check(self, operation: str, *arguments: int) -> None:
        """For an operation that gives a status."""
        if status := self.call(operation, *arguments):
            constants = self.emulator.program.constants
            start = self.call("status_text", status) - constants.address
            text = constants.data[start:].partition(b"\0")[0].decode()
            page = self.call("failed_page")
            raise InputError(f"{text}." if page == _NO_PAGE else f"{text} (page {page}).")

    def _serve(self, service: int, first: int, second: int, third: int) -> int:
        match service:
            case Services.START_READ:
                # Until the read is waited for, the buffer holds neither the old page nor the new.
                self._reading = first * LINE_BYTES, self.emulator.at(second, third)
                self._reading[1].data[:] = _IN_FLIGHT
            case Services.WAIT_FOR_READ:
                return self._finish_read()
            case Services.ON_CORE:
                self._switch_core(first)
            case Services.JOIN_CORES:
                self._switch_core(None)
                self._overlapped += self._busy.total() - max(self._busy.values())
                self._busy.clear()
            case Services.TEXT:
                return self.on_text(
                    self.emulator.at(first, second).data.tobytes() if second else b""
                )
        return 0

    def _finish_read(self) -> int:
        if not self._reading:
            return -1
        (offset, buffer), self._reading = self._reading, None
        found = self._storage[offset : offset + len(buffer.data)]
        np.copyto(buffer.data[: len(found)], found)
        self._bytes_read += len(found)
        return len(found)

    def _switch_core(self, core: int | None) -> None:
        now = self.emulator.instructions
        if self._core is not None:
            self._busy[self._core] += now - self._task_began
        self._core, self._task_began = core, now


def emulated_target(psram: int | None = None) -> McuTarget:
    """`psram` is in MiB."""
    return cast(McuTarget, with_psram(load_target("esp32-p4"), psram))


def written(image: ImagePlan, after_each: Callable[[], None] = lambda: None) -> Bytes:
    storage = np.zeros(image.size, np.uint8)
    image.write(storage, after_each)
    return storage


def power_on(
    target: McuTarget, storage: Bytes, cores: int | None = None, program: Program | None = None
) -> Device:
    cores = target.cpu.cores if cores is None else cores
    if cores not in range(1, target.cpu.cores + 1):
        raise InputError(
            f"threads is {cores}. Give 1 to {target.cpu.cores}, the cores of {target.name}."
        )
    emulator = Emulator(program or runtime_program(), {at: capacities(target)[at] for at in RAMS})
    return Device(emulator, storage, int(cores))


def boot(
    placement: Placement, storage: Bytes, cores: int | None = None, program: Program | None = None
) -> Device:
    """As the firmware does: take the blocks, open the image, pin pages and start a session."""
    target = placement.target
    device = power_on(target, storage, cores, program)
    emulator = device.emulator
    for place in {block.place for block in placement.blocks.values()}:
        emulator.allocate(place, reserved_bytes(target, place))
    blocks = {name: emulator.allocate(b.place, b.size) for name, b in placement.blocks.items()}
    device.open(blocks["resident"], (blocks["buffer_0"], blocks["buffer_1"]), blocks["pin_table"])
    for number, (page, place) in enumerate(
        zip(placement.image.pages, placement.pages, strict=True)
    ):
        if place in RAMS:
            device.pin(number, emulator.allocate(place, page.size))
    device.start(
        blocks["arena"],
        blocks["bulk"],
        context=placement.context,
        batch=placement.batch,
        cache=placement.cache,
        table_bytes=placement.table_bytes,
    )
    return device
