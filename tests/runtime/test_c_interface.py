"""The C interface under ASan and UBSan, with guard pages around every buffer."""

import json
import platform
from itertools import product

import numpy as np
import pytest

from piq_hw.formats.catalogue import list_formats
from piq_hw.inference.backends import open_decoder
from piq_hw.inference.compiled import plan_image
from piq_hw.inference.decoder import DecoderSettings
from piq_hw.runtime.layout import HEADER
from piq_hw.runtime.machines import NativeMachine
from piq_hw.toolchain.programs import find_program
from tests.inference.models import CONFIGS, VOCABULARY, random_tokens
from tests.runtime import harness

CACHES = ["float32", "int8", "piq4", "piq3", "lloyd4", "lloyd3"]
TOKENS = random_tokens(21)
PAGED = {"paged": 1, "bulk": 1, "pin_every": 3}


def prepare(folder, *arguments, **options):
    TOKENS.astype("<u4").tofile(folder / "tokens")
    return harness.with_image(folder, *arguments, **options)


def reference_logits(model, cache="float32"):
    decoder = open_decoder("reference", model.file, DecoderSettings(len(TOKENS), cache))
    return decoder.feed(TOKENS, len(TOKENS)).tobytes()


def refusal(folder, **options):
    return harness.run(folder, status=3, **options).stderr.decode()


@pytest.fixture
def model(tmp_path):
    return prepare(tmp_path)


@pytest.mark.parametrize(
    ("family", "cache"), [*product(CONFIGS, CACHES[:2]), *zip(CONFIGS, CACHES[2:], strict=False)]
)
def test_every_way_to_run_gives_the_references_logits(tmp_path, family, cache):
    expected = reference_logits(prepare(tmp_path, CONFIGS[family]), cache)
    ways = [{"kernels": name} for name in NativeMachine().kernels()]
    ways += [{"threads": 3, "batch": 7}, PAGED | {"threads": 2}, {"accelerator": 1}]
    ways += [{"accelerator": 1, "rounds": 1}]
    common = {"context": len(TOKENS), "cache": CACHES.index(cache)}
    for way in ways:
        for edge in ({"guard_the_start": 1}, {}):
            assert harness.run(tmp_path, **common, **way, **edge).stdout == expected, (way, edge)


@pytest.mark.parametrize("format", list_formats(), ids=lambda format: format.name)
def test_each_format_lies_in_the_image_as_documented(tmp_path, format):
    expected = reference_logits(
        prepare(tmp_path, format=format, gain=False, hadamard=False, page_bytes=5632)
    )
    for way in ({"accelerator": 1}, PAGED, {"kernels": "scalar"}):
        assert harness.run(tmp_path, **way).stdout == expected, way


@pytest.mark.parametrize("shift", [1, 2, 63])
def test_an_arena_may_lie_anywhere(tmp_path, model, shift):
    result = harness.run(tmp_path, guard_the_start=1, arena_shift=shift, image_shift=4)
    assert result.stdout == reference_logits(model)


@pytest.mark.parametrize("call", [1, 19, 24, 45])
@pytest.mark.parametrize(
    ("way", "cause"), [({"paged": 1}, "storage"), ({"accelerator": 1}, "accelerator")]
)
def test_a_failed_feed_can_be_tried_again(tmp_path, model, way, cause, call):
    assert f"the {cause} failed" in refusal(tmp_path, fails_at=call, **way)
    result = harness.run(tmp_path, fails_at=call, retry=1, **way)
    assert (result.stderr, result.stdout) == (b"retried", reference_logits(model))


@pytest.mark.parametrize("prompt", ["", "ab a é", " b"])
@pytest.mark.parametrize("sampling", [{}, {"temperature": 1, "top_k": 30, "seed": 5}])
def test_generating_gives_the_references_text(tmp_path, model, prompt, sampling):
    expected = model.run(prompt, 99, context=30, backend="reference", **sampling)
    text = harness.run(tmp_path, prompt=prompt, context=30, batch=3, **sampling).stdout
    pieces = [b""] * 3 + [bytes([byte]) for byte in range(256)] + [b" ", b"a", b"b", b" a", b"ab"]
    whole = b"".join(pieces[token] for token in expected.tokens)
    assert text == (whole if prompt else whole.removeprefix(b" ")) != b""
    first = pieces[expected.tokens[0]] + pieces[expected.tokens[1]]
    for limit in ("max_tokens", "stop_after") if prompt else ():
        assert harness.run(tmp_path, prompt=prompt, **sampling, **{limit: 2}).stdout == first


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"prompt": "b" * 9, "context": 11}, "more tokens than the context"),
        ({"prompt": "b" * 9999, "context": 11}, "more tokens than the context"),
        ({"prompt": "", "context": 1}, "more tokens than the context"),
        ({"context": len(TOKENS) - 1}, "more tokens than the context"),
        ({"context": 601}, "more tokens than the context"),
        ({"prompt": "a\udcff"}, "not UTF-8"),
        ({"prompt": "a", "temperature": 2_000_000}, "out of range"),
        ({"cache": 6}, "out of range"),
        ({"arena_short": 1}, "arena is too small"),
        ({"image_shift": 2, "guard_the_start": 1}, "no multiple of 4"),
        ({"kernels": "simd128"}, "those kernels"),
        ({"bulk": 1, "bulk_short": 1}, "arena is too small"),
    ],
)
def test_a_wrong_call_gets_its_code(tmp_path, model, options, cause):
    assert cause in refusal(tmp_path, **options)


