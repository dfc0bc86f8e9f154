import ctypes
import json
import random
from functools import cache

import pytest
from tokenizers import Tokenizer

from piq_hw import InputError
from piq_hw.bench._measure import Settings
from piq_hw.bench._running import run_benchmark
from piq_hw.checkpoints.llama2c_tokenizer import convert_tokenizer
from piq_hw.checkpoints.opening import open_checkpoint
from piq_hw.errors import ToolError
from piq_hw.inference.c_tokenizer import tokenizer_tables
from piq_hw.inference.c_tokenizer.unicode import normalizer_arrays
from piq_hw.inference.text import TextCodec
from tests.inference.models import CONFIGS, random_checkpoint
from tests.runtime import tokenizer_kinds as kinds
from tests.runtime.tokenizer_kinds import awkward_texts, edited, in_c, small
from tests.samples import public_data


@cache
def both(kind):
    return in_c(small(kind), spare_tokens=3), TextCodec(small(kind))


def assert_agreement(ours, theirs, texts):
    for text in texts:
        for special in (False, True):
            tokens = theirs.encode(text, special)
            if ours.encode(text, special) != tokens:  # pytest would take minutes over long lists
                pytest.fail(f"the tokens differ for {text[:200]!a}, with special={special}")
        if ours.decode(tokens) != theirs.decode(tokens).encode():
            pytest.fail(f"the decoded text differs for {text[:200]!a}")


def assert_same_pieces(ours, theirs):
    for token in range(ours.vocabulary):
        assert ours.decode([token]).decode(errors="replace") == theirs.decode([token])


@pytest.mark.parametrize("kind", kinds.KINDS)
def test_small_tokenizers_agree_with_the_library(kind):
    assert_agreement(*both(kind), awkward_texts(1000))


@pytest.mark.parametrize("kind", ["qwen2-normalized-names", "llama2-normalized-names", "llama2.c"])
def test_each_token_decodes_alike(kind):
    assert_same_pieces(*both(kind))


@pytest.mark.parametrize(
    "name",
    [
        "stories260K",
        pytest.param("openai-community/gpt2", marks=pytest.mark.slow),
        pytest.param("HuggingFaceTB/SmolLM2-135M", marks=pytest.mark.slow),
    ],
)
def test_real_tokenizers_agree_with_the_library(name):
    if name == "stories260K":
        described = convert_tokenizer(public_data("tok512.bin"), 512)
    else:
        described = open_checkpoint(name).tokenizer()
    ours, theirs = in_c(described), TextCodec(described)
    assert_agreement(ours, theirs, awkward_texts(3000))
    assert_same_pieces(ours, theirs)
    assert_agreement(ours, theirs, [public_data("wikitext2-test.txt").read_text(encoding="utf-8")])


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["gpt2", "smollm2", "llama3", "qwen2"])
def test_every_character(kind):
    ours, theirs = both(kind)
    characters = [chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000]
    for start in range(0, len(characters), 4096):
        text = "".join(f"a{c}1{c}!{c}\t{c}'{c}e\n" for c in characters[start : start + 4096])
        same = ours.encode(text) == theirs.encode(text)
        assert same, f"from {characters[start]!a}"


def test_form_c():
    arrays, rng = normalizer_arrays(), random.Random(0)
    marks = [start for start in arrays["combining_starts"] for start in (start - 1, start)]
    pools = [marks, range(0x300, 0x346), range(0x1100, 0x11C4), range(0xAC00, 0xAC40)]
    pools += [arrays[name] for name in ("decomposed", "composed_firsts", "composed_seconds")]
    texts = ["".join(chr(rng.choice(rng.choice(pools))) for _ in range(60)) for _ in range(500)]
    assert_agreement(*both("qwen2"), [*texts, "".join(map(chr, arrays["decomposed"]))])


