"""Stands in for a 32-bit `micropython`: on_rv32.py [-X OPTION] SCRIPT ARGUMENTS...

CPython runs the script, but each viper function is the rv32imc machine code that mpy-cross makes of
it, in Unicorn. A write just outside a buffer fails, and so does a call into MicroPython's runtime
for anything but arguments, results and division.
"""

import ast
import builtins
import ctypes
import gc
import io
import os
import runpy
import struct
import subprocess
import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import unicorn
from unicorn import riscv_const

CODE, TABLES, DATA, DATA_BYTES = 0x10000, 0x100000, 0x48000000, 1 << 25
# What the machine code reads: from its function object to the context, its tables and the runtime.
FUNCTION, CONTEXT, OBJECTS, RUNTIME, ARGUMENTS = (TABLES + 0x400 * n for n in range(5))
STACK_TOP = TABLES + 0x10000
IDENTITY, DIVIDE, END = CODE, CODE + 8, CODE + 16
RETURN, DIV = 0x00008067, 0x02B54533
CONVERSIONS, FLOOR_DIVIDE = (3, 4), 46
FENCE = bytes(range(1, 129))
VIPER = 2


class Mpy(io.BytesIO):
    """A .mpy file of version 6."""

    def number(self):
        value = 0
        while True:
            byte = self.read(1)[0]
            value = value << 7 | byte & 127
            if byte < 128:
                return value

    def skip_object(self):
        if (kind := self.read(1)[0]) == 10:
            for _ in range(self.number()):
                self.skip_object()
        elif kind > 4:
            self.read(self.number() + (kind < 7))

    def viper_codes(self):
        start = self.number()
        code = self.read(start >> 3)
        if start & 3 == VIPER:
            self.number()
            yield code
        for _ in range(self.number() if start & 4 else 0):
            yield from self.viper_codes()


@cache
def machine_codes(path):
    command = [os.environ["MPY_CROSS"], "-march=rv32imc", "-o", "-", path]
    file = Mpy(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    assert file.read(4)[:2] == b"M\x06"
    names, objects = file.number(), file.number()
    for _ in range(names):
        if not (size := file.number()) & 1:
            file.read(size // 2 + 1)
    for _ in range(objects):
        file.skip_object()
    functions = [f for f in ast.parse(Path(path).read_text()).body if vars(f).get("decorator_list")]
    return dict(zip((f.name for f in functions), file.viper_codes(), strict=True))


def address_of(view):
    return ctypes.addressof(ctypes.c_char.from_buffer(view))


class Core:
    def __init__(self):
        self.cpu = cpu = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
        cpu.mem_map(CODE, 0x10000, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        writable = unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE
        cpu.mem_map(TABLES, STACK_TOP - TABLES, writable)
        self.memory = (ctypes.c_char * DATA_BYTES)()
        cpu.mem_map_ptr(DATA, DATA_BYTES, writable, self.memory)
        self.data = memoryview(self.memory).cast("B")
        self.put(CODE, RETURN, 0, DIV, RETURN)
        self.put(FUNCTION, *[CONTEXT] * 4)
        self.put(CONTEXT, *[OBJECTS] * 8)
        self.put(OBJECTS, *[RUNTIME] * 256)
        for entry in CONVERSIONS:
            self.put(RUNTIME + 4 * entry, IDENTITY)
        self.put(RUNTIME + 4 * FLOOR_DIVIDE, DIVIDE)
        self.free = CODE + 0x100

    def put(self, address, *words):
        self.cpu.mem_write(address, struct.pack(f"<{len(words)}I", *words))

    def viper(self, function):
        code, entry = machine_codes(function.__code__.co_filename)[function.__name__], self.free
        self.cpu.mem_write(entry, code)
        self.free += len(code) + -len(code) % 4
        return lambda *arguments: self.call(entry, arguments)

    def call(self, entry, arguments):
        copies, words, free = {}, [], 0
        for argument in arguments:
            if isinstance(argument, int):
                assert abs(argument) < 1 << 31
                words.append(argument & 0xFFFFFFFF)
                continue
            view = memoryview(argument)
            if id(view.obj) not in copies:
                whole = memoryview(view.obj).cast("B")
                end = free + len(whole) + 2 * len(FENCE)
                self.data[free:end] = FENCE + whole + FENCE
                copies[id(view.obj)], free = (whole, free + len(FENCE)), end + -end % 4
            whole, start = copies[id(view.obj)]
            words.append(DATA + start + address_of(view) - address_of(whole))
        self.put(ARGUMENTS, *words)
        registers = {"A0": FUNCTION, "A1": len(words), "A2": 0, "A3": ARGUMENTS}
        registers |= {"SP": STACK_TOP, "RA": END}
        for name, value in registers.items():
            self.cpu.reg_write(getattr(riscv_const, f"UC_RISCV_REG_{name}"), value)
        self.cpu.emu_start(entry, END)
        for whole, start in copies.values():
            end = start + len(whole)
            assert self.data[start - len(FENCE) : start] == FENCE == self.data[end:][: len(FENCE)]
            whole[:] = self.data[start:end]
        return self.cpu.reg_read(riscv_const.UC_RISCV_REG_A0)


if __name__ == "__main__":
    sys.modules["micropython"] = SimpleNamespace(viper=Core().viper, const=lambda value: value)
    vars(builtins).update(dict.fromkeys(("uint", "ptr8", "ptr16", "ptr32")))
    gc.mem_free = lambda: DATA_BYTES
    sys.argv = sys.argv[3 if sys.argv[1] == "-X" else 1 :]
    sys.path[0:1] = [str(Path(sys.argv[0]).parent), *os.environ.get("MICROPYPATH", "").split(":")]
    sys.dont_write_bytecode = True
    runpy.run_path(sys.argv[0], run_name="__main__")
