import json
import sys
from pathlib import Path

import pytest

from piq_hw.bench._c_tokenizer import build_tokenizer
from piq_hw.checkpoints.tokenizer_json import Vocabulary, byte_level_bpe
from piq_hw.inference.c_tokenizer import tokenizer_tables
from piq_hw.inference.c_tokenizer.unicode import BYTE_LETTERS
from piq_hw.toolchain.programs import find_program, run
from tests.runtime import tokenizer_kinds as kinds

FUZZER = Path(__file__).with_name("tokenizer_fuzz.c")
CLANG = [sys.executable, "-P", "-m", "ziglang", "cc"]
STRICT = ["-Wall", "-Wextra", "-Werror", "-Wpedantic", "-Wconversion"]
KINDS = ["every table", "llama2-normalized-names", "metaspace-first"]
SANITIZED = ["-O1", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def with_every_table():
    """Few merges, since each round checks them all."""
    merges = json.loads(kinds.small("gpt2"))["model"]["merges"][:300]
    added = {"<s>": True, "</s>": True, "<think>": False}
    ids = kinds.numbered([*BYTE_LETTERS, *(a + b for a, b in merges), *added])
    splits = [{"type": "Digits", "individual_digits": True}, *kinds.by_pattern(r"\p{N}{1,3}")]
    described = byte_level_bpe(
        Vocabulary(ids, added, ["<s>"]),
        merges,
        splits,
        normalizer={"type": "NFC"},
        whole_words=True,
    )
    return kinds.with_normalized_names(described)


def fuzz(folder, program, kind, rounds):
    described = kinds.small(kind) if kind in kinds.KINDS else with_every_table()
    vocabulary = kinds.size_of(described)
    (folder / "tables").write_bytes(tokenizer_tables(described, vocabulary))
    (folder / "text").write_bytes("".join(kinds.awkward_texts(2000)).encode())
    report = run("fuzzing", [*program, "tables", "text", str(vocabulary), str(rounds)], folder)
    return [int(number) for number in report.split()]


def sanitized():
    return [build_tokenizer([find_program("cc"), *STRICT, *SANITIZED], FUZZER)]


@pytest.mark.parametrize("rounds", [4000, pytest.param(100_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", KINDS)
def test_damaged_tables_and_text_do_no_harm(tmp_path, kind, rounds):
    refused, accepted, encoded, _ = fuzz(tmp_path, sanitized(), kind, rounds)
    # A quarter of the rounds leave the tables sound.
    assert refused > rounds / 4
    assert accepted > 0.3 * rounds
    assert encoded > rounds


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_a_32_bit_processor_gives_the_same_tokens(tmp_path, kind):
    program = build_tokenizer([*CLANG, *STRICT, "-Os", "-target", "riscv32-linux-musl"], FUZZER)
    emulated = [find_program("qemu-riscv32"), program]
    assert fuzz(tmp_path, emulated, kind, 2000) == fuzz(tmp_path, sanitized(), kind, 2000)
