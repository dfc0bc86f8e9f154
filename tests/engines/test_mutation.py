import pytest

from piq_hw import InputError
from piq_hw.bench._running import run_benchmark
from piq_hw.engines.mutation import mutation_score
from piq_hw.hardware.design import design_engine

SMALL = design_engine("piq3", 5, datapath="adders", max_columns=512)


def test_a_weak_test_catches_some_mutants_and_misses_others():
    """One refused job after another, each followed by the least job that runs."""
    result = mutation_score(SMALL, 12, only="refused_jobs")
    assert len(result.caught) + len(result.equivalent) + len(result.missed) == 12
    assert set(result.caught.values()) == {"refused_jobs"} and result.missed
    assert 0 < result.score < 1


def test_a_count_that_the_select_input_cannot_hold_is_refused():
    with pytest.raises(InputError, match="4,095"):
        mutation_score(SMALL, 5000)


@pytest.mark.slow
def test_the_regression_catches_95_in_100():
    figures = {figure.name: figure.value for figure in run_benchmark("mutation")}
    assert figures["score"] >= 95, figures
