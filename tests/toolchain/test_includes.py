import subprocess
from pathlib import Path

from piq_hw.runtime import builds, recipe
from piq_hw.toolchain.includes import compiled_sources


def test_only_what_a_source_reaches_counts(tmp_path):
    files = {
        "src/main.c": b'#include <stdio.h>\n#include "../near.h"\n  # include <far.h>\n',
        "near.h": b'#include "near.h"\n#include "part.c"\n',
        "part.c": b"part",
        "headers/far.h": b"far",
        "src/other.c": b"other",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    found = compiled_sources([f"-I{tmp_path / 'headers'}", str(tmp_path / "src/main.c")])
    assert sorted(found) == sorted(set(files.values()) - {b"other"})


def test_it_covers_all_that_the_compiler_reads_of_the_runtime():
    arguments = recipe.host_arguments(builds.firmware_folder())
    rules = subprocess.check_output([*builds.c_compiler(), "-MM", *arguments], text=True)
    words = (word.replace("\0", " ") for word in rules.replace("\\ ", "\0").split())
    read = {Path(word).read_bytes() for word in words if word.endswith((".c", ".h"))}
    assert len(read) > 40 and read <= set(compiled_sources(arguments))
