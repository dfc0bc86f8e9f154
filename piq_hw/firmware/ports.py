"""What each kind of folder holds beside the image and its README."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

from piq_hw.firmware.self_test import SelfTest
from piq_hw.runtime import builds, recipe

_POSIX_SOURCES = (
    "CMakeLists.txt",
    "examples/*.c",
    "include/*.h",
    "ports/posix/*.[ch]",
    "programs/*.[ch]",
    "src/**/*.[ch]",
)


def write_posix(folder: Path, context: int, self_test: SelfTest) -> None:
    firmware = builds.firmware_folder()
    for pattern in _POSIX_SOURCES:
        for source in firmware.glob(pattern):
            copy = folder / source.relative_to(firmware)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)
    (folder / "settings.cmake").write_text(f"set(PIQ_CONTEXT {context})\n", encoding="utf-8")
    line = f"{self_test.logits_sha256} {self_test.context} {self_test.prompt}\n"
    (folder / "self-test.txt").write_text(line, encoding="utf-8")


def page_module() -> Path:
    firmware = builds.firmware_folder()
    own = [str(firmware / name) for name in ("ports/wasm/page.c", "programs/sha256.c")]
    arguments = [*recipe.core_arguments(firmware), *own, *builds.WASM_FLAGS, "-o", "piq.wasm"]
    return builds.build_firmware(builds.cross_compiler, arguments) / "piq.wasm"


def write_page(folder: Path, context: int, self_test: SelfTest, name: str, size: int) -> None:
    """The model's name reaches the page only as JSON."""
    for source in (page_module(), *(builds.firmware_folder() / "page").iterdir()):
        shutil.copyfile(source, folder / source.name)
    settings = {"name": name, "bytes": size, "context": context, "self_test": asdict(self_test)}
    (folder / "model.json").write_text(json.dumps(settings, indent=2) + "\n", encoding="utf-8")
