"""The families that we know, and what all of them share."""

from collections.abc import Mapping
from typing import Any

from piq_hw.errors import InputError
from piq_hw.families.architecture import Architecture, TensorSpec
from piq_hw.families.bitnet import BITNET, BITNET_SILU
from piq_hw.families.gpt2 import GPT2
from piq_hw.families.llama import LLAMA
from piq_hw.families.qwen2 import QWEN2
from piq_hw.families.qwen3 import QWEN3
from piq_hw.formats.catalogue import check_shape

FAMILIES = {family.name: family for family in (LLAMA, QWEN2, QWEN3, GPT2, BITNET, BITNET_SILU)}
EMBEDDING = "embedding"
HEAD = "head"
HUB_HEAD = "lm_head.weight"

_CHOICES = (
    f"The families are {', '.join(FAMILIES)}; "
    "name a .safetensors file itself to take its matrices alone."
)


def read_config(config: Mapping[str, Any]) -> Architecture:
    """The architecture that a Hugging Face `config.json` describes."""
    model_type = str(config.get("model_type"))
    if quantization := config.get("quantization_config"):
        method = quantization.get("quant_method") if isinstance(quantization, dict) else None
        raise InputError(
            f"the checkpoint is already quantized ({str(method or 'unnamed method').upper()!r}). "
            "Use the float checkpoint that it was made from."
        )
    if "model_type" not in config:
        raise InputError(f"config.json names no model_type. {_CHOICES}")
    if model_type not in FAMILIES:
        raise InputError(f"unknown architecture {model_type!r}. {_CHOICES}")
    family = FAMILIES[model_type]
    classes = config.get("architectures") or []
    for name in classes if isinstance(classes, list) else [classes]:
        if name not in family.classes:
            raise InputError(f"unknown architecture {name!r}. Use a {family.classes[0]} model.")
    # BitNet's first release points to code that has since become part of `transformers`.
    if config.get("auto_map") and family is not BITNET:
        raise InputError(
            "the checkpoint defines its model by its own code (auto_map), which is never run. "
            f"Use a plain {family.classes[0]} model."
        )
    return family.read_config(config)


def tensor_specs(model: Architecture) -> list[TensorSpec]:
    """Every tensor of a model once, with the multiplied matrices in the order of use."""
    if model.family not in FAMILIES:
        raise InputError(f"unknown model family {model.family!r}. Upgrade piq-hw.")
    family = FAMILIES[model.family]
    shape = (model.vocabulary, model.width)
    specs = list(family.body(model))
    if model.tied:
        specs.append(TensorSpec(EMBEDDING, shape, "head", "head", family.hub_embedding))
    else:
        specs.insert(
            0, TensorSpec(EMBEDDING, shape, "embedding", "embedding", family.hub_embedding)
        )
        specs.append(TensorSpec(HEAD, shape, "head", "head", HUB_HEAD))
    for spec in specs:
        if spec.role != "array":
            check_shape(spec.name, *spec.shape)
    return specs


def bare_spec(name: str, shape: tuple[int, ...]) -> TensorSpec:
    """A tensor of no model: a matrix if it has two dimensions."""
    if len(shape) != 2:
        return TensorSpec(name, shape)
    check_shape(name, *shape)
    return TensorSpec(name, shape, "block", "matrix")
