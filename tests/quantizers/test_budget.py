import re

import numpy as np
import pytest

from piq_hw import InputError, load, quantize_model
from piq_hw.quantizers.budget import parse_size
from tests.samples import gaussian


@pytest.fixture
def spend(tmp_path):
    sizes = {"large": 16, "middle": 1, "small": 1 / 16}
    np.savez(tmp_path / "w.npz", **{name: gaussian(8, 256) * s for name, s in sizes.items()})

    def spend(budget, **options):
        made = quantize_model(tmp_path / "w.npz", tmp_path / "w.piq", budget=budget, **options)
        tensors = load(tmp_path / "w.piq").tensors
        return made.file_bytes, [tensors[name].format.name for name in sizes]

    return spend


@pytest.mark.parametrize(
    ("text", "count"),
    [("30MB", 30_000_000), ("1.5 gb", 1_500_000_000), ("2KiB", 2048), ("7M", 7_000_000), (99, 99)],
)
def test_sizes(text, count):
    assert parse_size(text) == count


@pytest.mark.parametrize("text", ["", "MB", "-3MB", "3 apples", "nan", "9" * 400])
def test_what_is_no_size_is_refused(text):
    with pytest.raises(InputError, match="is no size"):
        parse_size(text)


def test_the_least_budget_is_named_and_is_enough(spend):
    with pytest.raises(InputError, match="smallest file") as refusal:
        spend(100)
    least = int(re.search(r"has ([\d,]+) bytes", str(refusal.value))[1].replace(",", ""))
    assert spend(least) == (least, ["ternary5"] * 3)
    for budget in range(least, least + 5000, 97):
        assert budget - 600 < spend(budget)[0] <= budget
    assert spend(least + 2300)[1] == ["piq8", "piq4", "ternary5"]


def test_a_recipe_binds_the_budget(spend):
    assert spend("1GB", recipe="middle=nf3")[1] == ["piq8", "nf3", "piq8"]
