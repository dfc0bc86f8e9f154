"""Input past a limit of docs/limits.md, in a process with little memory and little CPU time."""

import json
import os
import struct
from pathlib import Path

import pytest

from piq_hw import load, quantize_model
from piq_hw.inference import text
from piq_hw.inference.generation import open_codec
from tests.field.users import CONFIG, finish, start
from tests.inference.models import CONFIGS
from tests.samples import write_checkpoint

HUGE = 10**20
REFUSED = {
    "inspect header.safetensors": "header too large",
    "inspect counts.gguf": "damaged",
    "inspect sizes.bin": "1,048,576 rows",
    "inspect layers": "The limit is 1,024",
    "inspect giant": "over 100 MB",
    "quantize tiny --tokenizer giant.bin -o m.piq": "over 100 MB",
    "simulate positions --target esp32-p4": "holds 524,288",
    "simulate --shape 99999999999x4 --target kv260": "1,048,576 rows",
    f"simulate --shape 4x4 --target kv260 --lanes {HUGE}": "2048 lanes",
    f"simulate long.piq --target rpi5 --context {2**30}": "1 to 16,777,216",
    "simulate long.piq --target rpi5 --context 0": "1 to 16,777,216",
    f"run long.piq --context {2**30}": "1 to 16,777,216",
    f"run long.piq -n {HUGE}": "shorter context",
    f"run tiny.piq --threads {HUGE}": "1 to 255",
    f"eval tiny.piq --against tiny --text giant.bin --chunks {HUGE}": "1 to 65,536",
    "eval tiny.piq --against tiny --text /dev/zero": "not UTF-8",
    f"quantize tiny --calibration-tokens {HUGE} -o m.piq": "512 to 4,194,304",
    f"train tiny.piq --against tiny --text text.txt --tokens {HUGE} -o m.piq": "16,777,216",
}
# One process tries them all, as most of a refusal's time goes to starting Python.
TRY_EACH = f"""
import json, shlex
from click.testing import CliRunner
from piq_hw.cli import cli
for line in {list(REFUSED)}:
    result = CliRunner().invoke(cli, shlex.split(line), catch_exceptions=False)
    print(json.dumps([result.exit_code, result.stderr]))
raise SystemExit
"""


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    """Each of a library's threads reserves addresses."""
    for name in ("OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"):
        monkeypatch.setenv(name, "1")


def test_each_refusal_is_quick_and_names_its_limit(piq):
    piq("run tiny.piq -n 1")  # The compiler needs more than the limits.
    Path("header.safetensors").write_bytes(struct.pack("<Q", 1 << 60) + b"{}")
    Path("counts.gguf").write_bytes(b"GGUF" + struct.pack("<IQQ", 3, 1 << 60, 1 << 60) + bytes(99))
    Path("sizes.bin").write_bytes(struct.pack("<7i", 2**30, 2**30, 1000, 1, 1, 2**30, 2**30))
    write_checkpoint(Path("layers"), CONFIG | {"num_hidden_layers": 10**9}, {})
    write_checkpoint(Path("positions"), CONFIGS["gpt2"] | {"n_positions": 2**31 - 1}, {})
    write_checkpoint(Path("giant"), CONFIG, {})
    Path("tiny/pieces.bin").rename("giant.bin")
    for name in ("giant/config.json", "giant.bin"):
        os.truncate(name, 4 << 30)
    write_checkpoint(Path("tiny"), CONFIG | {"max_position_embeddings": 2**31 - 1}, {})
    quantize_model("tiny", "long.piq", nearest=True)

    status, output, errors = finish(start("", TRY_EACH, AS=2 << 30, CPU=20))
    assert status == 0, errors
    for (line, limit), answer in zip(REFUSED.items(), output.splitlines(), strict=True):
        status, message = json.loads(answer)
        assert status == 1 and limit in message and message.count("\n") == 1, (line, message)


def test_only_the_start_of_a_giant_text_is_read(piq):
    piq("run tiny.piq -n 1")
    Path("text.txt").write_bytes(Path("text.txt").read_bytes() * 60)
    os.truncate("text.txt", 4 << 30)
    for line in (
        "eval tiny.piq --against tiny --text text.txt --no-layers",
        "quantize tiny --calibrate text.txt --calibration-tokens 512 -o m.piq",
    ):
        assert finish(start(f"{line} --threads 1", AS=2 << 30, CPU=20))[0] == 0


def test_a_long_text_is_tokenized_in_pieces_that_lose_nothing(piq, monkeypatch):
    monkeypatch.setattr(text, "_PIECE_CHARACTERS", 100)
    codec, path = open_codec(load("tiny.piq").file), Path("text.txt")
    # This tokenizer puts a space before each piece.
    found = codec.decode(codec.encode_file(path, 10).tolist()).replace(" ", "")
    assert found == path.read_text("utf-8")[:640].replace(" ", "")
