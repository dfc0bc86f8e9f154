import sys

import pytest

from piq_hw import ToolError
from piq_hw.toolchain.programs import find_program, run


def test_a_program_is_found_in_the_cache_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("PIQ_HW_CACHE", str(tmp_path))
    program = tmp_path / "tools/bin/rare-tool"
    program.parent.mkdir(parents=True)
    program.touch(0o755)
    assert find_program("rare-tool") == str(program)


def test_a_python_program_that_fails_shows_its_message(tmp_path):
    (tmp_path / "errors.py").write_text('raise ValueError(\n"no libpython")')
    with pytest.raises(ToolError, match="it failed: ValueError: no libpython"):
        run("it", [sys.executable, "errors.py"], tmp_path)
