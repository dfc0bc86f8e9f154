"""Verilog to one C++ source. Verilator's own makefile refuses paths with spaces."""

from collections.abc import Sequence
from pathlib import Path

from piq_hw.toolchain.programs import find_program, run


def verilate(folder: Path, top: str, arguments: Sequence[str]) -> list[str]:
    """Write `design.cpp` in a folder that has no other C++, and give the compiler's flags."""
    verilator = find_program("verilator")
    options = ["--cc", "--Mdir", ".", "-O3", "-Wno-fatal", "--top-module", top]
    run("Verilator", [verilator, *options, *arguments], folder)
    parts = [*sorted(p.name for p in folder.glob("*.cpp")), "verilated.cpp"]
    unity = "".join(f'#include "{name}"\n' for name in (*parts, "verilated_threads.cpp"))
    (folder / "design.cpp").write_text(unity, encoding="utf-8")
    root = run("Verilator", [verilator, "--getenv", "VERILATOR_ROOT"], folder).strip()
    headers = ["-isystem", f"{root}/include", "-isystem", f"{root}/include/vltstd"]
    return ["-DVL_TIME_CONTEXT", *headers]
