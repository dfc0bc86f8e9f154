"""`simulate` for a microcontroller, beside the emulator's counts and sums done by hand."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from piq_hw import InputError, load_target, simulate
from piq_hw.cli import cli
from piq_hw.inference.decoder import DecoderSettings
from piq_hw.inference.devices import file_planner
from piq_hw.inference.rv32 import Rv32Decoder
from tests.inference.models import CONFIGS, quantized, random_checkpoint
from tests.runtime.targets import SHAPES, p4_with

P4 = load_target("esp32-p4")
CONTEXT = 24
WIDER = {
    "llama": {"hidden_size": 128, "intermediate_size": 512, "num_hidden_layers": 3},
    "qwen2": {"hidden_size": 128, "intermediate_size": 512, "num_hidden_layers": 3},
    "gpt2": {"n_embd": 128, "n_head": 4, "n_layer": 3},
}


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Its shapes are all that `simulate` reads."""
    folder = tmp_path_factory.mktemp("large")
    (folder / "config.json").write_text(json.dumps(SHAPES["135M"]))
    return folder


def with_rates(board, **rates):
    changed = {n: replace(getattr(board, n), megabytes_per_second=r) for n, r in rates.items()}
    return replace(board, **changed)


@pytest.mark.parametrize(
    ("family", "format", "page_bytes"),
    [("llama", "piq2", 4096), ("qwen2", "piq3", None), ("gpt2", "ternary", 8192)],
)
def test_bytes_are_the_emulators_and_instructions_within_3_percent(
    tmp_path, family, format, page_bytes
):
    model = quantized(random_checkpoint(tmp_path, CONFIGS[family] | WIDER[family]), format)
    board = p4_with(ram=150_000, psram=150_000)
    placement = file_planner(model.file, page_bytes=page_bytes).require(board, CONTEXT)
    decoder = Rv32Decoder(model.file, DecoderSettings(CONTEXT), placement)
    decoder.feed(np.zeros(CONTEXT - 1, int))
    estimate = simulate(model, target=board, context=CONTEXT, page_bytes=page_bytes)
    token = max(range(model.file.architecture.vocabulary), key=placement.bytes_read)
    decoder.feed(np.array([token]))
    counted = decoder.report()
    assert 0 < estimate.paging.pinned_pages < estimate.paging.pages
    assert estimate.bytes_read == counted.bytes_read
    assert estimate.instructions == pytest.approx(counted.instructions, rel=0.03)


def test_the_card_is_read_while_the_cores_compute_but_flash_is_not(large):
    def estimate(board):
        return simulate(large, target=board, format="piq2", context=128)

    by_card = estimate(with_rates(P4, card=8.0))
    reading = by_card.bytes_read / 8e6
    assert by_card.seconds["cpu"] > reading / 10 and "flash" not in by_card.seconds
    assert 1 / by_card.tokens_per_second == pytest.approx(reading, rel=0.02)
    assert by_card.bottleneck == "card" and by_card.bus_utilization > 0.98

    by_flash = estimate(p4_with(flash=64 << 20))
    assert by_flash.seconds["flash"] == pytest.approx(by_flash.bytes_read / 7.7e6)
    assert by_flash.seconds["cpu"] == pytest.approx(by_card.seconds["cpu"])

    unbound = estimate(with_rates(P4, card=1e6))
    assert unbound.bottleneck == "cpu" and unbound.seconds["card"] < 1e-6


def test_each_lift_is_what_that_board_would_give(large):
    result = simulate(large, target="esp32-p4", format="piq2")
    assert result.fits and 128 <= result.context < 512 and result.basis == "instruction-count"
    assert not simulate(large, target="esp32-p4", context=result.context + 1).fits

    def rate(**options):
        return simulate(large, format="piq2", context=result.context, **options).tokens_per_second

    lifts = result.paging.lifts
    assert lifts["32 MB of PSRAM"] == rate(target="esp32-p4", psram=32) > lifts["16 MB of PSRAM"]
    assert lifts["storage at its ceilings"] == rate(target=with_rates(P4, flash=40, card=20))
    on_cpu = simulate(large, target="rpi5", format="piq2")
    assert (result.macs, result.bytes) == (on_cpu.macs, on_cpu.bytes)


def test_a_shorter_context_lifts_a_model_that_streams_nothing(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(SHAPES["260K"]))
    usual, short = (simulate(tmp_path, target="esp32-p4", context=n) for n in (None, 128))
    assert usual.bytes_read == 0
    assert usual.paging.lifts == {"a context of 128": short.tokens_per_second}


def test_the_second_core_shortens_a_product():
    one, two = (simulate(shape=(576, 1536), target="esp32-p4", threads=n) for n in (1, 2))
    assert two.bytes_read == 0 and not two.paging.lifts and two.context is None
    assert 1.7 < two.tokens_per_second / one.tokens_per_second < 2


def test_the_command_gives_every_figure_for_a_model_that_does_not_fit(large):
    words = ["simulate", str(large), "--target", "esp32-p4", "--context", "512"]
    result = json.loads(CliRunner().invoke(cli, [*words, "--json"]).stdout)
    assert not result["fits"] and result["tokens_per_second"] > 0
    assert "Give --psram 2" in result["problem"]
    assert "Does not fit: the model needs" in CliRunner().invoke(cli, words).stdout
    assert "less work" not in CliRunner().invoke(cli, [*words, "--page-size", "1048576"]).stdout
    text = CliRunner().invoke(cli, [*words, "--psram", "32", "--page-size", "16384"]).stdout
    assert "Fits at a context of 512" in text and "bottleneck is the card" in text
    assert "tokens/s with a context of 128" in text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"threads": 3}, "Give 1 to 2"),
        ({"rtl": True}, "no engine"),
        ({"psram": -1}, "Give 0 to 64"),
        ({"page_bytes": 0}, "multiple of 512"),
        ({"target": "kv260", "psram": 8}, "has no PSRAM"),
        ({"target": "rpi5", "page_bytes": 4096}, "no microcontroller"),
    ],
)
def test_wrong_options_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        simulate(shape=(64, 64), **{"target": "esp32-p4"} | options)
