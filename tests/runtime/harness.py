"""Builds and runs harness.c."""

import subprocess
from functools import cache
from pathlib import Path

from piq_hw.firmware.image import plan_device_image, write_image
from piq_hw.runtime import builds, recipe
from piq_hw.toolchain.programs import find_program
from tests.inference.models import CONFIGS, quantized, random_checkpoint

HERE = Path(__file__).parent
# Optimized, the unrolled kernels take minutes to compile with these checks.
SANITIZED = ("-O0", "-g1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")


def clang():
    return [find_program("clang")]


def gcc():
    return [find_program("gcc")]


@cache
def build(compiler=clang, flags=SANITIZED, main=("harness.c",)):
    firmware = builds.firmware_folder()
    own = [HERE / name for name in (*main, "guarded.c", "mocks.c", "damage.c", "plain_crc.c")]
    posix = firmware / "ports/posix"
    arguments = [*recipe.core_arguments(firmware), *map(str, [*sorted(posix.glob("*.c")), *own])]
    arguments += [f"-I{posix}", "-Werror", *flags, "-pthread", "-lm", "-o", "harness"]
    return builds.build_firmware(compiler, arguments) / "harness"


def with_image(folder, config=CONFIGS["llama"], format="piq3", page_bytes=None, **options):
    model = quantized(random_checkpoint(folder, config), format, **options)
    write_image(model.file, plan_device_image(model.file, page_bytes=page_bytes), folder / "image")
    return model


def run(folder, program=None, status=0, **options):
    words = [f"{name}={value}" for name, value in options.items()]
    command = [*(program or [build()]), *words]
    result = subprocess.run(command, cwd=folder, capture_output=True, timeout=600)
    assert result.returncode == status, result.stderr.decode(errors="replace")
    return result
