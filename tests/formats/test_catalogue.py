import pytest

from piq_hw import InputError, list_formats
from piq_hw.formats.catalogue import get_format


@pytest.mark.parametrize(
    ("name", "bits"), [("PIQ3", 3.0625), ("piq2-Mid", 2.0625), ("ternary5", 1.6875)]
)
def test_bits_per_weight_count_the_scale(name, bits):
    assert get_format(name).bits_per_weight == bits


def test_each_listed_format_is_found_by_its_name():
    assert [get_format(entry.name) for entry in list_formats()] == list_formats()
    assert get_format("piq3", mid_rise=True) in list_formats()


@pytest.mark.parametrize(
    ("name", "message"), [("piq33", "Did you mean piq3"), ("ternary-mid", "no mid-rise")]
)
def test_bad_names_are_refused(name, message):
    with pytest.raises(InputError, match=message):
        get_format(name)
