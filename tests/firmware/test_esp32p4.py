"""The ESP-IDF project, run on this machine under sanitizers. No ESP-IDF and no board take part."""

import json
import re
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from piq_hw import InputError, write_firmware
from piq_hw.cli import cli
from piq_hw.inference.devices import file_planner
from piq_hw.runtime.placement import PROGRAM_BYTES, RAMS
from piq_hw.toolchain.programs import find_program, run
from tests.firmware import board
from tests.firmware.talking import talking_model
from tests.inference.models import quantized
from tests.runtime.targets import p4_with

PASSED = "The self-test passed"
CONTEXT, PAGE_BYTES, TOKENS = 20, 16384, 2
TARGET = p4_with(ram=200_000, psram=400_000, flash=2 << 20)
WIDE = {"hidden_size": 96, "intermediate_size": 1024, "num_hidden_layers": 6}
"""In piq6, its image is larger than that board's free RAM and flash together."""
HEAPS = {"ram": (TARGET.ram.bytes + 16384,), "psram": (TARGET.psram.bytes,)}


@pytest.fixture(scope="module")
def paged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paged")
    model = talking_model(folder, "piq6", **WIDE)
    write_firmware(model, folder / "p4", target=TARGET, context=CONTEXT, page_bytes=PAGE_BYTES)
    return SimpleNamespace(
        model=model,
        project=board.build(folder / "p4", PIQ_MAX_TOKENS=TOKENS),
        placement=file_planner(model.file, page_bytes=PAGE_BYTES).require(TARGET, CONTEXT),
    )


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """All in internal RAM, from flash alone."""
    folder = tmp_path_factory.mktemp("small")
    model = talking_model(folder)
    write_firmware(model, folder / "my [é]", target="esp32-p4", psram=0, context=40, cache="int8")
    project = board.build(folder / "my [é]", PIQ_MAX_TOKENS=0, PIQ_ROM_CRC=1)
    return SimpleNamespace(model=model, project=project)


def test_it_pages_from_flash_and_card_on_both_cores_and_feeds_the_watchdog(paged):
    placement = paged.placement
    assert set(placement.pages) == {"ram", "psram", "flash", "card"}
    seen = board.boot(paged.project, "a\r", **HEAPS)
    pins = sum(place in RAMS for place in placement.pages)
    assert f"Pinned {pins} of {len(placement.pages)} pages; the plan has {pins}." in seen.start
    assert re.search(rf"{PASSED}.*\n2 tokens, [\d.]+ a second.*flash: .*card: ", seen.start)
    assert seen.answers[0].startswith(f"a{paged.model.generate('a', TOKENS)}\n2 tokens")
    # The mock's watchdog fires after 50 reads.
    assert len(placement.pages) - pins > 50
    assert seen.counts["shared"] > len(placement.pages) and not seen.counts["rom"]
    assert seen.counts["flash"] == 4 * placement.page_bytes()["flash"]


def test_a_small_model_needs_no_psram_and_no_card(small):
    seen = board.boot(small.project, "ab\r\n", psram=(), card="")
    expected = small.model.run("ab", 99, context=40, cache="int8", backend="reference")
    assert PASSED in seen.start and "flash:" not in seen.start
    assert seen.answers[0].startswith(f"ab{expected.text}\n{len(expected.tokens)} tokens")
    assert seen.counts["rom"] and seen.counts["flash"] == 512 + len(
        (small.project / "model.piqi").read_bytes()
    )
    assert "SPIRAM" not in (small.project / "sdkconfig.defaults").read_text()


def test_the_longest_context_without_psram_fits_an_early_chips_heaps(tmp_path):
    model = talking_model(tmp_path, num_hidden_layers=6)
    written = write_firmware(model, tmp_path / "p4", target="esp32-p4", psram=0)
    assert written.context < 512
    assert PASSED in board.boot(board.build(tmp_path / "p4"), psram=(), card="").start


def test_the_prompt_takes_corrections_and_survives_bad_lines(small):
    lines = ["aé\x7fb\r", "b" * 99 + "\r", "a\udcff\r", "a" * 1025 + "\r", "a\r\x1b", "ab\r"]
    fixed, long, broken, endless, stopped, last = board.boot(small.project, *lines).answers
    assert fixed.partition("\n")[0].replace("é\b \b", "") == last.partition("\n")[0]
    assert "more tokens than the context" in long and "not UTF-8" in broken
    assert "longer than 1024 bytes" in endless
    assert stopped.startswith("a\n0 tokens")


