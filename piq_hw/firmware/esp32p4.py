"""An ESP-IDF project that carries a placement out."""

import shutil
from pathlib import Path

import numpy as np

from piq_hw.cost.mcu import memory_map
from piq_hw.errors import InputError
from piq_hw.firmware.image import IMAGE_NAME
from piq_hw.firmware.micropython import write_micropython
from piq_hw.firmware.ports import TEMPLATES, copy_sources
from piq_hw.firmware.self_test import SelfTest
from piq_hw.hardware.design import round_up
from piq_hw.runtime import builds
from piq_hw.runtime.layout import HEADER
from piq_hw.runtime.placement import (
    FLASH_SECTOR_BYTES,
    LEAST_SHARED_WEIGHTS,
    PLACE_NAMES,
    PROGRAM_BYTES,
    Placement,
)
from piq_hw.targets.schema import McuTarget

_PORT = "esp32p4"
_RUNTIME = "components/piq"
_FLASH_NAME = "flash.bin"
_FLASH_MIB = (2, 4, 8, 16, 32, 64, 128)


def flash_mib(target: McuTarget) -> int:
    size = target.flash.bytes / 2**20
    if size not in _FLASH_MIB:
        sizes = ", ".join(map(str, _FLASH_MIB))
        raise InputError(f"{target.name} has {size:g} MiB of flash. ESP-IDF takes one of {sizes}.")
    return int(size)


def write_project(folder: Path, placement: Placement, self_test: SelfTest) -> None:
    """The image is in `folder` already."""
    firmware = builds.firmware_folder()
    copy_sources(firmware / "ports" / _PORT, ["**/*"], folder)
    copy_sources(firmware, ["include/*.h", "src/**/*.[ch]"], folder / _RUNTIME)
    write_micropython(folder, _RUNTIME, placement, self_test)
    copy_sources(firmware / "programs", ["sha256.[ch]", "terminal.[ch]"], folder / "main")
    in_flash = placement.in_flash
    blocks = [
        (name.upper(), f"IN_{block.place.upper()}", block.size)
        for name, block in placement.blocks.items()
        if name != "pin_table"
    ]
    values = {
        "placement": placement,
        "self_test": self_test,
        "memories": memory_map(placement),
        "checksum": np.fromfile(folder / IMAGE_NAME, HEADER, 1)["checksum"][0],
        "blocks": sorted(blocks, key=lambda block: -block[2]),
        "pages": [list(PLACE_NAMES).index(place) for place in placement.pages],
        "first_flash_page": sum(page.offset not in in_flash for page in placement.image.pages),
        "least_weights": LEAST_SHARED_WEIGHTS,
        "flash_file": _write_flash_file(folder, placement),
        "flash_mib": flash_mib(placement.target),
        "model_offset": PROGRAM_BYTES,
        "partition_bytes": round_up(len(in_flash), FLASH_SECTOR_BYTES),
    }
    for name in TEMPLATES.list_templates(filter_func=lambda name: name.startswith(f"{_PORT}/")):
        path = folder / name.removeprefix(f"{_PORT}/").removesuffix(".jinja")
        path.write_text(TEMPLATES.get_template(name).render(values), encoding="utf-8")


def _write_flash_file(folder: Path, placement: Placement) -> str:
    """The name of the partition's file, if there is one. Flash always holds the image's end."""
    if not placement.in_flash:
        return ""
    if not placement.needs_card:
        return IMAGE_NAME
    with (folder / IMAGE_NAME).open("rb") as image, (folder / _FLASH_NAME).open("wb") as copy:
        image.seek(placement.in_flash.start)
        shutil.copyfileobj(image, copy)
    return _FLASH_NAME
