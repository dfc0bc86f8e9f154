"""One RV32 core in Unicorn, with memories of fixed sizes. It counts instructions, and traps."""

import ctypes
import mmap
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np

from piq_hw.errors import InputError, ToolError
from piq_hw.runtime import builds
from piq_hw.runtime.machines import Buffer
from piq_hw.runtime.placement import BLOCK_ALIGNMENT, PLACE_NAMES, Place
from piq_hw.runtime.rv32.guarded import MISALIGNED, PROBED, entry_of
from piq_hw.runtime.rv32.program import Program, Section, port_folder
from piq_hw.targets.schema import MAX_PSRAM_MIB
from piq_hw.toolchain.programs import require_module

STACK_BYTES = 4096

_STARTS: dict[Place, int] = {"ram": 0x4FF0_0000, "psram": 0x4800_0000}
"""As on the ESP32-P4."""
_MOST_BYTES = MAX_PSRAM_MIB << 20
_WINDOWS = range(0x6000_0000, 0x7000_0000)
_STACK_START = 0x3000_0000
_MAP_UNIT = 4096
_UNWRITTEN = 0xA5
_FLOATS_ON = 0x6000
_ECALLS = (8, 11)


class _Watch(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_uint64) for name in ("instructions", "code_start", "code_end")),
        *((name, ctypes.c_uint64) for name in ("last_block", "last_address")),
        *((name, ctypes.c_void_p) for name in ("before", "profile")),
    ]


@cache
def _hooks() -> ctypes.CDLL:
    flags = ["-O2", "-shared", "-fPIC", "-nostdlib", "-ffreestanding", "-o", "hooks.so"]
    folder = builds.build_firmware(builds.cross_compiler, [str(port_folder() / "hooks.c"), *flags])
    return ctypes.CDLL(str(folder / "hooks.so"))


