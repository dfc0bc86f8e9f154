"""The `micropython/` folder that `piq-hw firmware` writes."""

import json
import subprocess

import pytest

from piq_hw import write_firmware
from piq_hw.toolchain.programs import find_program, run
from tests.firmware.talking import talking_model


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    write_firmware(
        talking_model(folder), folder / "p4", target="esp32-p4", context=40, cache="int8"
    )
    return folder / "p4"


def run_example(project, typed, options=""):
    code = f"import example; example.main('../model.piqi', 5, {options})"
    return subprocess.run(
        [find_program("micropython"), "-c", code],
        cwd=project / "micropython",
        input=typed,
        capture_output=True,
        encoding="utf-8",
    )


def test_the_example_tests_itself_and_answers_each_line(project):
    result = run_example(project, f"a\n{'b' * 50}\nb\n")
    assert result.returncode == 0, result.stderr
    assert "the self-test passed" in result.stdout
    assert result.stdout.count("tokens a second") == 2
    assert "leaves no room in a context of 40" in result.stdout


def test_other_logits_fail_the_self_test(project):
    result = run_example(project, "", "cache='float32'")
    assert result.returncode
    assert "the self-test failed" in result.stdout + result.stderr


def test_control_characters_are_shown_escaped(run, project):
    script = (
        "import sys; sys.path.append(folder); import example; print(repr(example.printable(t)))"
    )
    shown = run(script, folder=str(project / "micropython"), t="a\x1b[2J\x9b\n")
    assert shown == ["a\\x1b[2J\\x9b\n"]


def assert_builds_the_runtime(project, commands):
    """`commands` has the compiler's command for each source."""
    runtime = {str(path) for path in (project / "components/piq/src").rglob("*.c")}
    assert runtime and set(commands) == {*runtime, str(project / "micropython/module/module.c")}
    assert all("-ffp-contract=off" in commands[source] for source in runtime)
    assert all(f"-I{project}/components/piq/include" in line for line in commands.values())


def test_the_modules_cmake_file(project, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.16)
        project(port C)
        add_library(usermod INTERFACE)
        include({project}/micropython/module/micropython.cmake)
        add_library(port STATIC)
        target_link_libraries(port usermod)
    """)
    run("CMake", ["cmake", "-B", "build", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"], tmp_path)
    commands = json.loads((tmp_path / "build/compile_commands.json").read_text())
    assert_builds_the_runtime(project, {each["file"]: each["command"] for each in commands})


def test_the_modules_makefile(project, tmp_path):
    (tmp_path / "Makefile").write_text(
        f"BUILD = build\nUSERMOD_DIR = {project}/micropython/module\n"
        "include $(USERMOD_DIR)/micropython.mk\n"
        "all: $(patsubst %.c,$(BUILD)/%.o,$(SRC_USERMOD_C) $(SRC_USERMOD_LIB_C))\n"
        "$(BUILD)/%.o: %.c\n\t@echo $< $(CFLAGS) $(CFLAGS_USERMOD)\n"
    )
    lines = run("make", ["make", "--silent"], tmp_path).splitlines()
    assert_builds_the_runtime(project, {line.split()[0]: line for line in lines})
