import json
import random
import re
from dataclasses import asdict

import numpy as np
import pytest

import piq_hw
from piq_hw import InputError, explore
from piq_hw.exploration.choosing import WORTH_RUNNING
from tests.exploration.tiny import edited_target, piq
from tests.inference.models import CONFIGS
from tests.samples import gaussian, write_checkpoint
from tests.test_simulation import SMOL


@pytest.fixture(scope="module")
def smol(tmp_path_factory):
    """Shapes alone."""
    return write_checkpoint(tmp_path_factory.mktemp("smol"), SMOL, {})


@pytest.fixture(scope="module")
def everything(smol):
    return explore(smol)


def on(result, target):
    return next(choice for choice in result.choices if choice.target == target)


def costs(point):
    return np.array([point.kl, -point.tokens_per_second, point.memory_bytes, point.luts or 0])


def test_a_thousand_different_designs_at_one_context(everything):
    points = everything.points
    assert len({(p.target, p.formats(), p.design, p.on_chip) for p in points}) == len(points) > 1000
    assert {p.target for p in points} == {target.name for target in piq_hw.list_targets()}
    assert {p.context for p in points} == {512}
    assert len({p.lanes for p in points if (p.target, p.format) == ("kv260", "piq3")}) == 4
    assert {p.threads for p in points if p.target == "rpi5"} == {1, 2, 4}


def test_a_point_is_what_its_simulate_command_gives(everything, smol):
    """Sharing between designs must leak nothing from one into another."""
    for target in piq_hw.list_targets():
        own = [point for point in everything.points if point.target == target.name]
        for point in random.Random(0).sample(own, 2):
            formats = ("-f", point.format, "--head-format", point.head_format)
            options = point.commands[1].split()[3:]
            alone = json.loads(piq("simulate", smol, *formats, *options, "--json").stdout)
            swept = asdict(
                point.estimate, dict_factory=lambda f: {k: v for k, v in f if v is not None}
            )
            assert alone.pop("problem", "").startswith(swept.pop("problem", ""))
            swept.get("paging", {}).update(lifts=alone.get("paging", {}).get("lifts"))
            assert {key: alone[key] for key in swept} == swept
            assert alone["estimated_kl"] == point.kl


def test_the_front_is_what_nothing_on_its_board_beats(everything):
    for target in ("kv260", "esp32-p4", "rpi5", "ulx3s"):
        own = [point for point in everything.points if point.target == target]
        rivals = np.array([costs(point) for point in own if point.fits]).reshape(-1, 4)
        for point in own:
            beaten = ((rivals <= costs(point)).all(1) & (rivals < costs(point)).any(1)).any()
            assert point.on_front == (point.fits and not beaten)


def test_the_roofs_bound_a_token_and_each_layers_macs(everything):
    for point in everything.points:
        roofs = point.estimate.roofs
        assert point.estimate.bytes * point.tokens_per_second <= roofs.bytes_per_second
        for layer in point.estimate.layers:
            assert layer.macs / layer.seconds <= roofs.macs_per_second * 1.001


def test_the_best_is_worth_running_and_not_merely_the_fastest(everything):
    for target in ("kv260", "esp32-p4", "rpi5"):
        best = on(everything, target).point
        own = [point for point in everything.points if point.target == target and point.fits]
        assert [point for point in own if point.best] == [best] and best.on_front
        assert best.kl <= WORTH_RUNNING < max(own, key=lambda p: p.tokens_per_second).kl
        fastest = max(p.tokens_per_second for p in own if p.kl <= WORTH_RUNNING)
        assert best.tokens_per_second >= 0.95 * fastest


def test_quality_is_taken_where_it_costs_no_speed(everything):
    """The Arty's soft core sets the pace, whatever the format."""
    assert on(everything, "arty-a7").point.kl < 0.01


def test_constraints_move_the_choice(smol):
    def best(**limits):
        return explore(smol, targets="rpi5", caches="int8", **limits).choices[0].point

    usual, careful, quick = best(), best(max_kl=0.01), best(min_tokens_per_second=100)
    assert careful.kl <= 0.01 and careful.tokens_per_second < 100 <= quick.tokens_per_second
    assert careful.kl < quick.kl < usual.kl < best(max_kl=5).kl


def test_a_limit_on_a_guess_is_no_promise(smol):
    text = piq("explore", smol, "--target", "wasm", "--max-kl", "0.1").stdout
    assert "no promise" in text and "off by up to 3.5 times" in text and "~0.05" in text


@pytest.mark.parametrize(
    ("target", "options", "reason"),
    [
        ("icebreaker", {}, r"No design that was tried fits. .* the QSPI flash holds 16,646,144"),
        (
            "esp32-p4",
            {"context": 8192},
            r"No design that was tried fits. .* --psram \d+ .* --context to",
        ),
        ("rpi5", {"min_tokens_per_second": 1e6}, r"Too slow. .* gives 1\d\d.* not 1,000,000"),
        ("rpi5", {"max_kl": 1e-5}, r"Nothing that fits has a KL of at most 1e-05.* is piq4"),
    ],
)
def test_a_board_without_a_choice_says_why(smol, target, options, reason):
    result = explore(smol, targets=target, formats="piq4", head_formats="piq6", **options)
    assert result.choices[0].point is None
    assert not any(point.meets_constraints for point in result.points)
    assert re.match(reason, result.choices[0].reason)


