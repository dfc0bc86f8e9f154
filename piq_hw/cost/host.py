"""The work of one token that is left to the host, in float32 operations and bytes."""

from dataclasses import dataclass

from piq_hw.families.architecture import Architecture
from piq_hw.formats.caches import get_cache_format
from piq_hw.targets.schema import Host

# Operations for each value, counted from the arithmetic's specification and rounded.
_PREPARE_INPUT = 12  # gain, six Hadamard stages, absolute maximum, scaling and rounding
_FINISH_OUTPUT = 4  # to float32, two scales, and a bias or residual
_NORM = 5
_ROTATE = 3
_EXPONENTIAL = 16  # with what surrounds it in softmax, SiLU or GELU
_ROUND = 5  # absolute maximum, scaling and rounding
_WIDEN = 2  # from int8 to float32, and its step
_HADAMARD = 7
_CODE = _HADAMARD + 14  # the centre, two sums of products, and seven comparisons
_LOOK_UP = 2  # from packed bits to a code, and to its level
_RESTORE = 4  # a score's step, its offset and its part in the next, and a share's step


@dataclass(frozen=True)
class HostWork:
    operations: int
    bytes: int = 0
    """Read from the host's memory."""

    def seconds(self, host: Host) -> float:
        computing = self.operations / (host.operations_per_cycle * host.clock_mhz)
        return max(computing, self.bytes / host.memory_megabytes_per_second) / 1e6


def product_work(rows: int, columns: int) -> HostWork:
    return HostWork(columns * _PREPARE_INPUT + rows * _FINISH_OUTPUT)


def cache_bytes(model: Architecture, context: int, cache: str) -> int:
    head = get_cache_format(cache).head_bytes(model.head_width, context)
    return model.layers * model.kv_heads * head


def attention_work(model: Architecture, context: int, cache: str) -> HostWork:
    """For the last token of a full context."""
    layer = model.heads * context * (4 * model.head_width + _EXPONENTIAL)
    if cache == "int8":
        layer += 2 * model.kv_heads * model.head_width * (_ROUND + context * _WIDEN)
    elif get_cache_format(cache).levels:
        layer += 2 * model.kv_heads * model.head_width * (_CODE + context * _LOOK_UP)
        layer += model.heads * (2 * model.head_width * _HADAMARD + context * _RESTORE)
    return HostWork(model.layers * layer, cache_bytes(model, context, cache))


def pointwise_work(model: Architecture) -> HostWork:
    """Norms, rotary embedding, the feed-forward activation, and picking the token."""
    turned = (model.heads + model.kv_heads) * model.head_width if model.rope_theta else 0
    layer = 2 * model.width * _NORM + turned * _ROTATE + model.hidden * _EXPONENTIAL
    return HostWork(model.layers * layer + model.width * _NORM + model.vocabulary)
