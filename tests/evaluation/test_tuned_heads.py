import json

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.linalg import hadamard
from scipy.special import log_softmax

from piq_hw import InputError, evaluate, product_quantizer
from piq_hw.checkpoints.opening import open_checkpoint
from piq_hw.cli import cli
from piq_hw.evaluation.chunks import read_chunks
from piq_hw.inference.arithmetic import DeviceArithmetic
from piq_hw.inference.decoder import TransformerDecoder, reference_transformer
from piq_hw.inference.generation import open_codec
from piq_hw.inference.transformer import Transformer
from piq_hw.product_optimal import tune_heads
from tests.checkpoints import float_model
from tests.inference.models import CONFIGS, quantized, random_checkpoint

CONTEXT, CHUNKS, WIDTH = 32, 3, 16
TURN = hadamard(WIDTH) / WIDTH**0.5


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("text", "other")):
        letters = np.random.default_rng(seed).choice(list("cdefgh"), CHUNKS * CONTEXT)
        (tmp_path / name).write_text("".join(letters))
    return quantized(random_checkpoint(tmp_path, CONFIGS["llama"] | {"head_dim": WIDTH}))


class Attention(DeviceArithmetic):
    """Keeps each layer's transformed queries and keys, and rounds them if it has `rhos`."""

    def __init__(self, rhos=None):
        super().__init__()
        self.rhos, self.seen = rhos, []

    def attend(self, queries, keys, values):
        turned = [x[0] @ TURN for x in (queries, keys)]
        if self.rhos:
            rhos = self.rhos[len(self.seen)]
            queries, keys = (self.rounded(x, np.repeat(rhos, len(x) // len(rhos))) for x in turned)
        self.seen.append(turned)
        return super().attend(queries, keys, values)

    def rounded(self, heads, rhos):
        each = zip(heads, rhos, strict=True)
        return np.float32([[product_quantizer(8, rho).by_peak(x) @ TURN for x, rho in each]])


def logits(model, tokens, attention):
    reference = reference_transformer(model.file)
    variant = Transformer(reference.architecture, reference.weights, attention)
    return TransformerDecoder(variant, CONTEXT).feed(tokens, CONTEXT)


def test_rho_is_tuned_on_the_other_text_and_scored_beside_zero(model, tmp_path):
    scored, other = (
        read_chunks(tmp_path / name, open_codec(model.file), CHUNKS, CONTEXT)
        for name in ("text", "other")
    )
    logits(model, other[0], watching := Attention())
    rhos = [tune_heads(*heads, 8).rhos for heads in watching.seen]
    assert rhos[0] != rhos[1] and any(first != second for first, second in rhos)

    def kl(chunk, rhos):
        both = (
            float_model.logits(open_checkpoint("."), chunk),
            logits(model, chunk, Attention(rhos)),
        )
        p, q = (log_softmax(each[CONTEXT // 2 : -1], axis=1) for each in both)
        return (np.exp(p) * (p - q)).sum(axis=1).mean()

    plain, untuned, tuned = (
        np.array([kl(chunk, each) for chunk in scored]) for each in (None, [(0, 0)] * 2, rhos)
    )
    result = evaluate(model, ".", "text", context=CONTEXT, query_key_bits=3, calibrate="other")
    heads = result.tuned_heads
    assert heads.rhos == rhos
    assert result.kl_by_chunk == pytest.approx(plain, rel=0.01)
    assert [heads.untuned_kl, heads.kl] == pytest.approx([untuned.mean(), tuned.mean()], rel=0.01)
    spread = (tuned - untuned).std(ddof=1) / CHUNKS**0.5
    assert heads.difference_standard_error == pytest.approx(spread, rel=0.05)


def test_the_command_at_8_bits_gives_nearly_the_kl_of_its_cache(model):
    line = f"eval 0.piq --against . --text text --context {CONTEXT} --cache lloyd3 --no-layers"
    line += " --query-key-bits 8 --calibrate other"
    report = json.loads(CliRunner().invoke(cli, f"{line} --json").stdout)
    assert report["tuned_heads"]["kl"] == pytest.approx(report["kl"], rel=0.2)
    assert f"rho tuned   {report['tuned_heads']['kl']:.4f}" in CliRunner().invoke(cli, line).stdout


@pytest.mark.parametrize(
    ("bits", "text", "message"),
    [
        (4, None, "go together"),
        (None, "other", "go together"),
        (1, "other", "from 2 to 8"),
        (9, "other", "from 2 to 8"),
        (4, "text", "opens with text that is scored"),
        (4, "absent", "does not exist"),
    ],
)
def test_refusals(model, bits, text, message):
    with pytest.raises(InputError, match=message):
        evaluate(model, ".", "text", context=CONTEXT, query_key_bits=bits, calibrate=text)
