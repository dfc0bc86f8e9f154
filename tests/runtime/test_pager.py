"""The pager under ASan and UBSan, on a storage whose buffer is rubbish until a read has ended."""

import ctypes
import zlib
from functools import cache
from itertools import pairwise

import numpy as np
import pytest

from piq_hw.firmware.image import plan_device_image, write_image
from piq_hw.runtime import builds, recipe
from piq_hw.runtime.layout import SECTOR_BYTES
from tests.inference.models import CONFIGS, quantized
from tests.runtime import harness
from tests.runtime.test_c_interface import TOKENS, prepare, reference_logits, refusal

PAGE_BYTES = 2048
READ_ERROR, SHORT_READ, FLIPPED_BIT = range(3)


def paged(folder, family="llama", page_bytes=PAGE_BYTES):
    model = prepare(folder, CONFIGS[family], page_bytes=page_bytes)
    return model, plan_device_image(model.file, page_bytes=page_bytes)


def events(folder, plan, **options):
    """What the mocks saw, with the number of each page that is started."""
    numbers = {f"start {page.offset} {page.size}": n for n, page in enumerate(plan.pages)}
    lines = harness.run(folder, paged=1, log=1, **options).stderr.decode().splitlines()
    return [numbers.get(line, line) for line in lines]


def reads(seen):
    return [event for event in seen if isinstance(event, int)]


def row_pages(plan, slot, rows):
    own = [n for n, page in enumerate(plan.pages) if page.entry is plan.entries[slot]]
    return list(dict.fromkeys(own[row // plan.pages[own[0]].rows] for row in rows)) if own else []


@pytest.mark.parametrize("page_bytes", [2048, 3072, 65536])
@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_no_size_of_page_changes_the_logits(tmp_path, family, page_bytes):
    model, plan = paged(tmp_path, family, page_bytes)
    assert all(page.offset % SECTOR_BYTES == page.size % SECTOR_BYTES == 0 for page in plan.pages)
    assert plan.page_bytes <= page_bytes
    ways = [{}, {"paged": 1}, {"paged": 1, "pin_every": 1, "guard_the_start": 1}]
    ways += [{"paged": 1, "pin_every": 2, "threads": 2, "least_weights": 1, "batch": 5}]
    for way in ways:
        assert harness.run(tmp_path, **way).stdout == reference_logits(model), way


@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_a_batch_or_a_token_reads_each_streamed_page_once_and_in_order(tmp_path, family):
    _, plan = paged(tmp_path, family)
    multiplied = [n for n, page in enumerate(plan.pages) if page.entry.multiplied]
    pinned = list(range(0, len(plan.pages), 4))
    expected = []
    for start, stop in pairwise([0, *range(len(TOKENS) - 3, len(TOKENS) + 1)]):
        expected += row_pages(plan, 0, TOKENS[start:stop]) + row_pages(plan, 1, range(start, stop))
        expected += multiplied
    assert reads(events(tmp_path, plan)) == expected
    streamed = [page for page in expected if page not in pinned]
    assert reads(events(tmp_path, plan, pin_every=4)) == pinned + streamed


def test_a_prompt_reads_the_head_only_for_its_last_batch(tmp_path):
    _, plan = paged(tmp_path, "qwen2")
    seen = reads(events(tmp_path, plan, prompt="bbbbbbb", batch=3, max_tokens=1))
    counts = {
        (page.entry is plan.entries[3], seen.count(number))
        for number, page in enumerate(plan.pages)
        if page.entry.multiplied
    }
    assert counts == {(True, 1), (False, 3)}


def test_a_page_is_checked_and_multiplied_while_the_next_is_read(tmp_path):
    _, plan = paged(tmp_path)
    seen, last = events(tmp_path, plan, own_crc=1), len(plan.pages) - 1
    one_pass = [0, *(e for n in range(1, last + 1) for e in ("wait", n, "check", "yield"))]
    one_pass += ["wait", "check", "yield"]
    assert seen[-len(one_pass) :] == one_pass


def test_the_yield_hook_runs_after_every_page_and_can_stop_the_work(tmp_path):
    model, plan = paged(tmp_path)
    assert events(tmp_path, plan, pin_every=1).count("yield") > 4 * len(plan.pages)
    for way in ({}, {"paged": 1}):
        assert "yield hook stopped" in refusal(tmp_path, stop_at=9, **way)
        assert harness.run(tmp_path, stop_at=9, retry=1, **way).stdout == reference_logits(model)


@pytest.mark.parametrize("pins", [{}, {"pin_every": 1}])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [(READ_ERROR, "storage failed"), (SHORT_READ, "cut short"), (FLIPPED_BIT, "checksum fails")],
)
def test_a_faulty_read_names_its_page(tmp_path, fault, cause, pins):
    model, plan = paged(tmp_path)
    order = reads(events(tmp_path, plan, **pins))
    for call in (1, 12, len(order)):
        options = {"paged": 1, "fails_at": call, "fault": fault, **pins}
        message = refusal(tmp_path, **options)
        assert message.startswith(f"page {order[call - 1]}: ") and cause in message
        if not pins:
            assert harness.run(tmp_path, retry=1, **options).stdout == reference_logits(model)


def test_a_coded_cache_goes_back_after_a_failed_read(tmp_path):
    """The prompt passes position 16, and so moves the keys' centre, before the read fails."""
    model, plan = paged(tmp_path)
    calls = len(reads(events(tmp_path, plan)))
    options = {"paged": 1, "batch": 17, "cache": 4, "fault": READ_ERROR, "retry": 1}
    result = harness.run(tmp_path, fails_at=calls // 4 + 8, **options)
    assert result.stderr and result.stdout == reference_logits(model, "lloyd4")


def test_a_damaged_or_shortened_file_names_its_page(tmp_path):
    _, plan = paged(tmp_path)
    image, page = (tmp_path / "image").read_bytes(), plan.pages[5]
    for place in (page.offset, page.offset + page.size - 1):
        damaged = image[:place] + bytes([image[place] ^ 128]) + image[place + 1 :]
        (tmp_path / "image").write_bytes(damaged)
        assert refusal(tmp_path, paged=1).startswith("page 5: the image is damaged")
    (tmp_path / "image").write_bytes(image[:-4])
    assert refusal(tmp_path, paged=1) == f"page {len(plan.pages) - 1}: the image is cut short"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"buffer_short": 4}, "too small"),
        ({"buffer_shift": 2, "guard_the_start": 1}, "no multiple of 4"),
        ({"pin_every": 1, "pin_short": 4}, "too small"),
        ({"pin_every": 1, "pin_shift": 1, "guard_the_start": 1}, "no multiple of 4"),
    ],
)
def test_a_wrong_buffer_gets_its_code(tmp_path, options, cause):
    paged(tmp_path)
    assert cause in refusal(tmp_path, paged=1, **options)


