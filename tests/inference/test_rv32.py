"""Whole models on the emulated ESP32-P4."""

import json
import struct

import numpy as np
import pytest
from click.testing import CliRunner

import piq_hw
from piq_hw import InputError
from piq_hw.cli import cli
from piq_hw.cost.counting.samples import random_file, stored_as
from piq_hw.families.registry import read_config
from piq_hw.formats.catalogue import get_format
from piq_hw.inference.decoder import DecoderSettings
from piq_hw.inference.devices import file_planner
from piq_hw.inference.rv32 import Rv32Decoder
from piq_hw.piqfile.layout import StoredTensor
from piq_hw.runtime.rv32.program import runtime_program
from piq_hw.runtime.rv32.stack import worst_stack_bytes
from tests.inference.models import CONFIGS, quantized, random_checkpoint, random_tokens
from tests.inference.test_compiled import WIDE_HEADS, logits_of
from tests.runtime.rv32.programs import built_by_gcc
from tests.runtime.targets import SHAPES, p4_with
from tests.samples import public_data

RAM, PSRAM = 512 << 10, 8 << 20
# In piq8, it is larger than internal RAM.
LARGER = CONFIGS["llama"] | {"hidden_size": 256, "intermediate_size": 512}


@pytest.fixture(scope="module")
def larger(tmp_path_factory):
    return quantized(random_checkpoint(tmp_path_factory.mktemp("larger"), LARGER))


def assert_references_hash(model, prompt, tokens, *ways, **options):
    expected = model.run(prompt, tokens, backend="reference", **options).logits_sha256
    runs = [model.run(prompt, tokens, backend="rv32", **options, **way) for way in ways]
    for run in runs:
        assert run.logits_sha256 == expected
        assert run.device.ram_bytes <= RAM
        assert run.device.psram_bytes <= PSRAM
    return [run.device for run in runs]


@pytest.mark.parametrize("cache", ["float32", "int8"])
@pytest.mark.parametrize("config", [*CONFIGS.values(), WIDE_HEADS], ids=[*CONFIGS, "wide heads"])
def test_each_family_batched_or_not(tmp_path, config, cache):
    model = quantized(random_checkpoint(tmp_path, config), "piq2")
    expected = logits_of(model, "reference", [24], cache)
    assert logits_of(model, "rv32", [19, 1, 1, 3], cache) == expected


def test_gccs_build(tmp_path):
    model, tokens = quantized(random_checkpoint(tmp_path, WIDE_HEADS), "piq3"), random_tokens(20)
    for cache in ("float32", "int8"):
        decoder = Rv32Decoder(model.file, DecoderSettings(20, cache), program=built_by_gcc())
        assert decoder.feed(tokens, 20).tobytes() == logits_of(model, "reference", [20], cache)


def test_matrices_of_one_input_in_different_formats():
    model = read_config(LARGER)
    formats = {"key": "piq6", "value": "piq2", "gate": "ternary", "up": "piq2", "query": "piq2-mid"}
    tensors = [
        StoredTensor(t.spec, get_format(formats[t.spec.kind])) if t.spec.kind in formats else t
        for t in stored_as(model, get_format("nf4"), False)
    ]
    with random_file(model, tensors) as path:
        mixed = piq_hw.load(path)
        expected = logits_of(mixed, "reference", [4])
        assert logits_of(mixed, "rv32", [3, 1]) == expected
        assert logits_of(mixed, "native:rv32", [3, 1]) == expected


def test_with_little_room_tables_shrink_and_no_bit_changes(tmp_path):
    config = CONFIGS["llama"] | {"hidden_size": 384, "intermediate_size": 1100}
    model, counts = quantized(random_checkpoint(tmp_path, config), "piq2"), []
    for ram, table_bytes in ((RAM, 192 << 10), (176 << 10, 96 << 10), (128 << 10, 1)):
        placement = file_planner(model.file, page_bytes=8192).require(p4_with(ram=ram), 1)
        assert placement.table_bytes == table_bytes
        decoder = Rv32Decoder(model.file, DecoderSettings(1), placement)
        assert decoder.feed(random_tokens(1)).tobytes() == logits_of(model, "reference", [1])
        counts.append(decoder.report().instructions)
    assert counts[0] < counts[1] < counts[2]


def test_pages_stream_once_a_token_and_once_for_a_prompt(larger):
    ways = [{"psram": 0, "page_bytes": size} for size in (8704, 32768)]
    *streamed, pinned = assert_references_hash(larger, "a b ab", 3, *ways, {"threads": 1})
    for report in streamed:
        assert report.psram_bytes == 0
        assert 500_000 < report.bytes_read <= report.prompt_bytes_read < 1.1 * report.bytes_read
        assert report.serial_instructions < 0.8 * report.instructions
    assert pinned.bytes_read == 0
    assert pinned.serial_instructions == pinned.instructions


