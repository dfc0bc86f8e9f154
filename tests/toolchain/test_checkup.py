import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner

import piq_hw
from piq_hw.cli import cli
from piq_hw.toolchain import checkup, programs
from piq_hw.toolchain.catalogue import EXTRAS, PROGRAMS

ROOT = Path(__file__).parents[2]


@pytest.fixture
def install(tmp_path, monkeypatch):
    """An empty PATH, and a way to put a shell script on it."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PIQ_HW_CACHE", str(tmp_path / "cache"))

    def write(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    return write


def found(name):
    result = piq_hw.doctor()
    return next(entry for entry in (*result.programs, *result.extras) if entry.name == name)


def test_on_a_bare_machine_it_gives_the_remedies_of_the_errors(install, monkeypatch, tmp_path):
    monkeypatch.setattr(programs, "find_spec", lambda name: None)
    shown = CliRunner().invoke(cli, "doctor")
    report = json.loads(CliRunner().invoke(cli, "doctor --json").stdout)
    assert shown.exit_code == 0 and not list(tmp_path.iterdir())
    assert len(report["programs"]) == len(PROGRAMS) and len(report["extras"]) == len(EXTRAS)
    for kind, require in (("programs", programs.find_program), ("extras", programs.require_extra)):
        for entry in report[kind]:
            assert not entry["ready"] and entry["install"] in shown.stdout
            with pytest.raises(piq_hw.ToolError, match=re.escape(entry["install"])):
                require(entry["name"])


@pytest.mark.parametrize(
    ("name", "file", "script", "version", "problem"),
    [
        ("cc", "clang", "echo Debian clang version 14.0.6", "14.0.6", None),
        ("verilator", "verilator", "echo Verilator 5.006 2023-01-22 >&2", "5.006", None),
        ("make", "make", r"printf '\377'", None, None),
        ("iceprog", "iceprog", "exit 1", None, None),
        ("micropython", "micropython", "echo 1.28.0", "1.28.0", None),
        ("micropython", "micropython", "echo 1.9.4", "1.9.4", "too old"),
        ("cmake", "cmake", "echo lacks libssl.so.1.1; exit 127", None, "does not run"),
    ],
)
def test_a_program(install, tmp_path, name, file, script, version, problem):
    install(file, script)
    entry = found(name)
    assert (entry.path, entry.version, entry.problem) == (str(tmp_path / file), version, problem)
    assert entry.ready == (problem is None)


def test_a_program_that_hangs_is_left(install, monkeypatch):
    monkeypatch.setattr(checkup, "_PATIENCE_SECONDS", 0.1)
    install("make", "exec /bin/sleep 60")
    assert found("make").problem == "does not answer"


def test_an_extra_that_lacks_one_package(install, monkeypatch):
    monkeypatch.setattr(programs, "find_spec", lambda name: None if name == "cocotbext" else name)
    entry = found("verify")
    assert (entry.ready, entry.missing) == (False, ["cocotbext-axi"])
    assert entry.versions["cocotb"].startswith("2.")
    assert "lacks cocotbext-axi" in CliRunner().invoke(cli, "doctor").stdout


def test_it_finds_the_real_tools_and_imports_none():
    code = "import sys, piq_hw; piq_hw.doctor(); print(*sys.modules)"
    imported = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    modules = {module for extra in EXTRAS for module in extra.modules} | {"numpy", "amaranth"}
    assert not modules & imported
    result = piq_hw.doctor()
    versioned = {entry.name for entry in result.programs if entry.ready and entry.version}
    assert versioned >= {"cc", "c++", "verilator", "iverilog", "make", "cmake", "micropython"}
    assert {entry.name for entry in result.extras if not entry.ready} <= {"tasks", "oracles"}


def test_the_catalogue_has_the_extras_of_the_package():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = declared["optional-dependencies"]

    def distributions(extra):
        for requirement in declared[extra]:
            name, inner = re.match(r"([\w-]+)(?:\[(.*)\])?", requirement).groups()
            yield from distributions(inner) if name == "piq-hw" else [name]

    assert {extra.name: set(extra.modules.values()) for extra in EXTRAS} == {
        extra: set(distributions(extra)) for extra in declared if extra != "dev"
    }


def test_the_catalogue_has_all_that_the_package_asks_for():
    source = "".join(path.read_text() for path in ROOT.glob("piq_hw/**/*.py"))
    for function, known in {
        "(?:find|locate)_program": {program.name for program in PROGRAMS},
        "require_module": {module for extra in EXTRAS for module in extra.modules},
        "require_extra": {extra.name for extra in EXTRAS},
    }.items():
        asked = set(re.findall(rf'{function}\("([^"]+)"', source))
        assert asked and asked <= known
