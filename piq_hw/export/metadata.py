"""A model's architecture as GGUF metadata."""

from gguf import GGUFWriter, RopeScalingType

from piq_hw.checkpoints.gguf.dialects import DIALECTS, ROPE_FACTORS, Dialect
from piq_hw.checkpoints.gguf.rope_factors import rope_factors
from piq_hw.errors import InputError
from piq_hw.families.architecture import Architecture
from piq_hw.families.registry import FAMILIES

SQUARED_RELU_WARNING = (
    "stock llama.cpp will not load this file: its BitNet has SiLU where this model has a squared "
    "ReLU. The file is marked bitnet-b1.58, as bitnet.cpp marks such models."
)


def choose_dialect(model: Architecture) -> Dialect:
    """Refuse an option that llama.cpp's version of the family lacks."""
    dialect = next((dialect for dialect in DIALECTS if dialect.family == model.family), None)
    if dialect is None:
        raise InputError(f"{model.family} models cannot be written as GGUF. Use `piq-hw run`.")
    name, scaling = dialect.name, model.rope_scaling
    lacks = {
        "llama3 rope scaling": name != "llama" and scaling and scaling.rope_type == "llama3",
        "biases in attention": name in ("qwen3", "bitnet") and model.attention_bias,
        "a head apart from the embedding": name == "bitnet" and not model.tied,
        "heads of another width": name in ("qwen2", "bitnet")
        and model.heads * model.head_width != model.width,
    }
    for option, lacking in lacks.items():
        if lacking:
            raise InputError(
                f"llama.cpp cannot run a {name} model with {option}. Use `piq-hw run` instead."
            )
    return dialect


def add_architecture(writer: GGUFWriter, model: Architecture) -> None:
    writer.add_block_count(model.layers)
    writer.add_context_length(model.max_context)
    writer.add_embedding_length(model.width)
    writer.add_feed_forward_length(model.hidden)
    writer.add_head_count(model.heads)
    writer.add_head_count_kv(model.kv_heads)
    writer.add_key_length(model.head_width)
    writer.add_value_length(model.head_width)
    writer.add_vocab_size(model.vocabulary)
    if FAMILIES[model.family].centred_norms:
        writer.add_layer_norm_eps(model.norm_epsilon)
    else:
        writer.add_layer_norm_rms_eps(model.norm_epsilon)
    if model.rope_theta is None:
        return
    writer.add_rope_dimension_count(model.head_width)
    writer.add_rope_freq_base(model.rope_theta)
    if model.rope_scaling and model.rope_scaling.rope_type == "linear":
        writer.add_rope_scaling_type(RopeScalingType.LINEAR)
        writer.add_rope_scaling_factor(model.rope_scaling.factor)
    elif model.rope_scaling:
        writer.add_tensor(ROPE_FACTORS, rope_factors(model))
