"""Files as the first release wrote or read them. Every later one must take them as they are."""

import tomllib
from pathlib import Path

import msgspec
import pytest

from piq_hw import load, load_target, simulate

STORED = Path(__file__).with_name("stored")
LOGITS = {
    "llama.piq": "06487b9825e5ccd7bf7ae0fed639618415130ae1e957721dc81c9bdb4f082335",
    "gpt2.piq": "d95a45773644a5fc3af67877322d692ad8f7c15d7b33e888add7832bfa76b469",
}


@pytest.mark.parametrize("backend", ["reference", "native"])
@pytest.mark.parametrize("name", LOGITS)
def test_a_piq_of_version_1_gives_the_same_logits(name, backend):
    """Their weights are random, and each block's matrix has another format."""
    assert b'"version":"1"' in (STORED / name).read_bytes()[:100]
    result = load(STORED / name).run("ab a", 4, backend=backend, ignore_stop=True)
    assert result.logits_sha256 == LOGITS[name]


@pytest.mark.parametrize("name", ["fpga.toml", "cpu.toml", "mcu.toml"])
def test_a_target_file_keeps_every_value(name):
    read = msgspec.to_builtins(load_target(STORED / name))
    for key, given in tomllib.loads((STORED / name).read_text("utf-8")).items():
        assert given.items() <= read[key].items() if isinstance(given, dict) else given == read[key]
    assert simulate(shape=(64, 64), target=STORED / name).fits