def test_a_damaged_image_gets_its_code(tmp_path, model):
    image = (tmp_path / "image").read_bytes()

    def flipped(place):
        return image[:place] + bytes([image[place] ^ 2]) + image[place + 1 :]

    for damaged, cause in (
        (b"", "no model image"),
        (model.file.path.read_bytes()[:4096], "no model image"),
        (image[:100], "cut short"),
        (image[:1000], "cut short"),
        (image[:-4], "cut short"),
        (flipped(HEADER.fields["version"][1]), "another version"),
        (flipped(HEADER.fields["norm_epsilon"][1]), "checksum"),
        (flipped(len(image) - 100), "checksum"),
    ):
        (tmp_path / "image").write_bytes(damaged)
        assert cause in refusal(tmp_path)
    assert "checksum" in refusal(tmp_path, paged=1)


def test_a_token_outside_the_vocabulary_is_refused(tmp_path, model):
    np.full(4, VOCABULARY, "<u4").tofile(tmp_path / "tokens")
    assert "outside the vocabulary" in refusal(tmp_path)


def test_text_needs_a_tokenizer(tmp_path, model):
    plan = plan_image(model.file)
    plan.write(image := np.zeros(plan.size, np.uint8))
    image.tofile(tmp_path / "image")
    assert "no tokenizer" in refusal(tmp_path, prompt="a")


def test_an_empty_prompt_needs_a_start_token(tmp_path):
    model = prepare(tmp_path, CONFIGS["llama"] | {"bos_token_id": None})
    described = json.loads(model.files["tokenizer.json"]) | {"post_processor": None}
    files = {"tokenizer.json": json.dumps(described).encode()}
    prepare(tmp_path, CONFIGS["llama"] | {"bos_token_id": None}, files=files)
    assert "prompt is empty" in refusal(tmp_path, prompt="")


def test_overflow_is_reported(tmp_path):
    def enlarge(name, weights):
        if name == "final_norm":
            weights[:] = 3e38

    prepare(tmp_path, edit=enlarge)
    assert "not finite" in refusal(tmp_path)


def test_a_build_that_fuses_is_refused(tmp_path, model):
    x86 = platform.machine() == "x86_64"
    flags = ("-DPIQ_SCALAR_ONLY", "-Os", "-ffp-contract=fast", *["-mfma"] * x86)
    assert "fused" in refusal(tmp_path, program=[harness.build(harness.gcc, flags)])


@pytest.mark.parametrize("core", ["Nehalem", "SandyBridge"])
def test_an_x86_without_avx2_meets_no_illegal_instruction(tmp_path, model, core):
    if platform.machine() != "x86_64":
        pytest.skip("this builds for the machine that it runs on")
    program = [find_program("qemu-x86_64"), "-cpu", core, harness.build(harness.gcc, ("-O0",))]
    assert harness.run(tmp_path, program).stdout == reference_logits(model)
    assert "those kernels" in refusal(tmp_path, program=program, kernels="avx2")


@pytest.mark.slow
@pytest.mark.parametrize("level", ["-O0", "-Os", "-O2"])
@pytest.mark.parametrize("compiler", [harness.gcc, harness.clang])
def test_each_compiler_gives_no_warning_and_the_same_logits(tmp_path, model, compiler, level):
    program = [harness.build(compiler, (level,))]
    for kernels in NativeMachine().kernels():
        assert harness.run(tmp_path, program, kernels=kernels).stdout == reference_logits(model)


@pytest.mark.slow
def test_threads_do_not_race(tmp_path):
    wide = CONFIGS["llama"] | {"hidden_size": 256, "intermediate_size": 700}
    model = prepare(tmp_path, wide)
    program = [harness.build(harness.clang, ("-O0", "-fsanitize=thread"))]
    for cache in CACHES:
        for way in ({}, PAGED):
            result = harness.run(tmp_path, program, threads=4, cache=CACHES.index(cache), **way)
            assert result.stdout == reference_logits(model, cache)
