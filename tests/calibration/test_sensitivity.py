import pytest

from tests.calibration.measuring import divergence, quantized, uneven_checkpoint


def mute_first_layer(name, values):
    if name.endswith(("0.mlp.down_proj.weight", "0.self_attn.o_proj.weight")):
        values *= 1e-3


@pytest.mark.parametrize("options", [{}, {"fast": True}], ids=["calibrated", "fast"])
@pytest.mark.parametrize("tied", [True, False], ids=["tied", "untied"])
def test_a_budget_spends_its_bits_where_they_matter(tmp_path, options, tied):
    folder = uneven_checkpoint(tmp_path, edit=mute_first_layer, tie_word_embeddings=tied)
    even = quantized(folder, "piq3", head_format="piq3", **options)
    size = even.file.path.stat().st_size
    chosen = quantized(folder, budget=size, **options)
    assert size - 800 < chosen.file.path.stat().st_size <= size
    muted, live = (chosen.tensors[f"layers.{n}.down"].format.bits_per_weight for n in (0, 1))
    assert muted < 2.1 < live
    assert divergence(folder, chosen) < 0.8 * divergence(folder, even)
