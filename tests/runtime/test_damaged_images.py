"""Images whose checksums are right and whose contents are not. See damage.c."""

import struct
import subprocess
from collections import Counter

import numpy as np
import pytest

from piq_hw.runtime.image import ImagePlan
from piq_hw.runtime.layout import HEADER, LINE_BYTES, PAGE
from tests.inference.models import CONFIGS
from tests.runtime import harness

EDITS = 3
FIELD_WORDS = {name: place // 4 for name, (_, place) in HEADER.fields.items()}


def encoded(choices, edits):
    """Short lists repeat their edits."""
    return bytes([choices]) + b"".join(struct.pack("<HI", *e) for e in (edits * EDITS)[:EDITS])


def random_damage(folder, count):
    random, words = np.random.default_rng(0), np.fromfile(folder / "image", "<u4")
    page_table, pages = words[FIELD_WORDS["page_table"]], words[FIELD_WORDS["pages"]]
    tables = (page_table * LINE_BYTES + pages * PAGE.itemsize) // 4
    resident = words[FIELD_WORDS["resident_lines"]] * LINE_BYTES // 4
    regions = [np.arange(FIELD_WORDS["stop_tokens"]), np.flatnonzero(words[:tables])]
    regions += [np.arange(tables), np.arange(resident), np.arange(len(words))]

    def edit():
        place = random.choice(regions[random.integers(len(regions))])
        old, bit = int(words[place]), 1 << int(random.integers(32))
        lines = int(words[FIELD_WORDS[random.choice(["lines", "resident_lines"])]])
        values = [0, -1, old + 1, old - 1, 2 * old, old ^ bit, bit, lines - 1, 0x7F80_0000]
        return place, values[random.integers(len(values))] % (1 << 32)

    return [
        encoded(random.integers(128), [edit() for _ in range(random.integers(1, EDITS + 1))])
        for _ in range(count)
    ]


@pytest.mark.parametrize("rounds", [400, pytest.param(5000, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("family", "format"), [("qwen3", "piq3"), ("gpt2", "nf4"), ("bitnet", "ternary")]
)
def test_seeded_damage_does_no_harm(tmp_path, family, format, rounds):
    harness.with_image(tmp_path, CONFIGS[family], format, page_bytes=4096)
    damages = random_damage(tmp_path, rounds)
    (tmp_path / "edits").write_bytes(b"".join(damages))
    found = Counter(harness.run(tmp_path, damage=len(damages[0])).stdout.decode().splitlines())
    assert found.total() == rounds
    assert found["no error"] > rounds / 10
    assert found["the image is damaged: its tables do not agree"] > rounds / 10


def test_a_tokenizer_without_layers_is_refused(tmp_path):
    """Sound tables for no tokens at all, which random edits would never reach."""
    tables = np.zeros(1024, "<u4")
    tables[0] = 1
    arrays = tables[7:][: 25 * 3].reshape(25, 3)
    arrays[:] = (2048, 0, 2)
    text, string_starts, _, byte_tokens, _, _, merge_starts = arrays[:7]
    text[2], string_starts[1], byte_tokens[1], merge_starts[1] = 1, 1, 256, 1
    header = {"max_context": 1, "tokenizer_bytes": tables.nbytes}
    plan = ImagePlan([], header, {"tokenizer": tables.tobytes()})
    plan.write(image := np.zeros(plan.size, np.uint8))
    image.tofile(tmp_path / "image")
    assert b"do not agree" in harness.run(tmp_path, status=3, prompt="").stderr


@pytest.mark.slow
@pytest.mark.parametrize("family", ["qwen3", "gpt2"])
def test_a_fuzzer_finds_nothing(tmp_path, family):
    harness.with_image(tmp_path, CONFIGS[family])
    (corpus := tmp_path / "corpus").mkdir()
    for number, damage in enumerate(random_damage(tmp_path, 200)):
        (corpus / str(number)).write_bytes(damage)
    fuzzer = harness.build(harness.clang, (*harness.SANITIZED, "-fsanitize=fuzzer"), main=())
    command = [fuzzer, corpus, "-seed=1", "-runs=5000", "-max_len=49", "-timeout=30"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-4000:]
    assert "Done 5000 runs" in result.stderr
