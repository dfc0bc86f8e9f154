import json

import pytest

from piq_hw.bench._measure import Settings
from piq_hw.bench._running import run_benchmark
from tests.runtime.targets import SHAPES


@pytest.mark.slow
def test_more_psram_and_fewer_bits_are_faster(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(SHAPES["135M"]))
    found = {f.name: f.value for f in run_benchmark("paging", Settings(str(tmp_path), None, None))}
    assert found["piq3, 8 MB"] < found["piq2, 8 MB"] < found["piq2, 32 MB"]
    small, large = (found[f"piq2, {size} MB: largest Llama at 5 tokens/s"] for size in (8, 32))
    assert 1 < small < large < 135
