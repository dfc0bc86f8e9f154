import struct
from itertools import pairwise

import numpy as np
import pytest

from piq_hw import InputError, load, quantize_model
from piq_hw.checkpoints.llama2c_tokenizer import convert_tokenizer
from piq_hw.checkpoints.opening import open_checkpoint
from piq_hw.inference.text import TextCodec
from tests.checkpoints.float_model import logits
from tests.samples import cut, public_data, write_llama2c_tokenizer

PIECES = [
    (" ", -9),
    ("a", -9),
    ("b", -9),
    ("é", -9),
    (" a", -3),
    ("ab", -1),
    (" ab", -4),
    ("ba", -2),
]
VOCABULARY = 259 + len(PIECES)


def write_model(path, width=8, tied=True):
    """One layer, two heads and one key head. Each float is its own position."""
    hidden, context = 3, 5
    count = VOCABULARY * width * (1 if tied else 2) + 3 * width * (width + hidden + 1)
    count += context * width // 2
    header = struct.pack("<7i", width, hidden, 1, 2, 1, VOCABULARY * (1 if tied else -1), context)
    path.write_bytes(header + np.arange(count, dtype="<f4").tobytes())
    return path


def encode_as_llama2c(pieces, scores, text):
    """Start from letters or their bytes, and keep joining the best-scored neighbours."""
    ids = {piece: token for token, piece in enumerate(pieces)}
    tokens = []
    for letter in " " + text if text else "":
        tokens += [ids[letter]] if letter in ids else [byte + 3 for byte in letter.encode()]
    while True:
        unions = (pieces[a] + pieces[b] for a, b in pairwise(tokens))
        joins = [(-scores[ids[u]], at, ids[u]) for at, u in enumerate(unions) if u in ids]
        if not joins:
            return [1, *tokens]
        _, at, token = min(joins)
        tokens[at : at + 2] = [token]


def test_layout_and_rotary_pairs(tmp_path):
    weights = open_checkpoint(write_model(tmp_path / "m.bin", tied=False)).weights()
    starts = {name: int(w.read().min()) - 8 * VOCABULARY for name, w in weights.items()}
    assert [starts[f"layers.0.{kind}"] for kind in ("gate", "down", "up")] == [208, 232, 256]
    assert starts["head"] == 308

    def source_rows(kind):
        first_column = weights[f"layers.0.{kind}"].read()[:, 0]
        return ((first_column - first_column[0]) / 8).tolist()

    assert source_rows("query") == [0, 2, 1, 3, 4, 6, 5, 7]
    assert source_rows("key") == [0, 2, 1, 3]
    assert source_rows("value") == [0, 1, 2, 3]


def test_a_width_that_starts_like_a_pickle(tmp_path):
    assert open_checkpoint(write_model(tmp_path / "m.bin", width=640)).architecture.width == 640


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: cut(path, -4), "cut short"),
        (lambda path: cut(path, 10), "no llama2.c model"),
        (lambda path: path.write_bytes(b"text, not a model. " * 9), "no llama2.c model"),
        (lambda path: path.write_bytes(struct.pack("<Ii", 0x616B3432, 2)), "--version 0"),
    ],
)
def test_spoilt_models_are_refused(tmp_path, spoil, message):
    spoil(write_model(tmp_path / "m.bin"))
    with pytest.raises(InputError, match=message):
        open_checkpoint(tmp_path / "m.bin")


def test_which_tokenizer_is_taken(tmp_path):
    model, output = write_model(tmp_path / "m.bin"), tmp_path / "m.piq"
    assert not quantize_model(model, output, fast=True).has_tokenizer
    for name in ("tokenizer.bin", f"tok{VOCABULARY}.bin", "given.bin"):
        write_llama2c_tokenizer(tmp_path / name, [*PIECES[:-1], (name, 0)])
        given = tmp_path / name if name == "given.bin" else None
        quantize_model(model, output, tokenizer=given, fast=True)
        assert name.encode() in load(output).files["tokenizer.json"]


def test_a_wrong_or_cut_tokenizer_is_refused(tmp_path):
    write_llama2c_tokenizer(path := tmp_path / "t.bin", PIECES)
    with pytest.raises(InputError, match="267 tokens, and the model 512"):
        convert_tokenizer(path, 512)
    cut(path, -1)
    with pytest.raises(InputError, match="damaged"):
        convert_tokenizer(path, VOCABULARY)


def check_tokenizes_as_llama2c(path, texts):
    data, pieces, scores = path.read_bytes()[4:], [], []
    while data:
        score, length = struct.unpack_from("<fI", data)
        pieces.append(data[8 : 8 + length].decode())
        scores.append(score)
        data = data[8 + length :]
    tokenizer = TextCodec(convert_tokenizer(path, len(pieces)))
    for text in texts:
        tokens = tokenizer.encode(text)
        assert tokens == encode_as_llama2c(pieces, scores, text), text
        assert tokenizer.decode(tokens) == text


def test_random_text_tokenizes_as_in_llama2c(tmp_path):
    write_llama2c_tokenizer(tmp_path / "t.bin", PIECES)
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list("aaabbb  é\n▁猫🙂"), n % 20)) for n in range(300)]
    check_tokenizes_as_llama2c(tmp_path / "t.bin", [*texts, "a<s>b"])


def test_real_text_tokenizes_as_in_llama2c():
    lines = public_data("wikitext2-test.txt").read_text(encoding="utf-8").splitlines()
    check_tokenizes_as_llama2c(public_data("tok512.bin"), [line[:150] for line in lines[:300]])


def test_stories260k_tells_its_story():
    checkpoint, tokens = open_checkpoint(public_data("stories260K.bin")), [1]
    for _ in range(45):
        tokens.append(int(logits(checkpoint, tokens)[-1].argmax()))
    story = TextCodec(checkpoint.tokenizer()).decode(tokens)
    assert story.startswith(
        "Once upon a time, there was a little girl named Lily. "
        "She loved to play outside in the park. One day, she saw a big, red ball."
    )
