import re

from piq_hw.runtime import builds, recipe
from piq_hw.toolchain.programs import find_program, run

# libgcc's arithmetic on doubles and on 64-bit integers.
COMPILER_HELPER = re.compile(r"__[a-z]+(df|di|sf|si)[0-9]?")


def test_the_core_needs_only_four_functions_and_keeps_no_state(tmp_path):
    rv32imafc = ["-target", "riscv32-freestanding", "-mcpu=generic_rv32+m+a+f+c"]
    sources = recipe.core_arguments(builds.firmware_folder())
    arguments = [*sources, *rv32imafc, "-Os", "-Werror", "-r", "-nostdlib", "-o", "core.o"]
    core = builds.build_firmware(builds.cross_compiler, arguments) / "core.o"
    listing = run("nm", [find_program("nm"), core], tmp_path)
    kinds = {line.split()[-1]: line.split()[-2] for line in listing.splitlines()}
    assert kinds["piq_generate"] == kinds["piq_open"] == "T"
    needed = {n for n, kind in kinds.items() if kind == "U" and not COMPILER_HELPER.fullmatch(n)}
    assert needed <= {"memcpy", "memmove", "memset", "memcmp"}
    assert not [name for name, kind in kinds.items() if kind in "bBdDsSC"]
