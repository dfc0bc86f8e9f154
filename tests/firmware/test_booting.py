import json

import pytest
from click.testing import CliRunner

from piq_hw import boot, load, quantize_model
from piq_hw.cli import cli
from tests.inference.models import CONFIGS, quantized, random_checkpoint
from tests.samples import public_data

pytestmark = pytest.mark.slow


def error(estimated, simulated):
    return abs(sum(estimated.values()) / sum(simulated.values()) - 1)


def test_stories260k_from_reset_to_text(tmp_path):
    path = tmp_path / "stories.piq"
    quantize_model(public_data("stories260K.bin"), path, fast=True)
    result = CliRunner().invoke(cli, ["boot", str(path), "-n", "4", "--json"])
    report, reference = json.loads(result.stdout), load(path).run("Once upon a time", 4)
    assert (result.exit_code, report["matches"]) == (0, True)
    assert "> Once upon a time, there was a\n4 tokens" in report["uart"]
    assert report["logits_sha256"] == reference.logits_sha256
    assert "weights on chip" in report["design"]
    assert error(report["estimated_cycles"], report["cycles"]) < 0.05


def test_the_estimate_holds_for_another_shape_in_sdram(tmp_path):
    shape = {"hidden_size": 48, "intermediate_size": 136, "num_hidden_layers": 1, "head_dim": 32}
    config = CONFIGS["qwen3"] | shape | {"num_attention_heads": 3, "num_key_value_heads": 1}
    result = boot(
        quantized(random_checkpoint(tmp_path, config), "piq3"), "x" * 12, 1, on_chip=False
    )
    assert result.matches
    assert error(result.estimated_cycles, result.cycles) < 0.1


def test_without_the_units_the_bits_are_the_same_and_come_later(tmp_path):
    config = CONFIGS["gpt2"] | {"n_layer": 1, "n_positions": 4}
    model = quantized(random_checkpoint(tmp_path, config), "piq3")
    both, neither = (
        boot(model, "a", 1, on_chip=False, float_unit=used, rounding_unit=used)
        for used in (True, False)
    )
    assert both.matches and neither.matches
    assert neither.estimated_cycles is None
    for part in ("transform and rounding", "activation"):
        assert neither.cycles[part] > 4 * both.cycles[part]
