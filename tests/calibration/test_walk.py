import tracemalloc

import numpy as np
import pytest

from piq_hw import InputError, QuantizedTensor, load, quantize_model
from piq_hw.calibration.method import Calibration
from piq_hw.checkpoints.opening import open_checkpoint
from piq_hw.evaluation.scoring import float_transformer, log_softmax
from piq_hw.inference.arithmetic import as_floats
from piq_hw.inference.transformer import Transformer
from tests.calibration.measuring import divergence, quantized, uneven_checkpoint, write_text
from tests.inference.models import CONFIGS
from tests.samples import public_data

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("family", CONFIGS)
def test_calibration_beats_rounding_in_every_family(tmp_path, family):
    folder = uneven_checkpoint(tmp_path, family)
    rounded = divergence(folder, quantized(folder, nearest=True))
    assert divergence(folder, quantized(folder)) < 0.6 * rounded


@pytest.mark.parametrize("format", ["piq2", "nf3", "ternary5"])
def test_calibration_beats_the_transform_alone_in_other_formats(tmp_path, format):
    folder = uneven_checkpoint(tmp_path)
    fast = divergence(folder, quantized(folder, format, fast=True))
    assert divergence(folder, quantized(folder, format)) < 0.8 * fast


def test_later_layers_make_up_for_earlier_ones(tmp_path):
    folder = uneven_checkpoint(tmp_path)
    options = {"recipe": "layers.0.*=piq2:pi", "head_format": "piq8"}
    alone = divergence(folder, quantized(folder, "piq8", fast=True, **options))
    assert divergence(folder, quantized(folder, "piq8", **options)) < 0.85 * alone


@pytest.mark.parametrize("family", CONFIGS)
@pytest.mark.parametrize("options", [{"fast": True}, {}], ids=["fast", "calibrated"])
def test_portable_blocks_keep_the_model_without_a_transform(tmp_path, family, options):
    folder = uneven_checkpoint(tmp_path, family)
    model = quantized(folder, "piq8", portable=True, **options)
    blocks = [t for name, t in model.tensors.items() if name.startswith("layers.")]
    assert not any(t.transform for t in blocks if isinstance(t, QuantizedTensor))
    assert model.tensors["embedding"].format.name == "piq8"
    norm = open_checkpoint(folder).weights()["layers.1.attention_norm"].read()
    assert not np.allclose(model.tensors["layers.1.attention_norm"], norm, rtol=0.05)
    assert divergence(folder, model) < 0.004


@pytest.mark.parametrize(
    "dead",
    [
        "input_layernorm.weight",
        "up_proj.weight",
        "v_proj.weight",
        "down_proj.weight",
        "norm.weight",
    ],
)
@pytest.mark.parametrize("part", [slice(None), slice(1, None)], ids=["all", "all but one"])
def test_singular_layers_stay_finite_and_right(tmp_path, dead, part):
    def kill(name, values):
        if name.endswith(dead):
            values[part] = 0

    folder = uneven_checkpoint(tmp_path, edit=kill)
    model = quantized(folder, "piq6", calibration_tokens=512)
    assert all(np.isfinite(as_floats(tensor)).all() for tensor in model.tensors.values())
    assert divergence(folder, model) < 0.01


def test_an_input_that_is_constant_is_no_trouble(tmp_path):
    def flatten(name, values):
        if name.endswith("ln_2.weight"):
            values[:] = 0

    folder = uneven_checkpoint(tmp_path, "gpt2", edit=flatten)
    assert divergence(folder, quantized(folder, "piq6", calibration_tokens=512)) < 0.01


@pytest.mark.parametrize("format", ["piq2", "piq3"])
def test_rows_and_blocks_of_zeros_stay_zeros(tmp_path, format):
    def prune(name, values):
        if name.endswith("down_proj.weight"):
            values[3] = values[5, :256] = 0

    folder = uneven_checkpoint(tmp_path, edit=prune, intermediate_size=300)
    down = quantized(folder, format, calibration_tokens=512).tensors["layers.1.down"].dequantize()
    assert down[5, 256:].any()
    assert not down[3].any()
    assert not down[5, :256].any()


def test_activations_that_overflow_are_refused(tmp_path):
    def inflate(name, values):
        if name.endswith("0.mlp.up_proj.weight"):
            values *= 1e30

    folder = uneven_checkpoint(tmp_path, edit=inflate)
    with pytest.raises(InputError, match=r"overflow float32 at layers\.0\.down"):
        quantized(folder, calibrate=write_text(tmp_path / "text.txt"))


def test_memory_does_not_follow_the_number_of_layers(tmp_path):
    text = write_text(tmp_path / "text.txt", 600)

    def peak(layers):
        wide = {"hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": layers}
        folder = uneven_checkpoint(tmp_path / str(layers), **wide)
        tracemalloc.start()
        quantize_model(folder, tmp_path / "m.piq", "piq8", calibrate=text, calibration_tokens=512)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    assert peak(8) < 1.15 * peak(2)


def test_a_trained_model_keeps_far_more_of_itself(tmp_path):
    source = public_data("stories260K.bin")
    checkpoint = open_checkpoint(source)
    exact = float_transformer(checkpoint)
    held_out = Calibration(tokens=1024, seed=7).sample(
        checkpoint.architecture, checkpoint.weights(), 1, lambda *_: None
    )
    expected = log_softmax(exact.head(exact.body(held_out.tokens)))

    def kl(**options):
        quantize_model(source, tmp_path / "m.piq", threads=1, **options)
        model = Transformer(checkpoint.architecture, load(tmp_path / "m.piq").tensors.__getitem__)
        found = log_softmax(model.head(model.body(held_out.tokens)))
        return np.vecdot(np.exp(expected), expected - found).mean()

    assert kl(calibration_tokens=4096) < 0.55 * kl(nearest=True)
