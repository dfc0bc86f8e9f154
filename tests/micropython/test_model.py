"""The package as a board's program uses it. These run the C module too, where it is built in."""

import hashlib
import subprocess

import numpy as np
import pytest

from piq_hw.files import shipped
from piq_hw.firmware.image import plan_device_image
from piq_hw.firmware.micropython_constants import generated_module
from piq_hw.runtime.image import seal
from piq_hw.runtime.layout import HEADER, TENSOR
from piq_hw.toolchain.programs import find_program
from tests.inference.models import CONFIGS, quantized, random_checkpoint

PACKAGE = shipped("firmware/micropython/piq")
TRY = """
        def attempt(action):
            try:
                action()
            except Exception as error:
                print((type(error).__name__, str(error)))
            else:
                print(None)
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return quantized(random_checkpoint(tmp_path_factory.mktemp("m"), CONFIGS["llama"]), "piq3")


@pytest.fixture(scope="module")
def plan(model):
    return plan_device_image(model.file, page_bytes=2048)


@pytest.fixture(autouse=True)
def image(plan, tmp_path):
    image = np.zeros(plan.size, np.uint8)
    plan.write(image)
    image.tofile(tmp_path / "m.piqi")
    return image


@pytest.mark.parametrize(
    ("prompt", "options"),
    [
        ("a b", {}),
        ("", {"temperature": 0.8, "seed": 2**32 - 1}),
        ("<s>é ab" * 3, {"temperature": 2, "top_k": 40, "top_p": 0.9, "special": True}),
    ],
)
def test_generating_gives_the_references_text_and_logits(run, model, prompt, options):
    script = """
        import hashlib
        with piq.Model("m.piqi") as model:
            for _ in range(2):
                digest = hashlib.sha256()
                text = "".join(model.generate(prompt, 20, on_logits=digest.update, **options))
                print((text.encode(), digest.digest()))
    """
    expected = model.run(prompt, 20, backend="reference", **options)
    first, second = run(script, prompt=prompt, options=options)
    assert first == second
    assert first[1].hex() == expected.logits_sha256
    # The library replaces a whole run of byte tokens if any part of it is no UTF-8.
    pieces = run(
        'print(repr(b"".join(map(piq.Model("m.piqi").decode, tokens))))', tokens=expected.tokens
    )
    assert first[0].decode().lstrip(" ") == pieces[0].decode(errors="replace").lstrip(" ")


def test_a_stop_token_and_the_context_end_the_text(run, model, image, tmp_path):
    tokens = model.run("a", 6, backend="reference", temperature=1).tokens
    script = """
        model = piq.Model("m.piqi", context=context)
        print((len(list(model.generate("a", temperature=1))) > 0, model.position))
    """
    assert run(script, context=7) == [(True, 6)]
    image[: HEADER.itemsize].view(HEADER)["stop_tokens"][0, 1] = tokens[3]
    seal(image)
    image.tofile(tmp_path / "m.piqi")
    assert run(script, context=99) == [(True, 2 + tokens.index(tokens[3]))]


def test_each_page_is_read_once_a_batch_unless_it_is_pinned(run, plan):
    script = """
        class Counted:
            def __init__(self):
                self.file, self.bytes = open("m.piqi", "rb"), 0
                self.seek = self.file.seek

            def readinto(self, buffer):
                self.bytes += len(buffer)
                return self.file.readinto(buffer)

        for budget in (0, 5000, None):
            file, turns = Counted(), []
            model = piq.Model(file, pinned_bytes=budget, on_page=lambda: turns.append(0))
            file.bytes = 0
            logits = bytes(model.feed([5, 6, 7, 8]))
            print((model.pinned_bytes, file.bytes, len(turns), logits))
    """
    (none, all_read, turns, logits), (some, rest, *_), (whole, nothing, *_) = results = run(script)
    size, embedding = plan.size - plan.resident_bytes, plan.pages[-1].size
    assert (none, all_read) == (0, size + embedding)
    assert 5000 - 2048 < some <= 5000
    assert rest - (size - some) in (0, embedding)
    assert (whole, nothing) == (size, 0)
    assert turns == len(plan.pages) + 1
    assert {result[3] for result in results} == {logits}


def test_a_fault_names_its_page_and_the_feed_can_be_tried_again(run, plan):
    script = """
        class Faulty:
            def __init__(self):
                self.file, self.fault = open("m.piqi", "rb"), None

            def seek(self, offset):
                self.offset = self.file.seek(offset)

            def readinto(self, buffer):
                count = self.file.readinto(buffer)
                fault = self.fault if self.offset == offset else None
                if fault == "flipped":
                    buffer[99] ^= 4
                elif fault in (OSError, KeyError):
                    raise fault(5)
                return count - (fault == "short")

        file = Faulty()
        model = piq.Model(file, pinned_bytes=0)
        expected = bytes(model.feed([5, 6]))
        model.reset()
        model.feed([5])
        for file.fault in ("flipped", "short", OSError, KeyError):
            attempt(lambda: model.feed([6]))
        file.fault = None
        print(bytes(model.feed([6])) == expected)
        file.fault = "flipped"
        attempt(lambda: piq.Model(file))
    """
    assert run(TRY + script, offset=plan.pages[17].offset) == [
        ("OSError", "page 17: the image is damaged: a checksum fails"),
        ("OSError", "page 17: the image is cut short"),
        ("OSError", "page 17: the storage failed"),
        ("KeyError", "5"),
        True,
        ("OSError", "page 17: the image is damaged: a checksum fails"),
    ]


def test_the_hook_can_stop_a_token(run):
    script = """
        model = piq.Model("m.piqi", on_page=lambda: {}["stop"])
        attempt(lambda: model.feed([5]))
        print(model.position)
    """
    assert run(TRY + script) == [("KeyError", "stop"), 0]


def test_damaged_images_are_refused(run, image, tmp_path):
    def edited(record, place, field, value, sealed=True):
        copy = image.copy()
        copy[place:][: record.itemsize].view(record)[field] = value
        if sealed:
            seal(copy)
        return copy

    query = HEADER.itemsize + 6 * TENSOR.itemsize
    cases = [
        (image[:0], "no model image"),
        (image[4:], "no model image"),
        (image[:100], "cut short"),
        (image[:1000], "cut short"),
        (image[:-1], "cut short"),
        (edited(HEADER, 0, "resident_lines", 1 << 24, False), "cut short"),
        (edited(HEADER, 0, "version", 1), "another version"),
        (edited(HEADER, 0, "width", 25, False), "checksum"),
    ]
    for field in ("layers", "width", "heads", "kv_heads", "hidden", "vocabulary", "activation"):
        cases.append((edited(HEADER, 0, field, 100), "do not agree"))
    for field in ("tensors", "pages", "page_table", "rotary", "tokenizer"):
        cases.append((edited(HEADER, 0, field, 100_000), "do not agree"))
    cases.append((edited(HEADER, 0, "page_lines", 1), "do not agree"))
    for field, value in (("bits", 8), ("bits", 5), ("rows", 25), ("data", 999), ("gain", 9999)):
        cases.append((edited(TENSOR, query, field, value), "do not agree"))
    for number, (data, _) in enumerate(cases):
        data.tofile(tmp_path / str(number))
    script = """
        for number in range(count):
            attempt(lambda: piq.Model(str(number)))
    """
    for number, result in enumerate(run(TRY + script, count=len(cases))):
        assert result and cases[number][1] in result[1], (number, result)


BAD_CALLS = {
    "model.generate(b'a')": "Give a str",
    "[next(g) for g in [model.generate('a'), model.generate('b')] * 2]": "other tokens",
    'piq.Model("m.piqi", context=601)': "context is 601. Give 1 to 600.",
    'piq.Model("m.piqi", context=0)': "context is 0",
    'piq.Model("m.piqi", cache="int4")': "cache is int4",
    'piq.Model("m.piqi", cache="lloyd4", engine="viper")': "lloyd4. Give float32 or int8, as",
    'piq.Model("m.piqi", batch=0)': "batch is 0",
    'piq.Model("m.piqi", engine="ffi")': "engine is ffi",
    'model.generate("b" * 6)': "leaves no room in a context of 8",
    "model.generate(max_tokens=0)": "max_tokens is 0",
    "model.generate(temperature=-1)": "temperature is -1",
    "model.generate(top_k=-1)": "top_k is -1",
    "model.generate(top_p=0)": "top_p is 0",
    "model.generate(seed=1 << 32)": "seed is 4294967296",
    "model.feed([])": "number of tokens",
    "model.decode(264)": "outside the vocabulary",
    "model.sample(bytearray(264), 0)": 'array("f") of 264',
    'model.sample(array("f", [float("nan")] * 264), 0)': "not finite",
    'model.multiply(0, array("f", [1]))': 'array("f") of 24',
    'model.multiply(2, array("f", [1] * 24))': "tensor is 2",
    'model.multiply(99, array("f", [1] * 24))': "tensor is 99",
}


def test_bad_arguments_are_refused(run):
    script = """
        model = piq.Model("m.piqi", context=8)
        for call in calls:
            attempt(lambda: eval(call))
    """
    for call, result in zip(BAD_CALLS, run(TRY + script, calls=list(BAD_CALLS)), strict=True):
        assert result and result[0] == "ValueError" and BAD_CALLS[call] in result[1], call


def test_a_micropython_whose_viper_is_faulty_is_refused(run):
    script = """
        class implementation:
            version = (1, 27, 0, "")

        piq.sys = type("sys", (), {"implementation": implementation})
        attempt(lambda: piq.Model("m.piqi", engine="viper"))
    """
    assert run(TRY + script)[0][1].endswith("Install 1.28 or later.")


def test_a_model_larger_than_the_heap(run, tmp_path):
    config = CONFIGS["llama"] | {"hidden_size": 256, "intermediate_size": 1024}
    (tmp_path / "large").mkdir()
    model = quantized(random_checkpoint(tmp_path / "large", config), "piq8")
    plan = plan_device_image(model.file, page_bytes=32768)
    plan.write(np.memmap(tmp_path / "m.piqi", np.uint8, "w+", shape=plan.size))
    assert plan.size > 2_000_000
    script = 'print(repr(bytes(piq.Model("m.piqi", context=8, batch=2).feed([5, 6, 7]))))'
    (logits,) = run(script, heap="600K")
    expected = model.run([5, 6, 7], 1, backend="reference").logits_sha256
    assert hashlib.sha256(logits).hexdigest() == expected


@pytest.mark.parametrize("flags", [[], ["-march-flags=zcmp"]])
def test_mpy_cross_compiles_every_file_for_rv32imc(tmp_path, flags):
    sources = [*PACKAGE.glob("*.py"), PACKAGE.parent / "example.py"]
    for source in sources:
        output = tmp_path / f"{source.stem}.mpy"
        command = [find_program("mpy-cross"), "-march=rv32imc", *flags, "-o", output, source]
        subprocess.run(command, check=True)
    architecture = (tmp_path / "dots.mpy").read_bytes()[2] >> 2 & 15
    assert architecture == 11


def test_the_generated_module_is_current():
    stored = (PACKAGE / "generated.py").read_text(encoding="utf-8")
    assert stored == generated_module(), "run scripts/update-generated"
