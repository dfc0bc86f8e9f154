"""The folder for a Raspberry Pi or a Mac, built as its README says."""

import shlex
import subprocess

import pytest

from piq_hw import write_firmware
from piq_hw.runtime.builds import cross_compiler
from piq_hw.toolchain.programs import find_program, run
from tests.firmware.talking import talking_model

SAMPLING = {"temperature": 0.9, "top_k": 20, "top_p": 0.95, "seed": 4_000_000_000}
ARM = ["-DCMAKE_SYSTEM_PROCESSOR=aarch64"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return talking_model(tmp_path_factory.mktemp("model"))


def built(model, parent, target="rpi5", *options):
    folder = parent / "my [é] model"
    write_firmware(model, folder, target=target, context=100)
    cmake = find_program("cmake")
    run("CMake", [cmake, "-B", "build", "-DCMAKE_C_FLAGS=-Werror", *options], folder)
    run("CMake", [cmake, "--build", "build", "--parallel", "2"], folder)
    return folder


def zig_options(folder, triple):
    *zig, _ = cross_compiler()
    tools = {"C_COMPILER": ["cc", "-target", triple], "AR": ["ar"], "RANLIB": ["ranlib"]}
    for name, words in tools.items():
        (folder / name).write_text(f'#!/bin/sh\nexec {shlex.join([*zig, *words])} "$@"\n')
        (folder / name).chmod(0o755)
    return [*ARM, *(f"-DCMAKE_{name}={folder / name}" for name in tools)]


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    return built(model, tmp_path_factory.mktemp("native"))


def piq_run(folder, *words, status=0, emulator=(), image="model.piqi", program="build/piq-run"):
    command = [*emulator, program, image, *words]
    result = subprocess.run(command, cwd=folder, capture_output=True, timeout=300)
    assert result.returncode == status, result.stderr
    return result.stdout.decode(errors="replace"), result.stderr.decode()


def assert_gives_the_references_text(model, folder, options, emulator=()):
    expected = model.run("ab é", 20, backend="reference", **options)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    text, report = piq_run(folder, "-p", "ab é", "-n20", "--hash", *flags, emulator=emulator)
    assert text == f"ab é{expected.text}\n"
    assert report.startswith("20 tokens, ") and expected.logits_sha256 in report
    assert f"prompt of {len(expected.prompt_tokens)}, " in report
    assert "passed" in piq_run(folder, "--self-test", "self-test.txt", emulator=emulator)[0]
    return report


def test_the_folder_builds_and_runs(model, folder, tmp_path):
    for options in ({}, SAMPLING, {"cache": "lloyd3", "threads": 3, "context": 40}):
        assert_gives_the_references_text(model, folder, options)
    assert piq_run(folder, "ab", program="build/piq-example")[0] == model.generate("ab", 64)
    assert piq_run(folder, "-n", "999")[1].startswith("99 tokens")

    (tmp_path / "cut").write_bytes((folder / "model.piqi").read_bytes()[:-1])
    (tmp_path / "other").write_text("0" * 64 + " 9 ab\n")
    for words, image, status, cause in (
        (["-p", "b" * 98], "model.piqi", 1, "raise --context"),
        (["--context", "8193"], "model.piqi", 1, "at most 8192"),
        (["--self-test", tmp_path / "other"], "model.piqi", 1, "self-test failed"),
        (["--self-test", "README.md"], "model.piqi", 1, "no self-test"),
        ([], tmp_path / "cut", 1, "cut short"),
        ([], "%s%n", 1, "cannot read %s%n"),
        (["-n", "1.5"], "model.piqi", 2, "whole number"),
        (["--top-p", "nan"], "model.piqi", 2, "at most 1"),
        (["--cache", "int4"], "model.piqi", 2, "float32, int8, lloyd4"),
        (["stray"], "model.piqi", 2, "one image"),
    ):
        text, error = piq_run(folder, *words, status=status, image=image)
        assert not text and cause in error and error.count("\n") <= 2

    text, _ = piq_run(folder, "-n1", "-p", "\x1b[2J\x9b©\t")
    assert text.startswith("\\x1b[2J\\x9b©\t")


def test_it_runs_on_arm_with_sdot_and_without(model, tmp_path):
    options = ["-DCMAKE_SYSTEM_NAME=Linux", *zig_options(tmp_path, "aarch64-linux-musl")]
    folder = built(model, tmp_path, "rpi5", *options)
    for core, kernels in (("cortex-a76", "neon-sdot"), ("cortex-a72", "neon")):
        emulator = [find_program("qemu-aarch64"), "-cpu", core]
        assert f"on {kernels}," in assert_gives_the_references_text(
            model, folder, SAMPLING, emulator
        )


@pytest.mark.slow
def test_it_compiles_for_apple_silicon(model, tmp_path):
    options = ["-DCMAKE_SYSTEM_NAME=Darwin", *zig_options(tmp_path, "aarch64-macos")]
    options.append("-DCMAKE_INSTALL_NAME_TOOL=true")
    program = (built(model, tmp_path, "m4-pro", *options) / "build/piq-run").read_bytes()
    mach_o_for_arm64 = bytes.fromhex("cffaedfe0c000001")
    assert program.startswith(mach_o_for_arm64) and b"neon-sdot" in program
