"""What every reader of checkpoints gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from piq_hw.families.architecture import Architecture, TensorSpec
from piq_hw.formats.weights import Weights

TOKENIZER = "tokenizer.json"
TOKENIZER_CONFIG = "tokenizer_config.json"
CHAT_TEMPLATE = "chat_template.jinja"


@dataclass(frozen=True)
class Checkpoint:
    architecture: Architecture | None
    """None for bare matrices."""
    specs: list[TensorSpec]
    weights: Callable[[], Mapping[str, Weights]]
    """The tensors by their names in `specs`. This may download them."""
    files: Callable[[], dict[str, bytes]] = dict
    """The files of settings that travel with the model, under their Hugging Face names."""
    tokenizer: Callable[[], bytes | None] = lambda: None
    """Its `tokenizer.json`, if it has one."""
    ternary: bool = False
    """The blocks' matrices are `Weights.ternary`, which is known here without a download."""
