"""Each page's examples, run in order in a folder of their own."""

import ast
import inspect
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

import piq_hw
from piq_hw.cli import cli
from tests.docs import stand_ins
from tests.docs.commands import check_command, commands_of
from tests.docs.costs import Cost, cost_of
from tests.docs.pages import PAGES, ROOT, SHELL, located


def examples_of(page):
    """Each command and each Python block, with its block."""
    for block in page.blocks:
        if block.language in SHELL:
            yield from ((block, command) for command in commands_of(block.text, block.language))
        elif block.language == "python":
            yield block, block


def runs():
    for name, page in PAGES.items():
        costs = {cost_of(example.text) for _, example in examples_of(page)}
        if Cost.QUICK in costs:
            yield pytest.param(name, Cost.QUICK, id=f"{name}-quick")
        if costs - {Cost.QUICK}:
            yield pytest.param(name, Cost.SLOW, id=f"{name}-all", marks=pytest.mark.slow)


@pytest.fixture(scope="module")
def starts(tmp_path_factory):
    """A folder with only checkpoints, and one with quantized models too."""
    bare, furnished = tmp_path_factory.mktemp("bare"), tmp_path_factory.mktemp("furnished")
    stand_ins.write_checkpoints(bare)
    shutil.copytree(bare, furnished, dirs_exist_ok=True)
    stand_ins.write_results(furnished)
    return bare, furnished


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """A model without a stand-in then fails, whatever this machine has cached."""
    for name, value in {"HF_HUB_OFFLINE": True, "HF_HUB_CACHE": str(tmp_path / "hub")}.items():
        monkeypatch.setattr(f"huggingface_hub.constants.{name}", value)
        monkeypatch.setenv(name, str(value))


def run_command(command):
    if command.words[0] == "cd":
        Path(command.words[1]).mkdir(exist_ok=True)  # The step that fills it may be left out.
        os.chdir(command.words[1])
    elif command.arguments == command.words[1:]:
        result = CliRunner().invoke(cli, command.arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
    else:
        script = f'piq-hw() {{ "$0" -m piq_hw "$@"; }}; {command.text}'
        shell = ["bash", "-o", "pipefail", "-c", script, sys.executable]
        result = subprocess.run(shell, capture_output=True, text=True, errors="replace")
        assert result.returncode == 0, result.stdout + result.stderr


def check_calls(source):
    """For a block that cannot run: its calls of the package fit their signatures."""
    for call in ast.walk(ast.parse(source)):
        if isinstance(call, ast.Call) and re.fullmatch(r"piq_hw\.\w+", ast.unparse(call.func)):
            keywords = dict.fromkeys(keyword.arg for keyword in call.keywords)
            inspect.signature(getattr(piq_hw, call.func.attr)).bind(*call.args, **keywords)


@pytest.mark.parametrize(("name", "budget"), list(runs()))
def test_the_examples_run(name, budget, starts, offline, tmp_path, monkeypatch):
    page, folder = PAGES[name], tmp_path / "work"
    from_the_start = name == "README.md" or "tutorial" in name
    shutil.copytree(starts[not from_the_start], folder)
    stand_ins.write_named_files(page, folder)
    monkeypatch.chdir(folder)
    names = {"piq_hw": piq_hw}
    for block, example in examples_of(page):
        with located(f"{block.place}: {example.text}"):
            affordable = cost_of(example.text) <= budget
            if example is not block:
                if affordable:
                    run_command(example)
            elif affordable:
                exec(compile(block.text, block.place, "exec"), names)
            elif budget == Cost.SLOW:
                check_calls(block.text)


def check_shell(block):
    commands = commands_of(block.text, block.language)
    assert commands, "a console block needs a $ before each command"
    for command in commands:
        check_command(command)


def check_python(block):
    for node in ast.walk(ast.parse(block.text)):
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "piq_hw":
            assert node.attr in piq_hw.__all__


def check_c(block):
    """These are fragments, so they are not compiled. Their names must be in the headers."""
    headers = "".join(path.read_text() for path in ROOT.glob("firmware/**/piq*.h"))
    names = re.findall(r"\b(?:piq|PIQ)_\w+|(?<=[a-z\s{]\.)[a-z_]{2,}", block.text)
    assert set(names) <= set(re.findall(r"\w+", headers))


def check_cmake(block):
    libraries = re.findall(r"add_library\((\w+)", (ROOT / "firmware/CMakeLists.txt").read_text())
    assert set(re.findall(r"\bpiq\w*", block.text)) <= set(libraries)


def check_text(block):
    typed = re.search(r"^\s*(\$ )?piq-hw [a-z]|piq_hw\.\w+\(", block.text, re.MULTILINE)
    assert not typed, "mark this example as sh or python, so that it is run"


CHECKS = {
    "sh": check_shell,
    "console": check_shell,
    "python": check_python,
    "c": check_c,
    "cmake": check_cmake,
    "json": lambda block: json.loads(block.text),
    "toml": lambda block: tomllib.loads(block.text),
    "yaml": lambda block: yaml.safe_load(block.text),
    "text": check_text,
    "": check_text,
}


@pytest.mark.parametrize("name", PAGES)
def test_every_block_is_of_a_known_kind_and_parses(name):
    page = PAGES[name]
    fences = re.findall(r"^[\s>]*(?:```|~~~)", page.path.read_text("utf-8"), re.MULTILINE)
    assert len(fences) <= 2 * len(page.blocks), "a fence is open, or hidden in HTML"
    for block in page.blocks:
        with located(block.place):
            CHECKS[block.language](block)


def test_every_command_is_run_somewhere():
    """So a pattern in `costs.py` cannot grow to take in more than it means to."""
    examples = [example for page in PAGES.values() for _, example in examples_of(page)]
    ran = {
        example.arguments[0]
        for example in examples
        if cost_of(example.text) < Cost.NOT_RUN and getattr(example, "arguments", None)
    }
    assert set(cli.list_commands(None)) - ran == {"bench", "board"}
