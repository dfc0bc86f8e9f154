"""The instructions that a program runs, from QEMU's log of the blocks that it enters."""

import re
import tempfile
import weakref
from collections import Counter

from piq_hw.errors import ToolError
from piq_hw.toolchain.programs import find_program

_LISTING = re.compile(rb"^IN: .*\n((?:0x.*\n)+)", re.MULTILINE)
# The bytes of a long x86 instruction run on into a line that has no mnemonic.
_INSTRUCTION = re.compile(rb"^0x(\w+):  [0-9a-f]+(?: [0-9a-f]{2})*  +(\S+)", re.MULTILINE)
_ENTERED = re.compile(rb"^Trace .*?/(\w+)/", re.MULTILINE)


class Trace:
    def __init__(self, architecture: str, core: str) -> None:
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._log.close)
        self._blocks: dict[int, list[str]] = {}
        logging = ("-d", "in_asm,exec,nochain", "-D", self._log.name)
        self.emulator = [find_program(f"qemu-{architecture}"), "-cpu", core, *logging]
        """What to put before the program's own command."""

    def last_call(self, function: str) -> Counter[str]:
        """How often each mnemonic ran in `main`'s latest call of this function."""
        log = self._log.read()
        for listing in _LISTING.findall(log):
            if found := _INSTRUCTION.findall(listing):
                self._blocks[int(found[0][0], 16)] = [name.decode() for _, name in found]
        inside = log.rfind(f"] {function}\n".encode())
        start, stop = log.rfind(b"] main\n", 0, inside), log.find(b"] main\n", inside)
        if not self._blocks or min(inside, start, stop) < 0:
            raise ToolError(f"QEMU's log does not list {function}. Use a QEMU built with Capstone.")
        mnemonics = Counter[str]()
        for address, times in Counter(_ENTERED.findall(log, start, stop)[:-1]).items():
            for name in self._blocks[int(address, 16)]:
                mnemonics[name] += times
        return mnemonics