@pytest.mark.parametrize("damage", ["flipped", "cut"])
def test_a_damaged_page_is_named(larger, damage):
    decoder = Rv32Decoder(larger.file, DecoderSettings(4, psram=0))
    placement, device = decoder.placement, decoder.device
    number = max(n for n, place in enumerate(placement.pages) if place == "flash")
    offset = placement.image.pages[number].offset + 9
    if damage == "cut":
        device._storage = device._storage[:offset]
    else:
        device._storage[offset] ^= 4
    with pytest.raises(InputError, match=f"page {number}"):
        decoder.feed(random_tokens(1))


def test_the_device_tokenizes_and_samples_within_the_stated_stack(larger):
    decoder, pieces = Rv32Decoder(larger.file, DecoderSettings(16, psram=0)), []
    device, prompt = decoder.device, "a é ab"
    text, sampling = device.emulator.window(len(prompt.encode())), device.emulator.window(16)
    text.data.data[:], sampling.data.data[:] = prompt.encode(), struct.pack("<fIfI", 1, 40, 0.9, 3)
    device.on_text = lambda piece: not pieces.append(piece)
    device.check("generate", text.address, len(text.data), 5, sampling.address)
    expected = larger.run(prompt, 5, temperature=1, top_k=40, top_p=0.9, seed=3)
    assert len(pieces) == len(expected.tokens) == 5
    assert b"".join(pieces).decode(errors="replace") == expected.text
    bound = worst_stack_bytes(runtime_program(), "device_generate")
    assert 0.9 * bound < device.emulator.stack_bytes_used <= bound


def test_a_refused_feed_changes_nothing(larger):
    decoder, tokens = Rv32Decoder(larger.file, DecoderSettings(2)), random_tokens(2)
    for bad, cause in ((random_tokens(3), "context"), ([-1], "vocabulary")):
        with pytest.raises(InputError, match=cause):
            decoder.feed(np.array(bad))
    assert decoder.feed(tokens, 2).tobytes() == logits_of(larger, "reference", [2])


def test_the_command_reports_its_counts(larger):
    command = ["run", str(larger.file.path), "-p", "a", "-n", "2", "--backend", "rv32"]
    command += ["--psram", "0", "--page-size", "16384"]
    counted = json.loads(CliRunner().invoke(cli, [*command, "--json"]).stdout)["device"]
    assert (counted["psram_bytes"], counted["page_bytes"] <= 16384) == (0, True)
    said = CliRunner().invoke(cli, command).stderr
    assert f"{counted['instructions']:,} instructions" in said
    assert f"read {counted['bytes_read']:,} bytes" in said


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"backend": "native", "psram": 8}, "for --backend rv32"),
        ({"psram": 999}, "0 to 64"),
        ({"page_bytes": 512}, "multiple of 512, from"),
        ({"psram": 0, "context": 600}, "bytes of PSRAM"),
        ({"threads": 3}, "1 to 2"),
    ],
)
def test_bad_options_name_their_cause(larger, options, cause):
    with pytest.raises(InputError, match=cause):
        larger.run("a", 1, **{"backend": "rv32"} | options)


def test_stories260k_runs_wholly_in_internal_ram(tmp_path):
    piq_hw.quantize_model(public_data("stories260K.bin"), tmp_path / "m.piq", fast=True)
    model = piq_hw.load(tmp_path / "m.piq")
    for report in assert_references_hash(model, "Once upon", 40, {}, {"psram": 0}, context=128):
        assert report.psram_bytes == report.bytes_read == report.prompt_bytes_read == 0


@pytest.mark.slow
@pytest.mark.parametrize(("format", "least"), [("piq2", 8192), ("piq3", 9728)])
def test_smollm2_pages_through_8_mb(tmp_path, format, least):
    piq_hw.quantize_model(
        "HuggingFaceTB/SmolLM2-135M", tmp_path / "m.piq", format=format, fast=True
    )
    ways = [{"page_bytes": size} for size in (least, 32 << 10, 128 << 10)]
    model = piq_hw.load(tmp_path / "m.piq")
    for report in assert_references_hash(model, "Once upon", 3, *ways, context=128):
        assert report.bytes_read > 5 * PSRAM


@pytest.mark.slow
def test_one_token_of_half_a_billion_weights():
    model = read_config(SHAPES["0.5B"])
    tensors = [
        StoredTensor(t.spec, get_format("piq6"), True, True) if t.spec.role == "head" else t
        for t in stored_as(model, get_format("piq2"), True)
    ]
    assert sum(np.prod(t.spec.shape) for t in tensors) > 0.49e9
    with random_file(model, tensors) as path:
        (report,) = assert_references_hash(piq_hw.load(path), [1], 1, {}, context=128)
    assert report.bytes_read > 180e6
