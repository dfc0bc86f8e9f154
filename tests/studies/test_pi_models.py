"""The studies of real models, on a small one, against the float64 forward pass."""

import math
from dataclasses import replace

import numpy as np
import pytest

import piq_hw
from piq_hw import InputError, ToolError
from piq_hw.checkpoints.opening import open_checkpoint
from piq_hw.inference.text import TextCodec
from piq_hw.studies import pi_activations
from piq_hw.studies._methods import k_quant
from piq_hw.studies._running import run_study
from tests.checkpoints import float_model
from tests.inference.models import CONFIGS, random_checkpoint
from tests.samples import gaussian, relative_error

CONTEXT = 32


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    config = CONFIGS["llama"] | {"max_position_embeddings": CONTEXT, "intermediate_size": 40}
    folder = random_checkpoint(tmp_path_factory.mktemp("model"), config)
    for seed, (name, length) in enumerate((("text", 40), ("other", 2000))):
        (folder / name).write_text(
            "".join(np.random.default_rng(seed).choice(list("cdefgh"), length))
        )
    return folder


def rows_of(name, folder, output=None, **options):
    study = run_study(name, output, model=str(folder), text=folder / "text", **options)
    return {row["method"]: row for row in study.rows}


def kl_with(folder, changed):
    """`changed(spec, weights)` gives each tensor of the variant."""
    checkpoint = open_checkpoint(folder)
    tokens = np.array(TextCodec(checkpoint.tokenizer()).encode((folder / "text").read_text()))
    stored = checkpoint.weights()
    own = {
        s.name: replace(stored[s.name], fetch=changed(s, stored[s.name].read()).__getitem__)
        for s in checkpoint.specs
    }
    p, q = (
        logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)
        for each in (checkpoint, replace(checkpoint, weights=lambda: own))
        for logits in [float_model.logits(each, tokens[:CONTEXT])[CONTEXT // 2 : -1]]
    )
    return pytest.approx((np.exp(p) * (p - q)).sum(-1).mean(), rel=0.02)


def stepped(weights, step, half=4):
    steps = (weights.std(axis=1, keepdims=True) * step).astype(np.float16)
    return np.rint(weights / steps).clip(-half, half - 1) * steps


def in_blocks(rounding):
    return lambda spec, weights: rounding(weights) if spec.role == "block" else weights


def test_each_constant_is_only_a_step(folder, tmp_path):
    rows = rows_of("pi-constants", folder, tmp_path)
    for name, value in (("22/7", 22 / 7), ("pi", math.pi), ("phi", 1.618034), ("ln2", 0.693147)):
        assert rows[name]["KL"] == kl_with(folder, in_blocks(lambda w, v=value: stepped(w, v / 4)))
    shapes = [spec.shape for spec in open_checkpoint(folder).specs if spec.role == "block"]
    size = sum(count * (columns * 3 / 8 + 2) for count, columns in shapes)
    assert rows["e"]["MB"] == size / 1e6
    assert rows["e"]["bits"] == 8 * size / sum(map(math.prod, shapes))


def test_the_hybrid_gives_each_part_its_constant(folder):
    def hybrid(spec, weights):
        if spec.role == "array":
            return weights
        if spec.role != "block":
            return stepped(weights, 1.618034 / 8, 32)
        return stepped(weights, (math.e if spec.kind in ("gate", "up", "down") else math.pi) / 4)

    assert rows_of("pi-hybrid", folder)["hybrid"]["KL"] == kl_with(folder, hybrid)


def test_activations_round_on_their_grids():
    x = np.array([[3, -1, -1, -1], [0, 0, 0, 0]], np.float32)
    step = math.sqrt(3) * math.pi / 8
    expected = np.array([[3, -1, -1, -1], [0, 0, 0, 0]]) * step  # 4.4 steps are clipped to 3.
    assert pi_activations.by_deviation(x, 3, math.pi / 8) == pytest.approx(expected)
    assert pi_activations.by_peak(x, 4)[0] == pytest.approx(np.array([7, -2, -2, -2]) * 3 / 7)


def test_only_the_blocks_inputs_are_rounded(folder, monkeypatch):
    monkeypatch.setattr(pi_activations, "by_peak", lambda x, bits: x * 0.9)
    rows = rows_of("pi-activations", folder)
    assert rows["8 bits, peak"]["KL"] == kl_with(folder, in_blocks(lambda w: w * 0.9))


@pytest.mark.parametrize("name", ["pi-methods", "pi-preconditioning"])
def test_k_types_name_their_extra(folder, monkeypatch, name):
    monkeypatch.setattr("piq_hw.toolchain.programs.find_spec", lambda name: None)
    with pytest.raises(ToolError, match="`oracles` extra"):
        rows_of(name, folder)


def test_a_quantized_model_is_refused(folder):
    with pytest.raises(InputError, match="already quantized"):
        run_study("pi-constants", model="m.piq", text=folder / "text")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "bits", "error"), [("Q2_K", 2.625, 0.296), ("Q3_K", 3.4375, 0.151)]
)
def test_k_types_have_their_size_and_error(kind, bits, error):
    weights = gaussian(64, 512)
    whole, short = (k_quant(kind)(None, each) for each in (weights, weights.reshape(-1, 64)))
    assert 8 * whole.bytes / weights.size == bits
    assert relative_error(whole.floats, weights) == pytest.approx(error, rel=0.03)
    assert np.array_equal(short.floats.ravel(), whole.floats.ravel())
    assert whole.time_product() > 0 and short.time_product is None


@pytest.mark.slow
def test_a_factor_that_is_undone_changes_few_codes(folder):
    weights, factors = gaussian(64, 512), ((1, 1), (4 / math.pi, math.pi / 4))
    plain, undone = (k_quant("Q2_K", *pair)(None, weights).floats for pair in factors)
    assert np.mean(np.abs(plain - undone) < 0.01) > 0.99
    rows = rows_of("pi-preconditioning", folder)
    assert rows["x 4/pi, undone"]["KL"] == pytest.approx(rows["Q2_K"]["KL"], rel=0.15)
    assert rows["x 4/pi, as proposed"]["KL"] > 1.2 * rows["Q2_K"]["KL"]


@pytest.mark.slow
def test_the_methods_train_only_on_another_text(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("PIQ_HW_CACHE", str(tmp_path))
    plain = rows_of("pi-methods", folder)
    rows = rows_of("pi-methods", folder, tmp_path, calibrate=folder / "other")
    assert len(rows) == len(plain) + 4
    for name, rounding in (
        ("Pi-Q3", lambda w: stepped(w, math.pi / 4)),
        ("Pi-Q2", lambda w: stepped(w, math.pi / 3, 2)),
        ("NF3", lambda w: piq_hw.quantize(w, "nf3").dequantize()),
        ("BitNet 1.58", lambda w: np.rint(w / (s := np.abs(w).mean())).clip(-1, 1) * s),
        ("Pi-BitNet", lambda w: np.rint(w / (s := np.abs(w).mean() * math.pi / 4)).clip(-1, 1) * s),
    ):
        assert plain[name]["KL"] == kl_with(folder, in_blocks(rounding))
    for name in ("Pi-Q3", "Pi-BitNet"):
        assert rows[f"{name}, trained"]["KL"] < rows[name]["KL"]
        assert rows[f"{name}, trained"]["MB"] == rows[name]["MB"]
    with pytest.raises(InputError, match="one text"):
        rows_of("pi-methods", folder, calibrate=folder / "text")
