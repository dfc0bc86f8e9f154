"""The built-in targets, and a user's own."""

import os
import re
import tomllib
from pathlib import Path
from typing import get_type_hints

import msgspec

from piq_hw.errors import InputError, unknown_name
from piq_hw.targets.schema import Target

TargetLike = str | os.PathLike[str] | Target

_MAX_FILE_BYTES = 1 << 20
_BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


def list_targets() -> list[Target]:
    return [load_target(name) for name in _BUILT_IN]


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
            raise InputError(f"there is no target file {path}. Check the path.")
        raise unknown_name("target", str(target), _BUILT_IN)
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise InputError(f"{path} is over 1 MB, too large for a target file. Check the path.")
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return msgspec.convert({"name": path.stem} | table, Target, strict=False)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: {_explain(error)}") from error


def _explain(error: msgspec.ValidationError) -> str:
    unknown = re.search(r"unknown field `(.*?)`(?: - at `\$\.(\w+)`)?$", str(error))
    if unknown:
        key, table = unknown.groups()
        shape = get_type_hints(Target)[table] if table else Target
        return str(unknown_name(f"[{table}] key" if table else "key", key, shape.__struct_fields__))
    problem = str(error).replace("`$.", "`").replace("Object missing required field", "missing key")
    return f"{problem}. `piq-hw targets kv260` prints a file to start from."
