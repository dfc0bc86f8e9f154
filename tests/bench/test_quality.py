import pytest

from piq_hw import evaluate, quantize_model
from piq_hw.bench._measure import Settings
from piq_hw.bench._running import run_benchmark
from tests.bench.test_running import bench
from tests.calibration.measuring import uneven_checkpoint, write_text


@pytest.mark.slow
def test_quality_is_that_of_real_runs(tmp_path):
    folder = uneven_checkpoint(tmp_path / "model", max_position_embeddings=512)
    text = write_text(tmp_path / "text.txt")
    settings = Settings(str(folder), text, text)
    found = {figure.name: figure.value for figure in run_benchmark("quality", settings)}
    quantize_model(folder, tmp_path / "m.piq", fast=True)
    assert found["--fast, KL"] == evaluate(tmp_path / "m.piq", folder, text, layers=False).kl
    assert found["--calibrate, KL"] < found["--fast, KL"]


def test_quality_needs_a_text():
    result = bench("quality")
    assert result.exit_code == 1
    assert "--text" in result.stderr
