"""Placements, from shapes alone."""

import re
from functools import cache

import pytest
from msgspec.structs import replace

from piq_hw import InputError, load_target
from piq_hw.cost.counting.samples import stored_as
from piq_hw.families.registry import read_config
from piq_hw.formats.catalogue import get_format
from piq_hw.inference.devices import file_planner, shapes_planner
from piq_hw.runtime.arena import padded_cache_bytes
from piq_hw.runtime.placement import RAMS, capacities
from piq_hw.targets.loading import with_psram
from tests.inference.models import CONFIGS, quantized, random_checkpoint
from tests.runtime.targets import SHAPES, p4_with

P4 = load_target("esp32-p4")
TOKENIZER_BYTES = 950_000
"""A little more than SmolLM2's tables, for which these models leave room."""


@cache
def planner(name, format="piq2", cache="float32", page_bytes=None):
    model = read_config(SHAPES[name])
    return shapes_planner(
        stored_as(model, get_format(format), True), model, None, cache, page_bytes
    )


def number_before(words, message):
    return int(re.search(rf"([\d,]+){words}", message)[1].replace(",", ""))


@pytest.mark.parametrize("page_bytes", [None, 30720, 49152])
@pytest.mark.parametrize("format", ["piq2", "piq3"])
@pytest.mark.parametrize("name", ["135M", "0.5B"])
def test_large_models_fit_8_mb_at_a_context_of_128(name, format, page_bytes):
    board = p4_with(psram=P4.psram.bytes - TOKENIZER_BYTES)
    placement = planner(name, format, page_bytes=page_bytes).require(board, 128)
    assert placement.fits and placement.cache == "float32"
    assert placement.blocks["bulk"].size > padded_cache_bytes(planner(name).model, 128, "float32")


@pytest.mark.parametrize("psram", [0, 8])
def test_a_tiny_model_lies_wholly_in_internal_ram(psram):
    placement = planner("260K", "piq3").require(with_psram(P4, psram), 128)
    assert set(placement.pages) == {"ram"} and not placement.needs_card
    assert placement.used("psram") == placement.bytes_read() == 0


@pytest.mark.parametrize("psram", [8, 16, 32])
def test_the_fastest_memories_are_filled_first_and_none_too_far(psram):
    board = with_psram(P4, psram)
    placement = planner("135M").require(board, 128)
    for place in (*RAMS, "flash"):
        assert 0 <= capacities(board)[place] - placement.used(place) < 65536 + 256
    streamed = placement.page_bytes()["flash"] + placement.page_bytes()["card"]
    assert 0 < placement.bytes_read() - streamed <= placement.image.page_bytes
    for page, place in zip(placement.image.pages, placement.pages, strict=True):
        assert place in RAMS or (place == "flash") == (page.offset in placement.in_flash)


def test_pins_are_spread_among_the_cards_pages():
    pages = "".join(place[0] for place in planner("135M").require(with_psram(P4, 16), 128).pages)
    assert "c" * 12 not in pages and "p" * 4 not in pages


def test_flash_is_not_used_where_the_card_is_faster():
    board = replace(P4, card=replace(P4.card, megabytes_per_second=20))
    placement = planner("135M").require(board, 128)
    assert not placement.in_flash and "flash" not in placement.pages


def test_a_model_that_is_all_pinned_needs_no_card_however_fast():
    board = replace(P4, card=replace(P4.card, megabytes_per_second=20))
    assert not planner("260K").require(board, 128).needs_card


def test_a_flash_too_small_for_the_program_is_named():
    board = p4_with(flash=1 << 20)
    assert not planner("260K").place(board, 128).fits
    with pytest.raises(InputError, match="program needs 1,114,112 bytes of flash"):
        planner("260K").require(board, 128)


def test_a_table_that_is_only_looked_up_is_pinned_last():
    placement = planner("gpt2").require(with_psram(P4, 32), 128)
    pairs = zip(placement.image.pages, placement.pages, strict=True)
    assert {place for page, place in pairs if not page.entry.format} == {"card"}
    assert placement.image.resident_bytes < 4 * 1024 * 768 / 2


@pytest.mark.parametrize("memory", ["psram", "ram"])
def test_a_refusal_names_the_smallest_budget_that_would_do(memory):
    sizes = {"psram": 4 << 20} if memory == "psram" else {"ram": 40_000}
    with pytest.raises(InputError) as refusal:
        planner("135M").require(p4_with(**sizes), 128)
    least = number_before(" bytes of", str(refusal.value))
    assert planner("135M").place(p4_with(**{memory: least}), 128).fits
    assert not planner("135M").place(p4_with(**{memory: least - 1}), 128).fits


def test_a_refusal_names_the_longest_context_and_never_changes_the_cache():
    message = planner("135M").shortfall(P4, 512)
    most = number_before(r"\.$", message)
    assert planner("135M").fits(P4, most) and not planner("135M").fits(P4, most + 1)
    assert planner("135M").fits(with_psram(P4, number_before(" or more", message)), 512)
    assert planner("135M", cache="int8").fits(P4, 512)


def test_where_no_context_fits_the_refusal_names_the_least_budget():
    fits, message = planner("135M").fits, planner("135M").shortfall(with_psram(P4, 0), 512)
    least = number_before(" bytes of PSRAM even", message)
    assert fits(p4_with(psram=least), 1) and not fits(p4_with(psram=least - 1), 1)
    enough = number_before(r"\.$", message)
    assert fits(with_psram(P4, enough), 512) and not fits(with_psram(P4, enough - 1), 512)


def test_a_model_larger_than_the_storage_is_refused():
    assert not planner("135M").place(p4_with(card=0), 128).fits
    with pytest.raises(InputError, match=r"storage of esp32-p4 holds 15,663,104"):
        planner("135M").require(p4_with(card=0), 128)


@pytest.mark.parametrize("family", CONFIGS)
def test_shapes_give_the_placement_that_the_file_gives(tmp_path, family):
    model = quantized(random_checkpoint(tmp_path, CONFIGS[family]), "piq3")
    file, board = model.file, p4_with(ram=60_000, psram=50_000)
    planners = (
        file_planner(file),
        shapes_planner(file.stored.values(), file.architecture, model.files["tokenizer.json"]),
    )
    first, second = (each.place(board, 16) for each in planners)
    assert (first.pages, first.blocks) == (second.pages, second.blocks)
