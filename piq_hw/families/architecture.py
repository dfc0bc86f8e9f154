"""A model's shape, and its tensors under the names that they have whatever their source."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from piq_hw.errors import InputError

MAX_LAYERS = 1024
MAX_CONTEXT = 1 << 24
"""Of a run, whatever the model was made for."""

Count = Annotated[int, msgspec.Meta(ge=1, lt=1 << 31)]
Positive = Annotated[float, msgspec.Meta(gt=1e-30, lt=1e30)]
Role = Literal["block", "head", "embedding", "array"]
"""A block's matrix, the output head, a matrix that is only looked up, or floats kept as such."""

Activation = Literal["silu", "gelu", "relu2"]

_Config = TypeVar("_Config")


class RopeScaling(msgspec.Struct, frozen=True, omit_defaults=True):
    """As in `transformers`. The last three fields belong to `llama3`."""

    rope_type: Literal["linear", "llama3"]
    factor: Positive
    low_freq_factor: Positive | None = None
    high_freq_factor: Positive | None = None
    original_max_position_embeddings: Count | None = None

    def __post_init__(self) -> None:
        if self.rope_type != "llama3":
            return
        if None in msgspec.structs.astuple(self):
            raise InputError("its llama3 rope scaling lacks a parameter")
        if (self.low_freq_factor or 0) > (self.high_freq_factor or 0):
            raise InputError("its low_freq_factor is above its high_freq_factor")


class Architecture(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    family: str
    layers: Count
    width: Count
    heads: Count
    kv_heads: Count
    head_width: Count
    hidden: Count
    vocabulary: Count
    max_context: Count
    tied: bool
    """The embedding is also the output head."""
    norm_epsilon: Positive
    attention_bias: bool = False
    feed_forward_bias: bool = False
    rope_theta: Positive | None = None
    """Rotary embedding turns channel i of a head with channel i + head_width / 2."""
    rope_scaling: RopeScaling | None = None
    start_token: int | None = None
    stop_tokens: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        if self.layers > MAX_LAYERS:
            raise InputError(f"the model has {self.layers:,} layers. The limit is {MAX_LAYERS:,}.")
        if self.heads % self.kv_heads:
            raise InputError(
                f"{self.heads} heads cannot share {self.kv_heads} key heads evenly. "
                "Check the model's configuration."
            )
        if self.rope_theta is not None and self.head_width % 2:
            raise InputError(
                f"rotary embedding needs heads of even width, not {self.head_width}. "
                "Check the model's configuration."
            )

    @property
    def longest_context(self) -> int:
        return min(self.max_context, MAX_CONTEXT)


@dataclass(frozen=True)
class TensorSpec:
    name: str
    shape: tuple[int, ...]
    """A matrix's rows are its outputs."""
    role: Role = "array"
    kind: str = ""
    """A matrix's label for people."""
    hub_name: str = ""
    """Its name in a Hugging Face checkpoint, after the family's prefix."""
    hub_transposed: bool = False
    reads_like: str = ""
    """The earlier matrix that multiplies the same vector, if there is one."""

    @property
    def input(self) -> str:
        """Names a matrix's input, after the first matrix to multiply it."""
        return self.reads_like or self.name


@dataclass(frozen=True)
class Family:
    name: str
    """The `model_type` of its configurations."""
    classes: tuple[str, ...]
    """The `architectures` that are language models."""
    hub_prefix: str
    """What checkpoints may put before a tensor's name."""
    hub_embedding: str
    read_config: Callable[[Mapping[str, Any]], Architecture]
    body: Callable[[Architecture], Iterator[TensorSpec]]
    """All tensors between the embedding and the head, in the order of use."""
    activation: Activation = "silu"
    centred_norms: bool = False
    """Layer norms, which subtract the mean, in place of RMS norms."""


def linear(
    name: str,
    shape: tuple[int, int],
    hub_module: str,
    *,
    bias: bool,
    transposed: bool = False,
    reads_like: str = "",
) -> Iterator[TensorSpec]:
    """A block's matrix, and its bias if it has one."""
    kind = name.rpartition(".")[2].replace("_", " ")
    yield TensorSpec(name, shape, "block", kind, f"{hub_module}.weight", transposed, reads_like)
    if bias:
        yield TensorSpec(f"{name}.bias", shape[:1], hub_name=f"{hub_module}.bias")


def norm(name: str, width: int, hub_module: str, *, bias: bool) -> Iterator[TensorSpec]:
    yield TensorSpec(name, (width,), hub_name=f"{hub_module}.weight")
    if bias:
        yield TensorSpec(f"{name}.bias", (width,), hub_name=f"{hub_module}.bias")


def parse_config(config: Mapping[str, Any], shape: type[_Config]) -> _Config:
    try:
        return msgspec.convert(config, shape, strict=False)
    except msgspec.ValidationError as error:
        remedy = "Repair it, or get a sound copy."
        if absent := re.search(r"missing required field `(\w+)`", str(error)):
            for key in get_close_matches(absent[1], config, 1, 0.85):
                remedy = f"Is {key!r} meant to be that?"
        raise InputError(f"config.json is not valid: {error}. {remedy}") from error


def require(config: Mapping[str, Any], option: str, *supported: object) -> None:
    """Refuse an option that is set to something we do not implement."""
    if option in config and config[option] not in supported:
        raise InputError(
            f"config.json sets {option} to {config[option]!r}, which is not supported and would "
            f"change the logits. Use a model with {option} {supported[0]!r}."
        )


def token_list(tokens: int | list[int] | None) -> tuple[int, ...]:
    return (tokens,) if isinstance(tokens, int) else tuple(tokens or ())
