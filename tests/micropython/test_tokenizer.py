import json
import random

import pytest

from piq_hw.inference.c_tokenizer import tokenizer_tables
from piq_hw.inference.c_tokenizer.unicode import normalizer_arrays
from piq_hw.inference.text import TextCodec
from tests.runtime.tokenizer_kinds import KINDS, awkward_texts, size_of, small

QUICK = (
    *("smollm2", "llama3", "qwen2-normalized-names", "llama2-normalized-names"),
    *("metaspace-first", "metaspace-always-split"),
)
ENCODE = """
    from piq.tokenizer import Tokenizer
    with open("tables", "rb") as file:
        tokenizer = Tokenizer(memoryview(file.read()))
    for text in texts:
        plain, special = (tokenizer.encode(text.decode(), special) for special in (False, True))
        decoded, started = b"", False
        for token in special:
            decoded += tokenizer.decode(token, not started)
            started = started or tokenizer.decode(token, False)
        print((plain, special, decoded))
"""


@pytest.fixture
def assert_agreement(run, tmp_path):
    def assert_agreement(described, texts):
        (tmp_path / "tables").write_bytes(tokenizer_tables(described, size_of(described)))
        codec, results = TextCodec(described), run(ENCODE, texts=[text.encode() for text in texts])
        for text, ours in zip(texts, results, strict=True):
            plain, special = codec.encode(text), codec.encode(text, True)
            same = ours == (plain, special, codec.decode(special).encode())
            assert same, ascii(text[:200])

    return assert_agreement


@pytest.mark.parametrize(
    "kind", [k if k in QUICK else pytest.param(k, marks=pytest.mark.slow) for k in KINDS]
)
def test_each_kind_agrees_with_the_library(assert_agreement, kind):
    assert_agreement(small(kind), awkward_texts(300))


def test_form_c(assert_agreement):
    arrays, rng = normalizer_arrays(), random.Random(0)
    marks = [start for start in arrays["combining_starts"] for start in (start - 1, start)]
    pools = [marks, range(0x300, 0x346), range(0x1100, 0x11C4), range(0xAC00, 0xAC40)]
    pools += [arrays[name] for name in ("decomposed", "composed_firsts", "composed_seconds")]
    texts = ["".join(chr(rng.choice(rng.choice(pools))) for _ in range(60)) for _ in range(40)]
    assert_agreement(small("qwen2"), [*texts, "".join(map(chr, arrays["decomposed"][::9]))])


def test_wide_tables_and_shuffled_merges(assert_agreement):
    described = json.loads(small("llama2"))
    ids = described["model"]["vocab"]
    ids |= {piece: token + 70_000 for piece, token in ids.items() if token > 3}
    random.Random(0).shuffle(described["model"]["merges"])
    assert_agreement(json.dumps(described).encode(), awkward_texts(200))


def test_bytes_become_text_as_in_python(run):
    rng = random.Random(0)
    edges = b"a\x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xdf\xe0\xe1\xed\xef\xf0\xf1\xf4\xf5"
    cases = [[bytes(rng.choices(edges, k=rng.randrange(4))) for _ in "123"] for _ in range(2000)]
    script = """
        from piq.text import as_text
        for pieces in cases:
            print(repr("".join(as_text(pieces)).encode()))
    """
    expected = [b"".join(pieces).decode(errors="replace").encode() for pieces in cases]
    assert run(script, cases=cases) == expected
