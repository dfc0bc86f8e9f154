"""The built-in targets, and a user's own."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any, get_args, get_type_hints

import msgspec

from piq_hw.errors import InputError, did_you_mean_beside, unknown_name
from piq_hw.targets.schema import KINDS, MAX_PSRAM_MIB, FpgaTarget, McuTarget, Target
from piq_hw.texts import read_text

TargetLike = str | os.PathLike[str] | Target

MAX_FILE_BYTES = 1_000_000
_BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


def list_targets(kind: str | None = None) -> list[Target]:
    """All that are built in, or those of one kind: `fpga`, `cpu` or `mcu`."""
    shape = Target if kind is None else _shape_of(kind)
    return [target for target in map(load_target, _BUILT_IN) if isinstance(target, shape)]


def target_text(name: str) -> str:
    """A built-in target's file, to start one's own from."""
    if name.lower() not in _BUILT_IN:
        raise unknown_name("target", name, _BUILT_IN)
    return _BUILT_IN[name.lower()].read_text(encoding="utf-8")


def load_target(target: TargetLike) -> Target:
    """A built-in name in any letter case, or a TOML file."""
    if isinstance(target, Target):
        return target
    path = _BUILT_IN.get(target.lower(), Path(target)) if isinstance(target, str) else Path(target)
    if not path.is_file():
        if path.suffix or len(path.parts) > 1:
            hint = did_you_mean_beside(path)
            raise InputError(f"there is no target file {path}. {hint}Check the path.")
        raise unknown_name("target", str(target), _BUILT_IN)
    text = read_text(path, MAX_FILE_BYTES)
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid TOML: {error}.{_faulty_line(text, error)}"
        ) from error
    try:
        return _convert({"name": path.stem} | table)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def target_argument(target: TargetLike) -> str:
    """What names it after `--target`."""
    return target.name if isinstance(target, Target) else os.fspath(target)


def load_fpga_target(target: TargetLike) -> FpgaTarget:
    board = load_target(target)
    if not isinstance(board, FpgaTarget):
        boards = ", ".join(board.name for board in list_targets("fpga"))
        raise InputError(
            f"{board.name} is a CPU target, so it has no engine and no Verilog. "
            f"Choose an FPGA target: {boards}."
        )
    return board


def with_psram(target: Target, mebibytes: int | None) -> Target:
    """The same microcontroller with that much PSRAM. None keeps any target as it is."""
    if mebibytes is None:
        return target
    if not isinstance(target, McuTarget):
        raise InputError(f"{target.name} has no PSRAM. Leave --psram out.")
    if not 0 <= mebibytes <= MAX_PSRAM_MIB:
        raise InputError(f"psram is {mebibytes}. Give 0 to {MAX_PSRAM_MIB} MB, such as 16 or 32.")
    psram = msgspec.structs.replace(target.psram, bytes=mebibytes << 20)
    return msgspec.structs.replace(target, psram=psram)


def _faulty_line(text: str, error: Exception) -> str:
    """In ASCII, so that a curly quote or a no-break space shows."""
    at = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(at[1]) - 1][:100] if at else ""
    return f" Repair {line!a}." if line else ""


def _shape_of(kind: str) -> type[Target]:
    if kind.lower() not in KINDS:
        raise unknown_name("kind of target", kind, KINDS)
    return KINDS[kind.lower()]


def _convert(table: dict[str, Any]) -> Target:
    if "cpu" in table and "kind" not in table:
        raise InputError(
            'a target with a [cpu] table needs kind = "cpu" or "mcu" on its first line.'
        )
    shape = _shape_of(str(table.pop("kind", "fpga")))
    try:
        return msgspec.convert(table, shape, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(_explain(error, shape)) from error


def _explain(error: msgspec.ValidationError, whole: type[Target]) -> str:
    unknown = re.search(r"unknown field `(.*?)`(?: - at `\$\.(\w+)`)?$", str(error), re.S)
    if unknown:
        key, table = unknown.groups()
        shape = get_type_hints(whole)[table] if table else whole
        keys = shape.__struct_fields__ + (() if table else ("kind",))
        return str(unknown_name(f"[{table}] key" if table else "key", key, keys))
    if choice := re.fullmatch(r"Invalid enum value '(.*)' - at `\$\.(\w+)\.(\w+)`", str(error)):
        value, table, key = choice.groups()
        choices = get_args(get_type_hints(get_type_hints(whole)[table])[key])
        return str(unknown_name(f"{table}.{key}", value, choices))
    problem = str(error).replace("`$.", "`").replace("Object missing required field", "missing key")
    example = {FpgaTarget: "kv260", McuTarget: "esp32-p4"}.get(whole, "rpi5")
    return f"{problem}. `piq-hw targets {example}` prints a file to start from."
