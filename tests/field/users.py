"""What a user sees of a command, and what it leaves in their folder."""

import json
import resource
import shlex
import subprocess
import sys
from pathlib import Path

from tests.inference.models import CONFIGS

CONFIG = CONFIGS["llama"] | {
    "intermediate_size": 43,
    "num_hidden_layers": 1,
    "max_position_embeddings": 32,
}


def files():
    """Everything under the current folder."""
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def figures(result):
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def refusal(piq, line, status=1):
    """The message of a command that fails in one or two lines, and changes no file."""
    before = files()
    result = piq(line)
    assert (result.exit_code, result.stdout) == (status, ""), result.stderr
    assert result.stderr.count("\n") in (1, 2), result.stderr
    assert files() == before
    return result.stderr


def start(line, code="", **limits):
    """A process that runs `code` and then the command, under limits such as `AS=1 << 30`."""

    def limit():
        for name, most in limits.items():
            resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (most, most))

    program = [sys.executable, "-B", "-c", f"{code}\nfrom piq_hw.cli import main\nmain()"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*program, *shlex.split(line)], preexec_fn=limit, text=True, **pipes)


def finish(process):
    stdout, stderr = process.communicate(timeout=600)
    assert "Traceback" not in stderr, stderr
    return process.returncode, stdout, stderr
