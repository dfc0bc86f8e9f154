"""What each kind of folder holds beside the image and its README."""

import json
import shutil
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

import jinja2

from piq_hw.firmware.self_test import SelfTest
from piq_hw.runtime import builds, recipe

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("piq_hw.firmware"),
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
)
_POSIX_SOURCES = (
    "CMakeLists.txt",
    "examples/*.c",
    "include/*.h",
    "ports/posix/*.[ch]",
    "programs/*.[ch]",
    "src/**/*.[ch]",
)


def copy_sources(source: Path, patterns: Iterable[str], folder: Path) -> None:
    for path in (path for pattern in patterns for path in source.glob(pattern) if path.is_file()):
        copy = folder / path.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)


def write_posix(folder: Path, context: int, self_test: SelfTest) -> None:
    copy_sources(builds.firmware_folder(), _POSIX_SOURCES, folder)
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
