"""The files that a C compiler will read, without asking it."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*["<](.+?)[">]', re.MULTILINE)


def compiled_sources(arguments: Sequence[str]) -> list[bytes]:
    """The C files among `arguments`, and all that they may include but the system's headers.

    Only absolute paths count, since a build starts in an empty folder.
    """
    waiting = [Path(argument) for argument in arguments if argument.endswith(".c")]
    searched = [Path(argument[2:]) for argument in arguments if argument.startswith("-I")]
    found: dict[Path, bytes] = {}
    for path in waiting:
        path = Path(os.path.normpath(path))
        if path not in found and path.is_absolute() and path.is_file():
            found[path] = path.read_bytes()
            names = [name.decode() for name in _INCLUDE.findall(found[path])]
            waiting += [folder / name for name in names for folder in (path.parent, *searched)]
    return list(found.values())
