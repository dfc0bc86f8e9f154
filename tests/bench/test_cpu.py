import pytest

from piq_hw import ToolError
from piq_hw.bench import neon
from piq_hw.bench._measure import Settings
from piq_hw.bench._running import run_benchmark
from tests.inference.models import CONFIGS, random_checkpoint

pytestmark = pytest.mark.slow


def test_piq3_takes_at_most_half_the_instructions_of_q3_k():
    shares = [f.value for f in run_benchmark("neon") if f.name.startswith("piq3 over")]
    # One sdot for 16 weights is the least that any kernel could take.
    assert len(shares) == 4 and all(1 / 16 < share <= 0.5 for share in shares)


def test_a_wrong_product_is_not_reported(monkeypatch):
    dequantize = neon.dequantize
    monkeypatch.setattr(neon, "dequantize", lambda *given: 1.05 * dequantize(*given))
    with pytest.raises(ToolError, match="wrong product"):
        next(run_benchmark("neon"))


def test_the_error_is_summed_up_over_every_case(tmp_path):
    settings = Settings(str(random_checkpoint(tmp_path, CONFIGS["llama"])))
    figures = {f.name: f.value for f in run_benchmark("cpu_estimate", settings)}
    errors = [v for name, v in figures.items() if name.startswith("simd128 x1") and "error" in name]
    assert len(errors) == 5 and figures["simd128: worst error"] == max(errors, key=abs)
