"""The `micropython/` folder of a microcontroller's project."""

from pathlib import Path

from piq_hw.files import shipped
from piq_hw.firmware.ports import TEMPLATES, copy_sources
from piq_hw.firmware.self_test import SelfTest
from piq_hw.runtime.placement import Placement

# The plan's context may fill a memory that the interpreter must share.
_MOST_CONTEXT = 128
_FLASH_FILE_BYTES = 4 << 20


def write_micropython(
    project: Path, runtime: str, placement: Placement, self_test: SelfTest
) -> None:
    """`runtime` is the project's folder with the C runtime, which the C module builds too."""
    folder = project / "micropython"
    copy_sources(shipped("firmware/micropython"), ["example.py", "piq/*.py", "module/*"], folder)
    for path in (folder / "module").glob("micropython.*"):
        text = path.read_text(encoding="utf-8")
        path.write_text(text.replace("/../..", f"/../../{runtime}"), encoding="utf-8")
    values = {
        "options": {
            "context": max(min(placement.context, _MOST_CONTEXT), self_test.context),
            "cache": placement.cache,
        },
        "self_test": self_test,
        "on_card": placement.image.size > _FLASH_FILE_BYTES,
    }
    for name in ("README.md", "settings.py"):
        text = TEMPLATES.get_template(f"micropython/{name}.jinja").render(values)
        (folder / name).write_text(text, encoding="utf-8")
