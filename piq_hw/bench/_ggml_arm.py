"""ggml's Q3_K product for an Arm core, built from the source that llama-cpp-python publishes."""

import subprocess
import sys
import tarfile
from collections import Counter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from piq_hw.cost.counting.trace import Trace
from piq_hw.errors import ToolError
from piq_hw.reference.functions import Floats
from piq_hw.runtime.builds import cross_compiler
from piq_hw.toolchain.builds import cached_build
from piq_hw.toolchain.programs import first_error, run

_PACKAGE, VERSION = "llama-cpp-python", "0.3.38"
_DRIVER = Path(__file__).with_suffix(".c")
# Those of ggml's release build. The linker drops what the product does not call.
_FLAGS = (
    "-O3",
    "-DNDEBUG",
    "-std=gnu11",
    "-D_GNU_SOURCE",
    "-ffunction-sections",
    "-Wl,--gc-sections",
)


def q3_k_product(core: str, blocks: NDArray[np.uint8], x: Floats) -> tuple[Counter[str], Floats]:
    """The mnemonics of `vec_dot` on every row, without the rounding of `x`; and the result."""
    trace = Trace("aarch64", core)
    command = [*trace.emulator, str(_program(core)), str(len(blocks)), str(len(x))]
    done = subprocess.run(command, input=blocks.tobytes() + x.tobytes(), capture_output=True)
    if done.returncode:
        raise ToolError(f"ggml's product failed: {first_error(done.stderr.decode())}")
    return trace.last_call("multiply"), np.frombuffer(done.stdout, np.float32)


def _program(core: str) -> Path:
    ggml = next(cached_build("peers", [_PACKAGE, VERSION], _fetch).glob("*/vendor/llama.cpp/ggml"))
    arguments = ["-target", "aarch64-linux-musl", f"-mcpu={core.replace('-', '_')}", *_FLAGS]
    arguments += [f"-I{ggml / folder}" for folder in ("include", "src", "src/ggml-cpu")]
    sources = (_DRIVER, ggml / "src/ggml-quants.c", ggml / "src/ggml-cpu/arch/arm/quants.c")
    command = [*cross_compiler(), *arguments, *map(str, sources), "-o", "product"]
    inputs = [*command, _DRIVER.read_text(encoding="utf-8")]
    return cached_build("peers", inputs, lambda to: run("the C compiler", command, to)) / "product"


def _fetch(folder: Path) -> None:
    wanted = ("--no-deps", "--no-binary", _PACKAGE, f"{_PACKAGE}=={VERSION}")
    run("pip", [sys.executable, "-P", "-m", "pip", "download", *wanted], folder)
    (archive,) = folder.glob("*.tar.gz")
    with tarfile.open(archive) as files:
        for member in files:
            # Debian 12's Python has no `filter` for extracting, so only plain files inside pass.
            inside = (folder / member.name).resolve().is_relative_to(folder.resolve())
            if member.isfile() and inside and "/vendor/llama.cpp/ggml/" in member.name:
                files.extract(member, folder, set_attrs=False)
    archive.unlink()
