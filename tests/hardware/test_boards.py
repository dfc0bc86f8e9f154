import pytest

from piq_hw import choose_design, list_targets
from piq_hw.formats.catalogue import list_formats
from piq_hw.hardware.boards import bus_bytes


@pytest.mark.parametrize("target", list_targets("fpga"), ids=lambda target: target.name)
def test_a_default_engine_keeps_up_with_the_memory(target):
    for format in list_formats():
        assert choose_design(format, target=target).word_bytes >= bus_bytes(target)


@pytest.mark.parametrize(("target", "word"), [("kv260", 64), ("arty-a7", 16), ("tang-nano-20k", 4)])
@pytest.mark.parametrize("format", ["piq2", "piq3", "piq4", "piq6", "piq8", "nf3", "nf4"])
def test_its_word_is_the_bus_word(target, word, format):
    assert choose_design(format, target=target).word_bytes == word
