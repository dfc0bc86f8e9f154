"""A folder that builds and runs a model by itself."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import jinja2

from piq_hw.cost.footprint import arena_bytes, fitting_context
from piq_hw.errors import InputError
from piq_hw.files import filling
from piq_hw.firmware.image import IMAGE_NAME, plan_device_image, write_image
from piq_hw.firmware.ports import write_page, write_posix
from piq_hw.firmware.self_test import make_self_test
from piq_hw.loading import Model
from piq_hw.piqfile.reader import PiqFile
from piq_hw.targets.loading import TargetLike, list_targets, load_target
from piq_hw.targets.schema import CpuTarget

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("piq_hw.firmware"),
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
)


@dataclass(frozen=True)
class Firmware:
    target: str
    context: int
    image_bytes: int
    files: list[str]


def write_firmware(
    model: str | os.PathLike[str] | Model,
    folder: str | os.PathLike[str],
    *,
    target: TargetLike,
    context: int | None = None,
    progress: Callable[[str, int, int], None] = lambda *_: None,
) -> Firmware:
    """A CMake project, or a web page for a target with WebAssembly's kernels.

    The context defaults to 512, or the most that fits. The folder is written whole or not at all.
    """
    board, destination = _cpu_target(target), Path(folder)
    _refuse_others_folder(destination)
    file = model.file if isinstance(model, Model) else PiqFile(Path(model))
    plan = plan_device_image(file)
    context = _context(board, file, plan.size, context)
    port = "page" if board.cpu.kernels == "simd128" else "posix"

    with filling(destination) as scratch:
        progress("Running the reference for the self-test", 0, 0)
        self_test = make_self_test(file, context)
        if port == "page":
            progress("Building the WebAssembly module, once", 0, 0)
            write_page(scratch, context, self_test, file.path.stem, plan.size)
        else:
            write_posix(scratch, context, self_test)
        progress("Writing the image", 0, 0)
        write_image(file, plan, scratch / IMAGE_NAME)
        readme = _TEMPLATES.get_template(f"{port}.md.jinja").render(context=context, size=plan.size)
        (scratch / "README.md").write_text(readme, encoding="utf-8")
        names = sorted(path.relative_to(scratch) for path in scratch.rglob("*") if path.is_file())
    return Firmware(board.name, context, plan.size, [str(destination / name) for name in names])


def _cpu_target(target: TargetLike) -> CpuTarget:
    board = load_target(target)
    if not isinstance(board, CpuTarget):
        names = ", ".join(other.name for other in list_targets("cpu"))
        raise InputError(
            f"{board.name} is an FPGA target: `piq-hw verilog` writes its engine. "
            f"For firmware, choose from {names}."
        )
    return board


def _refuse_others_folder(folder: Path) -> None:
    """Names such as README.md and CMakeLists.txt are likely to be a user's own."""
    if folder.is_dir() and any(folder.iterdir()) and not (folder / IMAGE_NAME).is_file():
        raise InputError(f"{folder} holds other files. Name a new or empty folder.")


def _context(board: CpuTarget, file: PiqFile, image_bytes: int, asked: int | None) -> int:
    model = file.whole_model()
    context = fitting_context(board, model, image_bytes, asked)

    def needed(tokens: int) -> int:
        return image_bytes + arena_bytes(model, tokens, "float32", board.cpu.cores)

    if needed(context) > board.memory.bytes:
        remedy = "Lower --context." if needed(1) <= board.memory.bytes else "Use a smaller model."
        raise InputError(
            f"the model takes {needed(context) / 1e6:,.1f} MB at a context of {context:,}, and "
            f"{board.name} has {board.memory.bytes / 1e6:,.1f} MB. {remedy}"
        )
    return context