def test_buffers_need_only_be_aligned_to_four(tmp_path):
    model, _ = paged(tmp_path)
    shifts = {"buffer_shift": 4, "pin_shift": 12, "arena_shift": 3, "guard_the_start": 1}
    result = harness.run(tmp_path, paged=1, pin_every=2, bulk=1, **shifts)
    assert result.stdout == reference_logits(model)


@pytest.mark.parametrize("family", ["llama", "qwen2", "gpt2"])
def test_an_accelerator_may_hold_the_matrices(tmp_path, family):
    model, whole = paged(tmp_path, family)
    (tmp_path / "image").rename(tmp_path / "whole")
    plan = plan_device_image(model.file, page_bytes=PAGE_BYTES, accelerated=True)
    write_image(model.file, plan, tmp_path / "image")
    assert len(plan.pages) == sum(page.entry.looked_up for page in whole.pages) < len(whole.pages)
    for way in ({}, {"paged": 1}):
        result = harness.run(tmp_path, accelerator=1, weights="whole", **way)
        assert result.stdout == reference_logits(model)
    assert "the image needs one" in refusal(tmp_path)


def test_an_accelerator_with_another_models_weights_is_refused(tmp_path):
    model, _ = paged(tmp_path)
    other = quantized(tmp_path, "piq3", edit=lambda _, weights: np.negative(weights, weights))
    given = {"accelerator": 1, "fingerprint": model.file.fingerprint}
    assert harness.run(tmp_path, **given).stdout == reference_logits(model)
    assert "another .piq" in refusal(tmp_path, **given | {"fingerprint": other.file.fingerprint})


@cache
def runtimes_crc32():
    firmware = builds.firmware_folder()
    arguments = [*recipe.FLAGS, f"-I{firmware / 'include'}", str(firmware / "src/checksum.c")]
    built = builds.build_firmware(builds.c_compiler, [*arguments, "-shared", "-fPIC", "-o", "crc"])
    function = ctypes.CDLL(str(built / "crc")).piq_crc32
    function.argtypes, function.restype = [ctypes.c_void_p, ctypes.c_size_t], ctypes.c_uint32
    return function


def test_the_checksum_is_zlibs_at_every_length():
    words = np.random.default_rng(0).integers(1 << 32, size=20_000, dtype=np.uint32)
    for count in [*range(1600), len(words)]:
        assert runtimes_crc32()(words.ctypes.data, 4 * count) == zlib.crc32(words[:count].data)
