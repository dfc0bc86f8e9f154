"""A folder that builds and runs a model by itself."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from piq_hw.cost import mcu
from piq_hw.cost.footprint import arena_bytes, fitting_context
from piq_hw.errors import InputError
from piq_hw.files import SCRATCH_PREFIX, filling
from piq_hw.firmware import esp32p4
from piq_hw.firmware.image import IMAGE_NAME, plan_device_image, required_tokenizer, write_image
from piq_hw.firmware.ports import TEMPLATES, write_page, write_posix
from piq_hw.firmware.self_test import make_self_test
from piq_hw.firmware.standalone import write_standalone
from piq_hw.formats.caches import get_cache_format
from piq_hw.inference.devices import file_planner
from piq_hw.loading import Model
from piq_hw.piqfile.reader import PiqFile
from piq_hw.soc.choice import require_standalone
from piq_hw.targets.loading import TargetLike, load_target, with_psram
from piq_hw.targets.schema import CpuTarget, FpgaTarget, McuTarget

_Progress = Callable[[str, int, int], None]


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
    cache: str = "float32",
    psram: int | None = None,
    page_bytes: int | None = None,
    progress: _Progress = lambda *_: None,
) -> Firmware:
    """A CMake project, an ESP-IDF project, a ULX3S's whole system, or a web page.

    The context defaults to 512, or the most that fits. `cache`, `psram` (in MB) and `page_bytes`
    are for a microcontroller. The folder is written whole or not at all.
    """
    board, destination = with_psram(load_target(target), psram), Path(folder)
    if isinstance(board, FpgaTarget):
        require_standalone(board)
    cache = get_cache_format(cache).name
    if not isinstance(board, McuTarget) and (cache != "float32" or page_bytes is not None):
        raise InputError(f"{board.name} is no microcontroller. Leave --cache and --page-size out.")
    _refuse_others_folder(destination)
    file = model.file if isinstance(model, Model) else PiqFile(Path(model))

    with filling(destination) as scratch:
        if isinstance(board, McuTarget):
            context = _write_for_mcu(scratch, file, board, context, cache, page_bytes, progress)
        elif isinstance(board, FpgaTarget):
            context = write_standalone(scratch, file, board, context, progress)
        else:
            context = _write_for_cpu(scratch, file, board, context, progress)
        size = (scratch / IMAGE_NAME).stat().st_size
        paths = sorted(path.relative_to(scratch) for path in scratch.rglob("*") if path.is_file())
    return Firmware(board.name, context, size, [str(destination / path) for path in paths])


def _write_for_cpu(
    folder: Path, file: PiqFile, board: CpuTarget, asked: int | None, progress: _Progress
) -> int:
    plan = plan_device_image(file)
    context = _context(board, file, plan.size, asked)
    port = "page" if board.cpu.kernels == "simd128" else "posix"
    progress("Running the reference for the self-test", 0, 0)
    self_test = make_self_test(file, context)
    if port == "page":
        progress("Building the WebAssembly module, once", 0, 0)
        write_page(folder, context, self_test, file.path.stem, plan.size)
    else:
        write_posix(folder, context, self_test)
    progress("Writing the image", 0, 0)
    write_image(file, plan, folder / IMAGE_NAME)
    readme = TEMPLATES.get_template(f"{port}.md.jinja").render(context=context, size=plan.size)
    (folder / "README.md").write_text(readme, encoding="utf-8")
    return context


def _write_for_mcu(
    folder: Path,
    file: PiqFile,
    board: McuTarget,
    asked: int | None,
    cache: str,
    page_bytes: int | None,
    progress: _Progress,
) -> int:
    required_tokenizer(file)
    esp32p4.flash_mib(board)  # Refuses a size that ESP-IDF lacks, before the long steps.
    planner = file_planner(file, cache, page_bytes)
    placement = planner.require(board, mcu.fitting_context(planner, board, asked))
    progress("Running the reference for the self-test", 0, 0)
    self_test = make_self_test(file, placement.context, cache)
    progress("Writing the image", 0, 0)
    write_image(file, placement.image, folder / IMAGE_NAME)
    esp32p4.write_project(folder, placement, self_test)
    return placement.context


def _refuse_others_folder(folder: Path) -> None:
    """Names such as README.md and CMakeLists.txt are likely to be a user's own."""
    names = [path.name for path in folder.iterdir()] if folder.is_dir() else []
    if IMAGE_NAME not in names and not all(name.startswith(SCRATCH_PREFIX) for name in names):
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
