import numpy as np
import pytest

from piq_hw import InputError, quantize_model
from piq_hw.calibration.tokens import read_tokens, sample_tokens
from piq_hw.checkpoints.opening import open_checkpoint
from piq_hw.evaluation.scoring import float_transformer, log_softmax
from piq_hw.inference.text import TextCodec
from tests.calibration.measuring import divergence, quantized, uneven_checkpoint, write_text


def sharpen(name, values):
    values *= 4 if name == "norm.weight" or name.endswith("model.norm.weight") else 1


def test_samples_follow_the_model_and_the_seed(tmp_path):
    checkpoint = open_checkpoint(uneven_checkpoint(tmp_path, edit=sharpen))
    first, again, other = (
        sample_tokens(checkpoint.architecture, checkpoint.weights(), 4096, seed, threads).tokens
        for seed, threads in ((0, 1), (0, 2), (1, 2))
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    started, others = first[::2], first[1::2]
    assert (started[:, 0] == 1).all()
    assert (others[:, 0] != 1).any()
    model = float_transformer(checkpoint)
    logs = log_softmax(model.head(model.body(started[:, :-1])))
    surprise = -np.take_along_axis(logs, started[:, 1:, None], axis=-1).mean()
    entropy = -np.vecdot(np.exp(logs), logs).mean()
    assert entropy < 0.8 * np.log(logs.shape[-1])
    assert surprise == pytest.approx(entropy, abs=0.15)


def test_a_model_too_large_to_sample_from_is_refused_at_once(tmp_path, monkeypatch):
    folder = uneven_checkpoint(tmp_path)
    monkeypatch.setattr("os.sysconf", lambda name: 100)
    with pytest.raises(InputError, match="--calibrate, or use --fast"):
        quantized(folder)


def test_windows_cover_the_text_and_start_as_its_tokenizer_does(tmp_path):
    checkpoint = open_checkpoint(uneven_checkpoint(tmp_path))
    codec, path = TextCodec(checkpoint.tokenizer()), write_text(tmp_path / "text.txt")
    windows = read_tokens(path, codec, checkpoint.architecture, 512).tokens
    whole = codec.encode(path.read_text())
    assert windows.shape == (8, 64)
    assert windows[0].tolist() == whole[:64]
    assert windows[-1].tolist() == [1, *whole[-63:]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "too short"),
        (b"a few words", "too short"),
        (b"the same line again\n" * 5000, "too short"),
        (b"\xff\xfe" * 5000, "not UTF-8"),
        (None, "does not exist"),
    ],
    ids=["empty", "short", "repeated", "binary", "absent"],
)
def test_text_that_teaches_nothing_is_refused(tmp_path, content, message):
    folder, text = uneven_checkpoint(tmp_path / "model"), tmp_path / "text.txt"
    if content is not None:
        text.write_bytes(content)
    with pytest.raises(InputError, match=message):
        quantize_model(folder, tmp_path / "m.piq", calibrate=text)
    assert not (tmp_path / "m.piq").exists()


def test_a_text_with_fewer_tokens_than_a_layer_has_inputs_does_no_harm(tmp_path):
    folder = uneven_checkpoint(tmp_path, intermediate_size=600)
    short = quantized(folder, calibrate=write_text(tmp_path / "text.txt", 300))
    assert divergence(folder, short) < divergence(folder, quantized(folder, fast=True))


def test_text_needs_a_tokenizer(tmp_path):
    (uneven_checkpoint(tmp_path) / "tokenizer.json").unlink()
    with pytest.raises(InputError, match="no tokenizer to read"):
        quantized(tmp_path, calibrate=write_text(tmp_path / "text.txt"))


def test_a_text_saved_on_windows_gives_the_same_tokens(tmp_path):
    checkpoint = open_checkpoint(uneven_checkpoint(tmp_path))
    codec, text = TextCodec(checkpoint.tokenizer()), write_text(tmp_path / "text.txt").read_text()
    found = []
    for encoding, ending in (("utf-8", "\n"), ("utf-8-sig", "\r\n")):
        (tmp_path / "text.txt").write_bytes(text.replace("b", ending).encode(encoding))
        found.append(read_tokens(tmp_path / "text.txt", codec, checkpoint.architecture, 512).tokens)
    assert np.array_equal(*found)
