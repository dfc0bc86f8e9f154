import ast
import os
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from piq_hw.files import shipped
from piq_hw.runtime import micropython
from piq_hw.toolchain.programs import find_program


@pytest.fixture(params=["desktop", "rv32"])
def word_size(request, tmp_path_factory, monkeypatch):
    """Tests that ask for this run once on the real interpreter, and once with rv32imc kernels."""
    if request.param == "rv32":
        program = tmp_path_factory.mktemp("bin") / "micropython"
        command = shlex.join([sys.executable, str(Path(__file__).with_name("on_rv32.py"))])
        program.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        program.chmod(0o755)
        monkeypatch.setenv("MPY_CROSS", find_program("mpy-cross"))
        monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)


@pytest.fixture(autouse=True)
def small_pages_and_none_pinned(monkeypatch):
    monkeypatch.setattr(micropython, "_PAGE_BYTES", 512)
    monkeypatch.setattr(micropython, "_PINNED_BYTES", 0)


@pytest.fixture
def run(tmp_path):
    """Runs a script in `tmp_path`, with these values defined. Gives those that it prints."""

    def run(script, heap="64M", **values):
        defined = "".join(f"{name} = {value!r}\n" for name, value in values.items())
        text = f"from array import array\nimport piq\n{defined}{textwrap.dedent(script)}"
        (tmp_path / "script.py").write_text(text, encoding="utf-8")
        result = subprocess.run(
            [find_program("micropython"), "-X", f"heapsize={heap}", "script.py"],
            cwd=tmp_path,
            env=os.environ | {"MICROPYPATH": str(shipped("firmware/micropython"))},
            capture_output=True,
            encoding="utf-8",
        )
        assert result.returncode == 0, result.stdout[-1000:] + result.stderr
        return [ast.literal_eval(line) for line in result.stdout.split("\n")[:-1]]

    return run
