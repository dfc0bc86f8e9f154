"""The runtime, built for this machine, for 64-bit Arm and for WebAssembly."""

import platform
import sys
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from piq_hw.files import shipped
from piq_hw.runtime import recipe
from piq_hw.toolchain.builds import cached_build
from piq_hw.toolchain.includes import compiled_sources
from piq_hw.toolchain.programs import find_program, require_module, run

WASM_FLAGS = (
    "-target",
    "wasm32-freestanding",
    "-msimd128",
    "-mbulk-memory",
    "-Wl,--no-entry",
    "-s",
)


def firmware_folder() -> Path:
    return shipped("firmware")


def c_compiler() -> list[str]:
    return [find_program("cc")]


def cross_compiler() -> list[str]:
    require_module("ziglang")
    return [sys.executable, "-P", "-m", "ziglang", "cc"]


def build_firmware(compiler: Callable[[], list[str]], arguments: Sequence[str]) -> Path:
    """The folder in which the compiler ran."""
    firmware, sources = firmware_folder(), compiled_sources(arguments)
    placeless = [argument.replace(str(firmware), "") for argument in arguments]
    inputs: list[str | bytes] = [platform.machine(), compiler.__name__, *placeless, *sources]
    return cached_build(
        "runtimes", inputs, lambda folder: run("the C compiler", [*compiler(), *arguments], folder)
    )


@cache
def native_library() -> Path:
    if (in_wheel := shipped(recipe.LIBRARY)).is_file():
        return in_wheel
    return build_firmware(c_compiler, recipe.library_arguments(firmware_folder())) / recipe.LIBRARY


@cache
def arm_server() -> Path:
    firmware = firmware_folder()
    arguments = [*recipe.host_arguments(firmware), str(firmware / "ports/host/server.c")]
    return (
        build_firmware(
            cross_compiler, [*arguments, "-target", "aarch64-linux-musl", "-o", "server"]
        )
        / "server"
    )


@cache
def wasm_module() -> Path:
    arguments = [*recipe.host_arguments(firmware_folder(), threads=False), *WASM_FLAGS, "-rdynamic"]
    return build_firmware(cross_compiler, [*arguments, "-o", "host.wasm"]) / "host.wasm"
