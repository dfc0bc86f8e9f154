"""A small checkpoint with a tokenizer, and the command line in this process."""

import json
import shlex
import subprocess

from click.testing import CliRunner

from piq_hw.cli import cli
from piq_hw.targets.loading import target_text
from tests.inference.models import CONFIGS, random_checkpoint

CONFIG = CONFIGS["llama"] | {"num_hidden_layers": 1, "max_position_embeddings": 64}


def tiny_checkpoint(folder):
    return random_checkpoint(folder, CONFIG)


def edited_target(path, name, **changes):
    """A built-in target's file, in which each key's text is replaced by its value."""
    text = target_text(name)
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new, 1)
    path.write_text(text, encoding="utf-8")
    return path


def piq(*words):
    return CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)


def run_printed(line):
    """Split by a real shell. Gives the JSON of a piq-hw command, or else the output."""
    split = subprocess.run(["sh", "-c", f"printf '%s\\0' {line}"], capture_output=True, check=True)
    program, *words = split.stdout.decode().split("\0")[:-1]
    assert [program, *words] == shlex.split(line)
    if program != "piq-hw":
        done = subprocess.run([program, *words], capture_output=True, errors="replace", check=True)
        return done.stdout + done.stderr
    result = piq(*words, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)