def test_a_board_that_holds_only_ruined_models_gets_none(smol, tmp_path):
    small = edited_target(tmp_path / "small.toml", "rpi5", **{"4_294_967_296": "50_000_000"})
    result = explore(smol, targets=small)
    assert any(point.fits for point in result.points) and result.choices[0].point is None
    assert "a higher --max-kl accepts it" in result.choices[0].reason


def test_a_board_that_refuses_every_design_leaves_the_others(smol):
    result = explore(smol, targets=["wasm", "rpi5"], formats="piq3", caches="INT8")
    assert "only a float32 cache" in on(result, "wasm").reason and on(result, "rpi5").point


def test_a_format_and_the_twin_that_is_written_for_it_are_one_design(checkpoint):
    options = {"targets": "wasm", "formats": ["piq2", "piq2-mid"], "head_formats": "piq2"}
    (point,) = explore(checkpoint, **options).points
    assert (point.format, point.head_format) == ("piq2-mid", "piq2-mid")


def test_a_piq_keeps_its_formats_however_poor(checkpoint, tmp_path):
    piq_hw.quantize_model(checkpoint, tmp_path / "m.piq", "piq2", fast=True)
    result = explore(piq_hw.load(tmp_path / "m.piq"), targets="rpi5")
    assert {(p.format, p.head_format) for p in result.points} == {("piq2-mid", "piq6")}
    assert "worse text" in result.choices[0].reason
    assert result.choices[0].point.commands[0].startswith("piq-hw simulate ")
    with pytest.raises(InputError, match="not piq4"):
        explore(tmp_path / "m.piq", formats="piq4")


def test_bare_matrices_have_no_kl(tmp_path):
    np.save(tmp_path / "w.npy", gaussian(700, 600))
    result = explore(tmp_path / "w.npy", targets=["kv260", "rpi5", "esp32-p4"])
    assert {(p.kl, p.cache, p.head_format) for p in result.points} == {(None, None, None)}
    assert all(choice.point.weight_error < 0.05 for choice in result.choices)
    assert "products/s" in piq("explore", tmp_path / "w.npy", "--target", "rpi5").stdout
    with pytest.raises(InputError, match="no KL"):
        explore(tmp_path / "w.npy", max_kl=1)


def test_a_ternary_checkpoint_keeps_its_trits_and_loses_little(tmp_path):
    config = CONFIGS["bitnet"] | {"quantization_config": {"quant_method": "bitnet"}}
    result = explore(write_checkpoint(tmp_path, config, {}), targets="rpi5", fast=True)
    assert {point.format for point in result.points} == {"ternary"}
    assert result.choices[0].point.kl < 0.05 and "--fast" not in result.points[0].commands[0]


def test_without_a_tokenizer_no_command_needs_one(everything):
    assert not any(
        " run " in line or "firmware" in line for p in everything.points for line in p.commands
    )
    assert "--tokenizer" in everything.notes[0]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--target kv26", "Did you mean kv260"),
        ("-f piq33", "Did you mean piq3"),
        ("--max-kl nan", "above 0"),
        ("--min-tokens-per-second -1", "above 0"),
        ("--context 9000", "1 to 8,192"),
        ("--target kv260 --lanes 0", "1 to 2048 lanes"),
        ("--target rpi5 --psram 16", "none of the targets has PSRAM"),
        ("--text t.txt", "is for --measure"),
        ("--calibrate missing.txt", "no tokenizer to read the calibration text"),
        ("--target rpi5 --lanes 64", "none of the targets is an FPGA"),
        ("--measure --chunks 99999999", "1 to 4,096"),
        ("--measure --jobs 0", "1 or more"),
        ("--measure --jobs 2 --scheduler tcp://127.0.0.1:1", "Give one"),
        ("--measure --against x", "the float model itself"),
        ("-o report.pdf", "End it in .html"),
        ("-o nowhere/report.html", "does not exist"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(smol, tmp_path, monkeypatch, words, cause):
    monkeypatch.chdir(tmp_path)
    result = piq("explore", smol, "-o", "r.html", *words.split())
    assert result.exit_code == 1 and cause in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_two_targets_of_one_name_are_refused_unless_alike(smol, tmp_path):
    assert len(explore(smol, targets=["wasm", "WASM"], formats="piq3").choices) == 1
    other = edited_target(tmp_path / "wasm.toml", "wasm", **{"3000": "1000"})
    with pytest.raises(InputError, match="two targets are named wasm"):
        explore(smol, targets=["wasm", other])
