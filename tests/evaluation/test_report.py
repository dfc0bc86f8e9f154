import numpy as np
import pytest

from piq_hw import InputError, evaluate
from piq_hw.checkpoints.opening import open_checkpoint
from piq_hw.evaluation.chunks import read_chunks
from piq_hw.inference.decoder import TransformerDecoder, reference_transformer
from piq_hw.inference.generation import open_codec
from tests.checkpoints import float_model
from tests.inference.models import CONFIGS, quantized, random_checkpoint
from tests.samples import relative_error


@pytest.fixture
def folder(tmp_path):
    letters = np.random.default_rng(0).choice(list("abcxyz \r\né"), 90_000)
    (tmp_path / "text").write_bytes("".join(letters).encode("utf-8-sig"))
    return random_checkpoint(tmp_path, CONFIGS["llama"])


def log_softmax(logits):
    return logits - np.logaddexp.reduce(logits.astype(float), axis=-1, keepdims=True)


@pytest.mark.parametrize(("chunks", "context", "cache"), [(3, 21, "int8"), (18, 512, "float32")])
def test_scores_are_those_of_each_chunk_s_second_half(folder, chunks, context, cache):
    model, checkpoint = quantized(folder, "piq3"), open_checkpoint(folder)
    tokens = open_codec(model.file).encode((folder / "text").read_text("utf-8-sig"))
    device, first = reference_transformer(model.file), context // 2
    expected, found, following = [], [], []
    for start in range(0, chunks * context, context):
        chunk = np.array([1, *tokens[start + 1 : start + context]])
        expected += [*float_model.logits(checkpoint, chunk)[first:-1]]
        found += [*TransformerDecoder(device, context, cache).feed(chunk, context)[first:-1]]
        following += [*chunk[first + 1 :]]
    p, q = log_softmax(np.array(expected)), log_softmax(np.array(found))
    at, kl = (np.arange(len(following)), following), (np.exp(p) * (p - q)).sum(-1)
    result = evaluate(model, folder, folder / "text", chunks, context=context, cache=cache)
    assert result.scored_tokens == len(following)
    assert result.float_perplexity == pytest.approx(np.exp(-p[at].mean()), rel=1e-5)
    assert result.perplexity == pytest.approx(np.exp(-q[at].mean()), rel=1e-5)
    assert result.kl == pytest.approx(kl.mean(), rel=1e-4)
    spread = kl.reshape(chunks, -1).mean(1).std(ddof=1) / chunks**0.5
    assert result.kl_standard_error == pytest.approx(spread, rel=1e-2)
    assert result.top_token_agreement == pytest.approx(
        (p.argmax(1) == q.argmax(1)).mean(), abs=1e-3
    )


def test_chunks_past_the_first_read_are_those_of_the_whole_text(folder):
    codec = open_codec(quantized(folder).file)
    tokens = codec.encode((folder / "text").read_text("utf-8-sig"))
    chunks = read_chunks(folder / "text", codec, 10**9, 100)
    assert len(chunks) == len(tokens) // 100
    assert chunks[-1, 1:].tolist() == tokens[chunks.size - 99 : chunks.size]


def table(folder, model):
    return evaluate(model, folder, folder / "text", 1, context=64).layers


def test_weight_figures_follow_their_definitions(folder):
    model = quantized(folder, "piq3")
    weights = open_checkpoint(folder).weights()["layers.1.up"].read()
    rounded = model.tensors["layers.1.up"].dequantize()
    layer = table(folder, model)[1]
    (up,) = (matrix for matrix in layer.matrices if matrix.name == "layers.1.up")
    spectrum = np.fft.fft(weights)
    spectral = np.linalg.norm(np.fft.fft(rounded) - spectrum) / np.linalg.norm(spectrum)
    phases = np.angle(np.fft.rfft(rounded) / np.fft.rfft(weights))
    assert up.error == pytest.approx(relative_error(rounded, weights), rel=1e-4)
    assert up.spectral_distortion_db == pytest.approx(20 * np.log10(spectral), rel=1e-4)
    assert up.phase_error == pytest.approx(np.abs(phases).mean(), rel=1e-4)
    errors = [matrix.error for matrix in layer.matrices]
    assert min(errors) < layer.error < max(errors)


@pytest.mark.parametrize(
    ("spoilt", "outputs", "attention"),
    [
        ("layers.0.key", [True, False, False], [True, False]),
        ("layers.1.down", [False, True, False], [False, False]),
        ("final_norm", [False, False, True], [False, False]),
    ],
)
def test_the_table_blames_only_the_layer_at_fault(folder, spoilt, outputs, attention):
    def negate(name, weights):
        weights *= -1 if name == spoilt else 1

    layers = table(folder, quantized(folder, edit=negate))
    assert [layer.name for layer in layers] == ["layers.0", "layers.1", "head"]
    assert [layer.output_error > 0.1 for layer in layers] == outputs
    assert [0.1 < layer.attention_error <= 2 for layer in layers[:2]] == attention


def test_gains_folded_into_a_block_are_no_error(folder):
    def fold(name, weights):
        kind = name.rpartition(".")[2]
        if kind == "feed_forward_norm":
            weights *= np.resize([1, 2], 24)
        if kind in ("gate", "up"):
            weights /= np.resize([1, 2], 24)
        if kind == "up":
            weights *= np.resize([1, -1.5], (299, 1))
        if kind == "down":
            weights /= np.resize([1, -1.5], 299)

    assert all(layer.error < 0.02 for layer in table(folder, quantized(folder, edit=fold)))


def test_a_corrected_bias_is_not_taken_for_a_folded_gain(folder):
    def spoil(name, weights):
        weights *= 2 if name in ("layers.0.up", "layers.0.up.bias") else 1

    random_checkpoint(folder, CONFIGS["gpt2"])
    errors = {m.name: m.error for m in table(folder, quantized(folder, edit=spoil))[0].matrices}
    assert errors["layers.0.up"] == pytest.approx(1, abs=0.02)


def test_refusals(folder):
    model = quantized(folder)
    (folder / "short").write_text("ab")
    (folder / "latin").write_bytes(b"caf\xe9 " * 999)
    np.save(folder / "w.npy", np.eye(3))
    other = random_checkpoint(folder / "other", CONFIGS["llama"] | {"num_hidden_layers": 1})
    for options, message in [
        ({"text": folder / "short"}, "a chunk takes 512"),
        ({"text": folder / "latin"}, "not UTF-8"),
        ({"text": folder / "absent"}, "does not exist"),
        ({"against": other}, "layers 1, not 2"),
        ({"against": model.file.path}, "is quantized"),
        ({"against": folder / "w.npy"}, "bare matrices"),
        ({"chunks": 0}, "chunks is 0"),
        ({"context": 2}, "3 to 600"),
    ]:
        with pytest.raises(InputError, match=message):
            evaluate(model, **{"against": folder, "text": folder / "text"} | options)
