"""The main job, outside the checkout."""

import ast
import json
import os
import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from piq_hw.toolchain.catalogue import EXTRAS
from tests.inference.models import CONFIGS, random_checkpoint

REPOSITORY = Path(__file__).parents[1]
SMOL = "HuggingFaceTB/SmolLM2-135M"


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


def test_the_wheel_has_every_file(wheel):
    listing = ["git", "ls-files", "piq_hw", "firmware", "sim"]
    tracked = subprocess.check_output(listing, cwd=REPOSITORY, text=True).splitlines()
    wanted = {name if name.startswith("piq_hw") else f"piq_hw/_shipped/{name}" for name in tracked}
    assert wanted and not wanted - set(zipfile.ZipFile(wheel).namelist())


def test_every_import_is_declared():
    """Also those inside functions, and those that only come with another dependency."""
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    declared = {re.match(r"[\w-]+", line)[0].replace("-", "_") for line in project["dependencies"]}
    optional = {module for extra in EXTRAS for module in extra.modules}
    imported = set()
    for path in REPOSITORY.glob("piq_hw/**/*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module)
    packages = {name.partition(".")[0] for name in imported}
    assert packages - sys.stdlib_module_names - declared - optional == {"piq_hw"}


@pytest.fixture(scope="module", params=["wheel", "git"])
def core(request, wheel, tmp_path_factory):
    """Runs a line on an install with no extras and an empty cache, away from the checkout."""
    folder = tmp_path_factory.mktemp(request.param)
    environment = os.environ | {"PIQ_HW_CACHE": str(folder / "cache")}
    environment.pop("PYTHONPATH", None)
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    package = wheel if request.param == "wheel" else f"git+{REPOSITORY.as_uri()}"
    install = [folder / "venv/bin/pip", "install", "--quiet", "--no-compile", package]
    subprocess.run(install, env=environment, check=True)

    def run(line, status=0):
        command = [folder / "venv/bin/piq-hw", *line.split(), "--json"]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return done.stderr if status else json.loads(done.stdout)

    run.folder = folder
    return run


@pytest.mark.slow
def test_a_core_install_explores_and_simulates(core):
    explored = core(f"explore {SMOL} -o report.html -o designs.csv")
    assert len(explored["points"]) >= 1000
    assert "kv260" in (core.folder / "report.html").read_text("utf-8")
    assert (core.folder / "designs.csv").read_text("utf-8").count("\n") > 1000
    result = core(f"simulate {SMOL} --target kv260 --rtl --report token.html")
    assert (result["mismatches"], result["rtl_cycles"]) == (0, result["cycles"])


@pytest.mark.slow
def test_a_core_install_takes_a_checkpoint_to_every_device(core):
    random_checkpoint(core.folder / "tiny", CONFIGS["llama"])
    (core.folder / "text").write_text("a cab, a bat. " * 9)
    core("quantize tiny --calibration-tokens 512 -o m.piq")
    runs = [core(f"run m.piq -p ab -n 3 --backend {name}") for name in ("native", "reference")]
    assert runs[0]["logits_sha256"] == runs[1]["logits_sha256"]
    assert core("eval m.piq --against tiny --text text --context 32")["kl"] > 0
    for line in (
        "verilog --target icebreaker -o fpga",
        "firmware m.piq --target rpi5 -o pi",
        "firmware m.piq --target esp32-p4 -o p4",
    ):
        assert core(line)["files"]
    core("export m.piq -o m.gguf")
    assert core("inspect m.gguf")["tensors"]


@pytest.mark.slow
def test_a_core_install_names_the_extras_that_it_lacks(core):
    checkup = core("doctor")
    assert checkup["version"] and not any(extra["ready"] for extra in checkup["extras"])
    remedies = {extra["name"]: extra["install"] for extra in checkup["extras"]}
    random_checkpoint(core.folder / "other", CONFIGS["llama"])
    (core.folder / "long").write_text("a cab, a bat. " * 200)
    core("quantize other --fast -o other.piq")
    for line, extra in {
        "verify": "verify",
        "synth --family ice40 --route": "route",
        "run other.piq --backend wasm": "cross",
        "run other.piq --backend rv32": "cross",
        "firmware other.piq --target wasm -o site": "cross",
        "boot other.piq": "standalone",
        "train other.piq --against other --text long -o trained.piq": "train",
        "tasks other.piq gsm8k": "tasks",
        "study error-law -o results": "plots",
    }.items():
        assert remedies[extra] in core(line, status=1), line
