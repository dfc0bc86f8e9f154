import numpy as np
import pytest

from piq_hw import InputError, load, open_model, quantize_model
from tests.calibration.measuring import quantized, uneven_checkpoint, write_text
from tests.checkpoints.test_bitnet import DOWN, float_tensors, packed_tensors, trits_of, with_layer
from tests.samples import gaussian, write_checkpoint


@pytest.fixture
def bitnet(tmp_path):
    return write_checkpoint(tmp_path, with_layer(linear_class="autobitlinear"), packed_tensors())


@pytest.mark.parametrize("format", [None, "piq2", "piq3", "pi-ternary"])
@pytest.mark.parametrize("options", [{}, {"portable": True}])
def test_a_ternary_checkpoint_keeps_its_trits_in_any_plain_grid(bitnet, format, options):
    made = quantize_model(bitnet, bitnet / "m.piq", format, **options)
    assert (made.format, made.kept_ternary, made.calibration_tokens) == (format or "ternary", 14, 0)
    expected = trits_of(float_tensors()[DOWN])
    opened = open_model(bitnet, format=format).quantized("layers.1.down")
    for down in (load(bitnet / "m.piq").tensors["layers.1.down"], opened):
        assert np.array_equal(down.codes, expected)
        assert np.array_equal(down.dequantize(), expected * 1.5)


@pytest.mark.parametrize(
    "options", [{"format": "nf3"}, {"mid_rise": True, "format": "piq2"}, {"k": 2}]
)
def test_what_would_change_them_is_refused(bitnet, options):
    with pytest.raises(InputError, match="already ternary"):
        quantize_model(bitnet, bitnet / "m.piq", **options)


@pytest.mark.parametrize("portable", [False, True])
def test_trits_stored_as_floats_are_kept_while_the_rest_is_calibrated(tmp_path, portable):
    trits = np.rint(gaussian(72, 24)).clip(-1, 1)

    def make_ternary(name, values):
        if name.endswith("up_proj.weight"):
            values[:] = trits / 4

    folder = uneven_checkpoint(tmp_path, edit=make_ternary)
    model = quantized(folder, calibrate=write_text(tmp_path / "text.txt"), portable=portable)
    assert np.array_equal(model.tensors["layers.1.up"].codes, trits)
    assert np.array_equal(model.tensors["layers.1.up"].dequantize(), trits / 4)


def test_a_budget_spends_nothing_on_trits(bitnet):
    made = quantize_model(bitnet, bitnet / "m.piq", budget="1GB")
    assert made.formats == {"ternary5": 14, "piq8": 1}


def test_one_other_weight_makes_a_matrix_ordinary(tmp_path):
    trits = np.rint(gaussian(1100, 300)).clip(-1, 1)
    np.savez(tmp_path / "w.npz", trits=trits, almost=np.vstack([trits, [0.5] * 299 + [1]]))
    assert quantize_model(tmp_path / "w.npz", tmp_path / "w.piq", "ternary").kept_ternary == 1
    assert np.array_equal(load(tmp_path / "w.piq").tensors["trits"].dequantize(), trits)
