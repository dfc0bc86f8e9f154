import numpy as np
import pytest

from piq_hw.checkpoints.opening import open_checkpoint
from piq_hw.evaluation.chunks import read_chunks
from piq_hw.evaluation.scoring import Baseline, float_transformer, score
from piq_hw.inference.text import TextCodec
from tests.inference.models import CONFIGS, random_tokens
from tests.samples import public_data

pytestmark = pytest.mark.slow

LLAMA3 = {
    "rope_type": "llama3",
    "rope_theta": 100.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
LINEAR = {"rope_type": "linear", "rope_theta": 1e4, "factor": 4.0}
VARIANTS = CONFIGS | {
    "llama3": CONFIGS["llama"] | {"head_dim": 16, "rope_parameters": LLAMA3},
    "linear": CONFIGS["llama"] | {"rope_parameters": LINEAR},
    "llama-biases": CONFIGS["llama"] | {"attention_bias": True, "mlp_bias": True},
    "qwen3-biases": CONFIGS["qwen3"] | {"attention_bias": True, "tie_word_embeddings": True},
    "bitnet-biases": CONFIGS["bitnet"] | {"attention_bias": True},
}


def oracle_logits(source, tokens):
    import torch
    import transformers

    oracle = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    with torch.no_grad():
        return oracle(torch.tensor(tokens)).logits.numpy()


@pytest.mark.parametrize("variant", VARIANTS)
def test_logits_of_every_family(tmp_path, variant):
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(**VARIANTS[variant])
    made = transformers.AutoModelForCausalLM.from_config(config)
    for parameter in made.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    made.save_pretrained(tmp_path)
    model, tokens = float_transformer(open_checkpoint(tmp_path)), random_tokens(2, 150)
    assert np.abs(model.head(model.body(tokens)) - oracle_logits(tmp_path, tokens)).max() < 2e-4


@pytest.mark.parametrize(
    ("name", "perplexity"),
    [("openai-community/gpt2", 30.01), ("HuggingFaceTB/SmolLM2-135M", 20.09)],
)
def test_real_models(name, perplexity):
    import transformers

    checkpoint, path = open_checkpoint(name), public_data("wikitext2-test.txt")
    chunks = read_chunks(path, TextCodec(checkpoint.tokenizer()))
    text = path.read_text(encoding="utf-8")
    assert (
        chunks.ravel().tolist()
        == (transformers.AutoTokenizer.from_pretrained(name)(text).input_ids[:8192])
    )
    baseline = Baseline(float_transformer(checkpoint), chunks)
    assert np.abs(baseline.logits(0) - oracle_logits(name, chunks[:1])[0, 256:511]).max() < 2e-3

    class Uniform:
        def feed(self, tokens, outputs):
            return np.zeros((outputs, checkpoint.architecture.vocabulary), np.float32)

        def reset(self):
            pass

    assert round(score(Uniform(), baseline).float_perplexity, 2) == perplexity