@pytest.mark.parametrize("kind", ["gpt2", "qwen2", "llama2-across-words"])
def test_huge_words(kind):
    """Quadratic time would not end."""
    size = 200_000
    letters = "".join(random.Random(0).choices("aabthe", k=size))
    texts = [letters, "a" * size, " " * size + "a", "e" + "\u0301\u0323" * (size // 4)]
    ours, theirs = both(kind)
    assert all(ours.encode(text) == theirs.encode(text) for text in texts)


@pytest.mark.parametrize(
    "kind", ["smollm2", "llama3", "qwen2", "llama2", "metaspace-first", "metaspace-always-split"]
)
def test_files_as_the_library_saves_them(kind):
    described = Tokenizer.from_str(small(kind).decode()).to_str().encode()
    assert_agreement(in_c(described), TextCodec(described), awkward_texts(300))


def test_wide_tables():
    described = json.loads(small("llama2"))
    ids = described["model"]["vocab"]
    ids |= {piece: token + 70_000 for piece, token in ids.items() if token > 3}
    described = json.dumps(described).encode()
    assert_agreement(in_c(described), TextCodec(described), awkward_texts(100))


def test_merges_out_of_order_and_twice():
    described = json.loads(small("llama2"))
    merges = described["model"]["merges"]
    merges += merges[::3]
    random.Random(0).shuffle(merges)
    described = json.dumps(described).encode()
    assert_agreement(in_c(described), TextCodec(described), awkward_texts(1000))


def test_only_utf8_is_taken():
    ours, _ = both("gpt2")
    edges = [0x00, 0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0]
    for lead in range(0x80, 0x100):
        for second in edges:
            for rest in (b"", b"\x80", b"\xbf\xbf", b"a\x80", b"\x80a"):
                text = bytes([lead, second]) + rest
                if text.decode(errors="ignore").encode() == text:
                    assert ours.decode(ours.encode(text)) == text
                else:
                    with pytest.raises(ToolError, match="PIQ_ERROR_TEXT"):
                        ours.encode(text)


@pytest.mark.parametrize("kind", ["gpt2", "qwen2", "llama2", "metaspace-first"])
def test_too_little_room_is_an_error_and_never_other_tokens(kind):
    ours, theirs = both(kind)
    text = "the cat e\u0301\u0323\u0302\u0328 \U0001d160 "
    tokens = theirs.encode(text)
    assert ours.encode(text, capacity=len(tokens)) == tokens
    with pytest.raises(ToolError, match="PIQ_ERROR_CONTEXT"):
        ours.encode(text, capacity=len(tokens) - 1)
    outcomes = set()
    for scratch in range(300):
        try:
            outcomes.add(ours.encode(text, scratch=scratch) == tokens)
        except ToolError as error:
            outcomes.add(str(error))
    assert outcomes == {True, "PIQ_ERROR_ARENA"}
    # Ordinary text needs room for a copy of itself at most, and for one word.
    assert ours.encode(text * 100, scratch=100 * 2 * len(text) + 300) == theirs.encode(text * 100)


def test_limits():
    ours, _ = both("qwen2")
    most = ctypes.c_size_t(-1).value
    assert ours.scratch_bytes(most // 20) == most
    with pytest.raises(ToolError, match="PIQ_ERROR_TOKEN"):
        ours.piece(ours.vocabulary)
    with pytest.raises(InputError, match="the model only 300 tokens"):
        tokenizer_tables(small("llama2"), 300)


def with_model(kind, **changes):
    return edited(small(kind), model=json.loads(small(kind))["model"] | changes)


def with_first_added(**changes):
    first, *rest = json.loads(small("llama2"))["added_tokens"]
    return edited(small("llama2"), added_tokens=[first | changes, *rest])


OTHER_PATTERN = kinds.by_pattern(r"\p{N}+")
UNSUPPORTED = {
    "NFKC": lambda: edited(small("gpt2"), normalizer={"type": "NFKC"}),
    "Lowercase": lambda: edited(small("llama2"), normalizer={"type": "Lowercase"}),
    "Split": lambda: kinds.byte_level(OTHER_PATTERN),
    "add_prefix_space": lambda: kinds.byte_level([kinds.WORDS | {"add_prefix_space": True}]),
    "decoder": lambda: edited(small("llama2"), decoder=None),
    "ignore_merges": lambda: with_model("llama2", ignore_merges=True),
    "byte_fallback": lambda: with_model("llama2", byte_fallback=False),
    "rstrip": lambda: with_first_added(rstrip=True),
    "number is out of order": lambda: with_first_added(content="<new>", id=5000),
    "WordLevel": lambda: edited(
        small("llama2"), model={"type": "WordLevel", "vocab": {"<unk>": 0}, "unk_token": "<unk>"}
    ),
}


@pytest.mark.parametrize("named", UNSUPPORTED)
def test_what_is_not_implemented_is_refused_by_name(named):
    with pytest.raises(InputError, match=f"does not implement .*{named}"):
        tokenizer_tables(UNSUPPORTED[named](), 50_000)


def test_the_benchmark(tmp_path):
    (tmp_path / "text").write_text("a cab, a bat. " * 1000)
    settings = Settings(str(random_checkpoint(tmp_path, CONFIGS["llama"])), tmp_path / "text")
    *positive, differing = run_benchmark("tokenizer", settings)
    assert min(figure.value for figure in positive) > differing.value == 0