class Emulator:
    """Nothing is mapped beside the program, a stack and `memories`, which start full of rubbish."""

    def __init__(
        self, program: Program, memories: Mapping[Place, int], stack_bytes: int = STACK_BYTES
    ) -> None:
        require_module("unicorn")
        import unicorn
        from unicorn import riscv_const

        self.program, self.sizes = program, dict(memories)
        self.used = dict.fromkeys(memories, 0)
        self._engine: Any = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
        self._engine.ctl_set_tlb_mode(unicorn.UC_TLB_VIRTUAL)
        self._engine.reg_write(riscv_const.UC_RISCV_REG_MSTATUS, _FLOATS_ON)
        self._arguments = [getattr(riscv_const, f"UC_RISCV_REG_A{n}") for n in range(8)]
        self._mapped: list[Buffer] = []
        self._next_window = _WINDOWS.start
        self._load(Section(program.guarded.address, program.guarded.data), unicorn.UC_PROT_EXEC)
        self._load(program.constants, unicorn.UC_PROT_READ)
        self._load(program.variables, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
        self._map(PROBED + 1 - _MAP_UNIT, _MAP_UNIT, unicorn.UC_PROT_READ)
        data = unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE
        # It has nothing below it, so that overflow faults.
        self._stack = self._map(_STACK_START, stack_bytes, data).data[:stack_bytes]
        for name, size in memories.items():
            if not 0 <= size <= _MOST_BYTES:
                raise InputError(
                    f"{PLACE_NAMES[name]} has {size:,} bytes. Give up to {MAX_PSRAM_MIB} MiB."
                )
        self._memories = {name: self._map(_STARTS[name], n, data) for name, n in memories.items()}
        self._profile = np.zeros(len(program.guarded.origins), np.uint64)
        self._watch = self._add_watch()

    @property
    def instructions(self) -> int:
        count: int = self._watch.instructions
        return count

    @property
    def stack_bytes_used(self) -> int:
        """Down to the lowest byte that was ever written."""
        written = np.flatnonzero(self._stack != _UNWRITTEN)
        return len(self._stack) - int(written[0]) if len(written) else 0

    def profile(self) -> Counter[str]:
        """The instructions so far, by function."""
        found = Counter[str]()
        for place in np.flatnonzero(self._profile):
            found[self._function_of(int(place))] += int(self._profile[place])
        return found

    def allocate(self, memory: Place, size: int) -> Buffer:
        start = self.used[memory] + -self.used[memory] % BLOCK_ALIGNMENT
        if start + size > self.sizes[memory]:
            raise InputError(
                f"this needs {start + size:,} bytes of {PLACE_NAMES[memory]} or more, and the "
                f"device has {self.sizes[memory]:,}. Use a smaller model, or more memory."
            )
        self.used[memory], whole = start + size, self._memories[memory]
        return Buffer(whole.address + start, whole.data[start : start + size])

    def window(self, size: int) -> Buffer:
        """Memory of the host's, for inputs and results."""
        from unicorn import UC_PROT_READ, UC_PROT_WRITE

        if self._next_window + size + _MAP_UNIT not in _WINDOWS:
            raise InputError("the emulator has 256 MiB for results. Ask for fewer logits at once.")
        whole = self._map(self._next_window, size, UC_PROT_READ | UC_PROT_WRITE)
        self._next_window += len(whole.data) + _MAP_UNIT
        return Buffer(whole.address, whole.data[:size])

    def at(self, address: int, size: int) -> Buffer:
        for whole in self._mapped:
            if 0 <= (start := address - whole.address) <= len(whole.data) - size:
                return Buffer(address, whole.data[start : start + size])
        raise ToolError(f"the RV32 code gave the address {address:#x}, where there is no memory.")

    def call(self, name: str, *arguments: int, serve: Callable[..., int] | None = None) -> int:
        """`serve` answers each `ecall`. It gets a7, then a0 to a2, and gives a0."""
        import unicorn
        from unicorn.riscv_const import UC_RISCV_REG_RA, UC_RISCV_REG_SP

        engine, registers, code = self._engine, self._arguments, self.program.code

        def interrupt(_: Any, cause: int, __: Any) -> None:
            if cause not in _ECALLS or not serve:
                raise self._trap("an illegal instruction" if cause == 2 else f"exception {cause}")
            answer = serve(*(engine.reg_read(registers[n]) for n in (7, 0, 1, 2)))
            engine.reg_write(registers[0], answer & 0xFFFF_FFFF)

        for register, value in zip(registers, arguments, strict=False):
            engine.reg_write(register, value)
        end = code.address + len(code.data)
        engine.reg_write(UC_RISCV_REG_SP, _STACK_START + len(self._stack))
        engine.reg_write(UC_RISCV_REG_RA, end)
        hook = engine.hook_add(unicorn.UC_HOOK_INTR, interrupt)
        try:
            engine.emu_start(entry_of(self.program.addresses[name]), entry_of(end))
        except unicorn.UcError as error:
            raise self._trap(_fault_at(self._watch.last_address, error)) from error
        finally:
            engine.hook_del(hook)
        result: int = engine.reg_read(registers[0])
        return result

    def _trap(self, cause: str) -> ToolError:
        return ToolError(f"RV32 trap in {self._function_of(self._watch.last_block)}: {cause}.")

    def _function_of(self, block: int) -> str:
        return self.program.function_at(int(self.program.guarded.origins[block])).name

    def _map(self, address: int, size: int, access: int) -> Buffer:
        size = max(_MAP_UNIT, size + -size % _MAP_UNIT)
        whole = Buffer(address, np.frombuffer(mmap.mmap(-1, size), np.uint8))
        whole.data[:] = _UNWRITTEN
        self._engine.mem_map_ptr(address, size, access, whole.data.ctypes.data)
        self._mapped.append(whole)
        return whole

    def _load(self, section: Section, access: int) -> None:
        if section.data:
            whole = self._map(section.address, len(section.data), access)
            whole.data[: len(section.data)] = np.frombuffer(section.data, np.uint8)

    def _add_watch(self) -> _Watch:
        """Unicorn's Python interface takes only Python callbacks, so this goes to its C library."""
        import unicorn
        from unicorn.unicorn_py3.unicorn import uclib

        code = self.program.guarded
        watch = _Watch(
            code_start=code.address,
            code_end=code.address + len(code.data),
            before=code.before.ctypes.data,
            profile=self._profile.ctypes.data,
        )
        for kind, hook, first, last in (
            (unicorn.UC_HOOK_BLOCK, "count_block", code.address, watch.code_end - 1),
            (unicorn.UC_HOOK_TLB_FILL, "translate", 0, PROBED),
        ):
            function, handle = ctypes.cast(_hooks()[hook], ctypes.c_void_p), ctypes.c_size_t()
            engine, user = self._engine._uch, ctypes.addressof(watch)
            if uclib.uc_hook_add(engine, ctypes.byref(handle), kind, function, user, first, last):
                raise ToolError("Unicorn refused a hook. Install the version that piq-hw asks for.")
        return watch


def _fault_at(address: int, error: Exception) -> str:
    page = address // _MAP_UNIT
    if page in (probe // _MAP_UNIT for probe in MISALIGNED):
        return "a misaligned access"
    if _STACK_START - _MOST_BYTES <= address < _STACK_START:
        return "stack overflow"
    return f"{error}, near {address:#x}"