def test_a_heap_in_pieces_only_pins_less(paged):
    blocks = [block.size + 128 for block in paged.placement.blocks.values()]
    seen = board.boot(paged.project, ram=[7000] * 9, psram=[*blocks, 20_000, 20_000])
    pinned, planned = map(int, re.search(r"Pinned (\d+) .* has (\d+)", seen.start).groups())
    assert pinned < planned and PASSED in seen.start


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"card": ""}, "SD card does not mount"),
        ({"card": board.MOCKS}, "Copy it to the top of the SD card"),
        ({"partition": 4096}, "missing or too small"),
        ({"psram": (), "ram": (60_000,)}, "no free block"),
        ({"ram": ()}, "no memory for the task"),
        ({"fails_at": 1}, "cannot read the start"),
        ({"fails_at": 3}, r"page \d+: the storage failed. Copy"),
        ({"flash": board.MOCKS / "mocks.h"}, r"page \d+: .*checksum fails. Run `idf.py flash`"),
    ],
)
def test_a_faulty_board_is_told_what_is_wrong(paged, fault, cause):
    seen = board.boot(paged.project, **HEAPS | fault)
    assert re.search(cause, seen.start) and seen.counts is None


def test_another_models_image_is_refused(paged, small, tmp_path):
    assert "belongs to other firmware" in board.boot(paged.project, card=small.project).start
    (tmp_path / "erased").write_bytes(b"")
    assert "no model image" in board.boot(small.project, flash=tmp_path / "erased").start


def test_the_self_test_can_fail(small, tmp_path):
    write_firmware(small.model, tmp_path, target="esp32-p4", context=40)
    plan = tmp_path / "main/plan.c"
    plan.write_text(plan.read_text().replace("PIQ_CACHE_FLOAT32", "PIQ_CACHE_INT8"))
    seen = board.boot(board.build(tmp_path))
    assert "the self-test failed" in seen.start and seen.counts is None


def test_the_partitions_fill_no_more_than_the_flash(paged):
    lines = (paged.project / "partitions.csv").read_text().splitlines()[1:]
    (start, size), (next_start, next_size) = (
        [int(word, 0) for word in line.split(",")[3:]] for line in lines
    )
    assert start % 0x10000 == next_start % 4096 == next_size % 4096 == 0
    assert start + size == next_start == PROGRAM_BYTES
    assert (paged.project / "flash.bin").stat().st_size <= next_size <= (2 << 20) - next_start
    assert "FLASHSIZE_2MB=y" in (paged.project / "sdkconfig.defaults").read_text()


@pytest.mark.parametrize("files", ["forward.c", pytest.param("**/*.c", marks=pytest.mark.slow)])
def test_the_component_is_built_without_fused_multiply_adds(small, tmp_path, files):
    """By GCC, which fuses unless it is told not to, and for the instructions of every revision."""
    component = small.project / "components/piq"
    options = re.search(r"PRIVATE (.*)\)", (component / "CMakeLists.txt").read_text())[1].split()
    gcc = [find_program("riscv64-unknown-elf-gcc"), "-march=rv32imafc", "-mabi=ilp32f"]
    gcc += ["-std=gnu17", "-ffreestanding", "-Wall", "-Wextra", "-Werror", "-S"]
    gcc += [f"-I{component / 'include'}"]

    def fused(*arguments):
        run("GCC", [*gcc, *arguments], tmp_path)
        return any(re.search(r"\bfn?m(add|sub)", s.read_text()) for s in tmp_path.glob("*.s"))

    assert not fused(*options, *component.glob(f"src/{files}"))
    assert fused("-O2", component / "src/forward.c")


def test_the_command_takes_a_microcontrollers_options(small, tmp_path):
    words = ["firmware", str(small.model.file.path), "--target", "ESP32-P4", "-o", str(tmp_path)]
    words += ["--psram", "16", "--page-size", "4096", "--json"]
    result = json.loads(CliRunner().invoke(cli, words).stdout)
    assert (result["target"], result["context"]) == ("esp32-p4", 512)
    assert str(tmp_path / "sdkconfig.defaults") in result["files"]
    assert "16 MB of PSRAM" in (tmp_path / "README.md").read_text()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"psram": 0, "context": 8000}, r"needs [\d,]+ bytes of PSRAM .* lower --context to"),
        ({"psram": 65}, "Give 0 to 64"),
        ({"page_bytes": 512}, "multiple of 512, from 2,048"),
        ({"page_bytes": 4100}, "multiple of 512"),
        ({"cache": "int4"}, "unknown cache format"),
        ({"target": p4_with(flash=3 << 20)}, "one of 2, 4"),
        ({"target": "rpi5", "psram": 8}, "has no PSRAM"),
        ({"target": "rpi5", "page_bytes": 4096}, "no microcontroller"),
    ],
)
def test_a_refusal_leaves_nothing(small, tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        write_firmware(small.model, tmp_path / "a", **{"target": "esp32-p4"} | options)
    assert not list(tmp_path.iterdir())


def test_a_model_needs_its_tokenizer(small, tmp_path):
    with pytest.raises(InputError, match="no tokenizer"):
        write_firmware(
            quantized(small.model.file.path.parent, files={}), tmp_path, target="esp32-p4"
        )


@pytest.mark.slow
def test_the_tasks_do_not_race(paged, tmp_path):
    write_firmware(paged.model, tmp_path, target=TARGET, context=CONTEXT, page_bytes=PAGE_BYTES)
    project = board.build(tmp_path, ("-O0", "-fsanitize=thread"))
    assert PASSED in board.boot(project, **HEAPS).start
