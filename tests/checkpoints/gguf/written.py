"""GGUF files as llama.cpp's converter writes them: with the `gguf` package's names and packing."""

import gguf
from gguf import GGMLQuantizationType as Type

from piq_hw.families.registry import FAMILIES, HUB_HEAD, read_config, tensor_specs
from tests.export.made import LLAMA, random_floats


def float_tensors(config):
    specs = tensor_specs(read_config(config))
    return {spec.name: random_floats(spec, seed) for seed, spec in enumerate(specs)}


def write_gguf(path, config=LLAMA, tensors=None, kind=Type.F32, keys=None, extra=None):
    """`keys` and `extra` add metadata and tensors, or with None remove them."""
    model = read_config(config)
    name = model.family.removesuffix("-silu")
    tensors = tensors or float_tensors(config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[name.upper()], model.layers)
    stored = {}
    for spec in tensor_specs(model):
        prefix = "" if spec.hub_name == HUB_HEAD else FAMILIES[model.family].hub_prefix
        values = tensors[spec.name]
        if name == "llama" and ("q_proj" in spec.hub_name or "k_proj" in spec.hub_name):
            halves = values.reshape(-1, 2, model.head_width // 2, *values.shape[1:])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        own = kind if spec.role == "block" else Type.F32
        key = names.get_name(prefix + spec.hub_name, (".weight", ".bias"))
        stored[key] = gguf.quantize(values, own), own
    stored |= {key: (values, None) for key, values in (extra or {}).items()}
    epsilon = "layer_norm_epsilon" if name == "gpt2" else "layer_norm_rms_epsilon"
    metadata = {
        "general.architecture": name,
        f"{name}.block_count": model.layers,
        f"{name}.context_length": model.max_context,
        f"{name}.embedding_length": model.width,
        f"{name}.feed_forward_length": model.hidden,
        f"{name}.attention.head_count": model.heads,
        f"{name}.attention.head_count_kv": model.kv_heads,
        f"{name}.attention.key_length": model.head_width,
        f"{name}.attention.{epsilon}": model.norm_epsilon,
        f"{name}.rope.freq_base": model.rope_theta,
        "tokenizer.ggml.bos_token_id": model.start_token,
        "tokenizer.ggml.eos_token_id": model.stop_tokens[0],
    } | (keys or {})
    writer = gguf.GGUFWriter(path, metadata.pop("general.architecture"))
    for key, value in metadata.items():
        if value is not None:
            writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    for key, (values, own) in stored.items():
        if values is not None:
            writer.add_tensor(key, values, raw_dtype=own)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
