"""The most stack that a call can take, from the compiler's frame sizes and the call graph."""

from collections import defaultdict
from functools import cache
from io import BytesIO

from piq_hw.errors import ToolError
from piq_hw.runtime.rv32.isa import Jump, decode, instructions_of
from piq_hw.runtime.rv32.program import Function, Program

NESTED_POINTERS = 3
"""Calls through pointers nest this deep in the runtime: the threads' `run`, a task, a kernel."""
_CALLS = (17, 18, 19, 45)  # R_RISCV_JAL, _CALL, _CALL_PLT and _RVC_JUMP
_FAR_CALLS = (18, 19)


def worst_stack_bytes(program: Program, entry: str) -> int:
    """A call through a pointer is taken to reach any function whose address is ever taken."""
    frames = _frames(program)
    callees, pointed_at, far_calls = _references(program)
    indirect = {
        program.function_at(address)
        for offset, bits in instructions_of(program.code.data)
        if isinstance(jump := decode(bits), Jump)
        and jump.through_pointer
        and (address := program.code.address + offset) not in far_calls
    }
    entered: set[tuple[Function, int]] = set()

    @cache
    def depth(function: Function, pointers: int) -> int:
        if (function, pointers) in entered:
            raise ToolError(f"{function.name} is recursive, so its stack has no bound.")
        entered.add((function, pointers))
        below = [depth(callee, pointers) for callee in callees[function]]
        if pointers and function in indirect:
            below += [depth(target, pointers - 1) for target in pointed_at]
        return frames[function.address] + max(below, default=0)

    return depth(program.function_at(program.addresses[entry]), NESTED_POINTERS)


def _frames(program: Program) -> dict[int, int]:
    from elftools.common.construct_utils import ULEB128

    data = program.elf.get_section_by_name(".stack_sizes").data()
    records, frames = BytesIO(data), {}
    while address := records.read(4):
        frames[int.from_bytes(address, "little")] = ULEB128("size").parse_stream(records)
    return frames


def _references(program: Program) -> tuple[dict[Function, set[Function]], set[Function], set[int]]:
    """Whom each function calls; whose address is taken; where `jalr` is half of a direct call."""
    symbols = program.elf.get_section_by_name(".symtab")
    starts = {function.address: function for function in program.functions}
    callees: dict[Function, set[Function]] = defaultdict(set)
    pointed_at, far_calls = set(), set()
    for name in (".rela.text", ".rela.rodata", ".rela.data"):
        section = program.elf.get_section_by_name(name)
        for relocation in section.iter_relocations() if section else ():
            symbol, kind = symbols.get_symbol(relocation["r_info_sym"]), relocation["r_info_type"]
            if symbol["st_info"]["type"] != "STT_FUNC":
                continue
            if kind in _CALLS:
                callees[program.function_at(relocation["r_offset"])].add(starts[symbol["st_value"]])
            else:
                pointed_at.add(starts[symbol["st_value"]])
            if kind in _FAR_CALLS:
                far_calls.add(relocation["r_offset"] + 4)
    return callees, pointed_at, far_calls
