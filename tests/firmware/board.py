"""Builds an ESP32-P4 project for this machine, on the mocks in `esp_idf/`, and talks to it."""

import csv
import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from piq_hw.runtime import recipe
from piq_hw.toolchain.builds import cached_build
from piq_hw.toolchain.programs import run
from tests.runtime import harness

MOCKS = Path(__file__).with_name("esp_idf")
HEADERS = (
    *(f"freertos/{name}" for name in ("FreeRTOS", "idf_additions", "semphr", "task")),
    *(f"esp_{name}" for name in ("heap_caps", "partition", "rom_crc", "timer", "vfs_fat")),
    "driver/sdmmc_host",
    "sd_pwr_ctrl_by_on_chip_ldo",
)
PROMPT = b"\n> "


def build(project, flags=harness.SANITIZED, **settings):
    """`settings` replace the defaults of the project's Kconfig."""
    flags = (*flags, "-DPIQ_SCALAR_ONLY")
    stubs, component = project / "stubs", project / "components/piq"
    for name in HEADERS:
        (stubs / name).parent.mkdir(parents=True, exist_ok=True)
        (stubs / f"{name}.h").write_text('#include "mocks.h"\n')
    menu = (project / "main/Kconfig.projbuild").read_text()
    chosen = dict(re.findall(r"config (\w+)\n.*?default (\w+)", menu, re.DOTALL)) | settings
    defines = (f"#define CONFIG_{name} {value}\n" for name, value in chosen.items() if value != "n")
    (stubs / "sdkconfig.h").write_text("".join(defines))

    # The runtime is the same in every project, so it is compiled once.
    sources = sorted(path for path in component.rglob("*.[ch]"))
    arguments = [*recipe.core_arguments(component), str(harness.HERE / "plain_crc.c"), *flags, "-c"]
    core = cached_build(
        "runtimes",
        [*flags, *(path.read_bytes() for path in sources)],
        lambda folder: run("clang", [*harness.clang(), *arguments], folder),
    )
    own = [*sorted(project.glob("main/*.c")), MOCKS / "mocks.c", *sorted(core.glob("*.o"))]
    includes = [f"-I{path}" for path in (stubs, MOCKS, component / "include")]
    command = [*harness.clang(), "-Wall", "-Wextra", "-Werror", *flags, *includes, *own]
    run("clang", [*command, "-pthread", "-lm", "-Wl,--wrap=open,--wrap=read", "-o", "app"], project)
    return project


@dataclass
class Transcript:
    start: str
    answers: list[str]
    counts: dict[str, int] | None
    """None if the program gave up."""


def boot(project, *lines, ram=(150_000, 390_000), psram=(8 << 20,), **board):
    """Each line is typed at a prompt. `board` replaces what flashing the project would give."""
    table = csv.reader((project / "partitions.csv").read_text().splitlines())
    flashed = re.search(r'"(.*)"', (project / "main/plan.cmake").read_text())[1]
    described = {
        "RAM": " ".join(map(str, ram)),
        "PSRAM": " ".join(map(str, psram)),
        "PARTITION": next((row[4] for row in table if row[0] == "model"), 0),
        "FLASH": project / flashed,
        "CARD": project,
        "FAILS_AT": 0,
    } | {name.upper(): value for name, value in board.items()}
    environment = os.environ | {name: str(value) for name, value in described.items()}
    pipe = subprocess.PIPE
    with subprocess.Popen(
        ["timeout", "600", project / "app"],
        0,
        env=environment,
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
    ) as app:
        replies = [_until_prompt(app)]
        for line in lines:
            app.stdin.write(line.encode(errors="surrogateescape"))
            replies.append(_until_prompt(app))
        errors = app.communicate()[1].decode()
    assert app.returncode in (0, 3), errors
    return Transcript(replies[0], replies[1:], None if app.returncode else json.loads(errors))


def _until_prompt(app):
    text = b""
    while not text.endswith(PROMPT) and (more := app.stdout.read(4096)):
        text += more
    return text.removesuffix(PROMPT).decode(errors="replace")
