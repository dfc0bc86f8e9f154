import pytest

from piq_hw import InputError
from piq_hw.families.registry import read_config, tensor_specs
from tests.samples import GPT2, LLAMA

UNNAMED = LLAMA | {"architectures": None}
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "factor": 32.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 8192,
}


def matrices(config):
    specs = tensor_specs(read_config(config))
    return [(spec.kind, *spec.shape) for spec in specs if spec.role in ("block", "head")]


def test_llama_with_grouped_queries_and_its_own_head_width():
    assert matrices(LLAMA | {"head_dim": 6, "num_hidden_layers": 1}) == [
        ("query", 24, 16),
        ("key", 12, 16),
        ("value", 12, 16),
        ("attention output", 16, 24),
        ("gate", 43, 16),
        ("up", 43, 16),
        ("down", 16, 43),
        ("head", 50, 16),
    ]


def test_gpt2():
    assert matrices(GPT2 | {"n_layer": 1}) == [
        ("qkv", 48, 16),
        ("attention output", 16, 16),
        ("up", 64, 16),
        ("down", 16, 64),
        ("head", 50, 16),
    ]


def test_both_spellings_of_rope_agree():
    old = read_config(LLAMA | {"rope_theta": 500000, "rope_scaling": LLAMA3_ROPE})
    assert old == read_config(LLAMA | {"rope_parameters": LLAMA3_ROPE | {"rope_theta": 5e5}})
    assert (old.rope_theta, old.rope_scaling.factor) == (5e5, 32)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({}, "no model_type"),
        (LLAMA | {"model_type": "gemma"}, "unknown architecture 'gemma'"),
        (LLAMA | {"architectures": ["LlamaForSequenceClassification"]}, "SequenceClassification"),
        (LLAMA | {"architectures": ["BitnetForCausalLM"]}, "BitnetForCausalLM"),
        (LLAMA | {"quantization_config": {"quant_method": "gptq"}}, "already quantized.*GPTQ"),
        (LLAMA | {"quantization_config": {"quant_method": "awq"}}, "already quantized.*AWQ"),
        (LLAMA | {"auto_map": {"AutoModel": "own.Model"}}, "its own code"),
        (LLAMA | {"rope_scaling": {"type": "yarn", "factor": 2}}, "rope scaling 'yarn'"),
        (LLAMA | {"rope_parameters": {"rope_type": "dynamic"}}, "rope scaling 'dynamic'"),
        (LLAMA | {"rope_scaling": {"rope_type": "llama3", "factor": 8}}, "lacks a parameter"),
        (LLAMA | {"rope_parameters": {"partial_rotary_factor": 0.5}}, "partial_rotary_factor"),
        (LLAMA | {"rope_interleaved": True}, "rope_interleaved"),
        (LLAMA | {"hidden_act": "gelu"}, "hidden_act"),
        (LLAMA | {"hidden_size": "wide"}, "hidden_size"),
        (LLAMA | {"hidden_size": 18}, "do not divide"),
        (LLAMA | {"num_attention_heads": 0}, "num_attention_heads"),
        (LLAMA | {"num_key_value_heads": 3}, "evenly"),
        (LLAMA | {"head_dim": 3}, "even width"),
        (LLAMA | {"num_hidden_layers": 10**9}, "limit is 1,024"),
        (LLAMA | {"intermediate_size": 40000}, "layers.0.down is 16x40000"),
        (LLAMA | {"rope_scaling": LLAMA3_ROPE | {"low_freq_factor": 9}}, "low_freq_factor"),
        (UNNAMED | {"model_type": "qwen2", "use_sliding_window": True}, "use_sliding_window"),
        (UNNAMED | {"model_type": "qwen3", "layer_types": ["sliding_attention"]}, "layer_types"),
        (UNNAMED | {"model_type": "bitnet", "hidden_act": "silu"}, "hidden_act"),
        (GPT2 | {"activation_function": "gelu"}, "activation_function"),
        (GPT2 | {"scale_attn_weights": False}, "scale_attn_weights"),
        (GPT2 | {"scale_attn_by_inverse_layer_idx": True}, "inverse_layer"),
        (GPT2 | {"add_cross_attention": True}, "cross_attention"),
    ],
)
def test_what_we_cannot_run_is_refused(config, message):
    with pytest.raises(InputError, match=message):
        matrices(config)
