import json

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from piq_hw import InputError, load_target, open_model, simulate
from piq_hw.cli import cli
from piq_hw.cost.footprint import fitting_context, image_bytes
from piq_hw.formats.catalogue import list_formats
from tests.test_simulation import CACHE_BYTES_A_TOKEN, SMOL


@pytest.fixture
def smol(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(SMOL))
    return tmp_path


def pi(memory=None, **cpu):
    target = load_target("rpi5")
    return replace(
        target, cpu=replace(target.cpu, **cpu), memory=replace(target.memory, **memory or {})
    )


def part(result, kind):
    return next(part for part in (*result.layers, *result.host_work) if part.kind == kind)


FAST_MEMORY = {"megabytes_per_second": 1e7}


@pytest.mark.parametrize("target", ["rpi5", "m4-pro", "wasm"])
def test_the_command_gives_every_key(smol, target):
    command = ["simulate", str(smol), "--target", target]
    figures = json.loads(CliRunner().invoke(cli, [*command, "--json"]).stdout)
    on_fpga = simulate(smol, target="kv260")
    assert (figures["macs"], figures["bytes"]) == (on_fpga.macs, on_fpga.bytes)
    assert figures["basis"] == "instruction-count" and figures["fits"] and figures["context"] == 512
    assert 0 < figures["bus_utilization"] < 1 and figures["bottleneck"] in ("cpu", "memory")
    assert [layer["kind"] for layer in figures["layers"]] == [p.kind for p in on_fpga.layers]
    clock = load_target(target).cpu.clock_mhz * 1e6
    assert figures["cycles"] * figures["tokens_per_second"] == pytest.approx(clock)
    assert f"{figures['instructions']:,}" in CliRunner().invoke(cli, command).stdout


def test_with_a_fast_memory_time_is_instructions(smol):
    result = simulate(smol, target=pi(FAST_MEMORY), threads=1)
    assert result.cycles == pytest.approx(result.instructions / 2) and set(result.seconds) == {
        "cpu"
    }


def test_with_a_slow_memory_time_is_the_weights_and_the_cache(smol):
    result = simulate(smol, target=pi({"megabytes_per_second": 100}))
    assert result.bottleneck == "memory"
    assert result.seconds["memory"] == pytest.approx(
        (result.bytes + 512 * CACHE_BYTES_A_TOKEN) / 1e8
    )


def test_each_thread_reads_at_most_a_cores_rate():
    target = pi({"megabytes_per_second": 30, "core_megabytes_per_second": 10})
    results = [simulate(shape=(4096, 4096), target=target, threads=n) for n in (1, 2, 4)]
    assert [r.bytes / r.seconds["memory"] for r in results] == pytest.approx([1e7, 2e7, 3e7])


def test_what_fits_the_cpus_cache_waits_for_no_memory():
    target = pi({"megabytes_per_second": 1})
    assert simulate(shape=(2048, 2048), target=target).bottleneck == "cpu"
    assert simulate(shape=(4096, 2048), target=target).bottleneck == "memory"


def test_threads_share_products_and_key_heads_but_not_norms(smol):
    one, four = (simulate(smol, target=pi(FAST_MEMORY, handover_ns=0), threads=n) for n in (1, 4))
    kinds = ("head", "attention", "norms and the rest", "rounding inputs")
    gains = [part(one, kind).seconds / part(four, kind).seconds for kind in kinds]
    assert gains == pytest.approx([4, 3, 1, 1])
    assert simulate(smol, target="rpi5").seconds["handover"] == pytest.approx((30 * 5 + 1) * 500e-9)
    assert "handover" not in simulate(shape=(64, 64), target="rpi5").seconds


def test_padding_is_read_and_multiplied():
    ragged, whole = (simulate(shape=shape, target="rpi5") for shape in ((17, 33), (32, 64)))
    assert ragged.bytes < ragged.stream_bytes == whole.stream_bytes == whole.bytes
    assert ragged.instructions == whole.instructions


@pytest.mark.parametrize("target", ["rpi5", "kv260"])
def test_an_int8_cache_is_smaller(smol, target):
    result = simulate(smol, target=target, context=1024, cache="int8")
    assert part(result, "attention").bytes == 1024 * 2 * 30 * 3 * (64 + 4)
    saved = (
        simulate(smol, target=target, context=1024).memories[0].needed - result.memories[0].needed
    )
    assert saved == 1024 * CACHE_BYTES_A_TOKEN - part(result, "attention").bytes


@pytest.mark.parametrize("target", ["rpi5", "kv260"])
@pytest.mark.parametrize(("cache", "vector"), [("lloyd4", 32 + 2), ("PIQ3", 24 + 2)])
def test_a_coded_cache_is_smaller_still(smol, target, cache, vector):
    coded, int8 = (simulate(smol, target=target, context=256, cache=c) for c in (cache, "int8"))
    expected = 30 * 3 * (256 * 2 * vector + 2 * 4 * 64)
    assert part(coded, "attention").bytes == pytest.approx(expected, abs=30 * 3 * 4)
    assert part(coded, "attention").bytes < 0.55 * part(int8, "attention").bytes


def test_a_coded_cache_leaves_a_microcontroller_room(smol):
    options = {"target": "esp32-p4", "psram": 8, "context": 1000}
    assert simulate(smol, cache="lloyd4", **options).fits
    assert not simulate(smol, cache="int8", **options).fits


def test_the_context_defaults_to_the_most_that_fits(smol):
    target, source = pi({"bytes": 72_000_000}), open_model(smol)
    result = simulate(smol, target=target)
    assert result.fits and 100 < result.context < 512
    assert not simulate(smol, target=target, context=result.context + 1).fits
    assert (
        fitting_context(target, source.architecture, image_bytes(source.stored())) == result.context
    )
    assert simulate(smol, target=target, cache="int8").context == 512
    assert not simulate(smol, target=pi({"bytes": 1000})).fits


def test_every_format_has_a_price():
    for format in list_formats():
        result = simulate(shape=(256, 1024), target="rpi5", format=format)
        assert result.macs / 16 < result.instructions < result.macs


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"target": "rpi5", "threads": 5}, "1 to 4"),
        ({"target": "wasm", "threads": 0}, "threads is 0"),
        ({"target": "rpi5", "lanes": 64}, "no engine"),
        ({"target": "rpi5", "cache": "int4"}, "Did you mean int8"),
        ({"target": "rpi5", "context": 9}, "no key-value cache"),
        ({"target": "kv260", "threads": 2}, "no threads"),
    ],
)
def test_bad_input_names_its_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        simulate(shape=(8, 8), **options)
