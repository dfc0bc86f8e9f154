"""Each study still shows what docs/findings.md says of it."""

import pytest

from piq_hw import InputError, run_study
from piq_hw.studies._study import where
from tests.samples import public_data


def test_the_peak_lies_where_predicted():
    for row in run_study("phase-transition").rows:
        assert row["density's peak"] == pytest.approx(row["predicted"], abs=0.002)
        assert row["closest refined levels"] == pytest.approx(row["predicted"], abs=0.02)


def test_the_law_holds_with_many_levels(tmp_path):
    for row in where(run_study("error-law", tmp_path).rows, levels=128):
        assert row["compander, sampled"] == pytest.approx(row["predicted"], rel=0.06)


@pytest.mark.slow
def test_refining_for_the_sum_beats_every_plain_quantizer(tmp_path):
    for row in where(run_study("synthetic-products", tmp_path).rows, rho=0.9):
        others = ("compander", "refined", "Lloyd-Max", "uniform", "mu-law", "A-law")
        assert row["refined for the sum"] < min(row[name] for name in others)


@pytest.mark.slow
def test_tuning_rho_helps_least_squares_no_more_than_tuning_a_scale(tmp_path):
    for row in where(run_study("least-squares", tmp_path).rows, bits=5):
        assert row["Lloyd-Max, scale tuned"] < row["refined, tuned"] < 0.95 * row["Lloyd-Max"]


@pytest.mark.slow
def test_attention_logits_of_a_small_model(tmp_path):
    text = public_data("wikitext2-calibration.txt")
    options = {"model": str(public_data("stories260K.bin")), "text": text}
    rows = run_study("attention-logits", tmp_path, **options).rows
    assert {row["heads"] for row in rows} == {5 * 4}
    wide, narrow = (row["error"] for row in where(rows, quantizer="refined, tuned"))
    assert 8 < narrow / wide < 32
    with pytest.raises(InputError, match="no other text to tune on"):
        run_study("attention-logits", **options, calibrate=text)
