"""The main job, outside the checkout."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(
        [sys.executable, "-m", "build", "-q", "-w", "-o", folder, REPOSITORY], check=True
    )
    return next(folder.glob("*.whl"))


def test_the_wheel_alone_runs_a_simulation(wheel, tmp_path):
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}

    def python(*arguments):
        command = [sys.executable, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    where = python("-c", "from piq_hw.files import shipped; print(shipped('sim/board.cpp'))")
    assert Path(where.strip()).is_relative_to(tmp_path)
    job = ["simulate", "--shape", "9x300", "--target", "icebreaker", "--rtl", "--json"]
    assert json.loads(python("-m", "piq_hw", *job))["mismatches"] == 0
    assert "piq_engine_tb.v" in python("-m", "piq_hw", "verilog", "--lanes", "5", "-o", "out")


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_core_install_runs_the_main_job(source, wheel, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    programs = tmp_path / "venv/bin"
    package = wheel if source == "wheel" else f"git+{REPOSITORY.as_uri()}"
    subprocess.run([programs / "pip", "install", "--quiet", package], check=True)
    job = ["simulate", "HuggingFaceTB/SmolLM2-135M", "--target", "kv260", "--rtl", "--json"]
    environment = os.environ | {"PIQ_HW_CACHE": str(tmp_path / "cache")}
    output = subprocess.check_output([programs / "piq-hw", *job], cwd=tmp_path, env=environment)
    result = json.loads(output)
    assert (result["mismatches"], result["rtl_cycles"]) == (0, result["cycles"])

    verify = subprocess.run([programs / "piq-hw", "verify"], capture_output=True, text=True)
    assert verify.returncode == 1 and "`verify` extra" in verify.stderr
