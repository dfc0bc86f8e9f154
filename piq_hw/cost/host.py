"""The work of one token that is left to the host, in float32 operations and bytes."""

from dataclasses import dataclass

from piq_hw.families.architecture import Architecture
from piq_hw.targets.schema import Host

# Operations for each value, counted from the arithmetic's specification and rounded.
_PREPARE_INPUT = 12  # gain, six Hadamard stages, absolute maximum, scaling and rounding
_FINISH_OUTPUT = 4  # to float32, two scales, and a bias or residual
_NORM = 5
_ROTATE = 3
_EXPONENTIAL = 16  # with what surrounds it in softmax, SiLU or GELU

_CACHE_VALUE_BYTES = 4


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


def cache_bytes(model: Architecture, context: int) -> int:
    return 2 * model.layers * model.kv_heads * model.head_width * context * _CACHE_VALUE_BYTES


def attention_work(model: Architecture, context: int) -> HostWork:
    """For the last token of a full context."""
    each_position = 4 * model.head_width + _EXPONENTIAL
    return HostWork(
        model.layers * model.heads * context * each_position, cache_bytes(model, context)
    )


def pointwise_work(model: Architecture) -> HostWork:
    """Norms, rotary embedding, the feed-forward activation, and picking the token."""
    turned = (model.heads + model.kv_heads) * model.head_width if model.rope_theta else 0
    layer = 2 * model.width * _NORM + turned * _ROTATE + model.hidden * _EXPONENTIAL
    return HostWork(model.layers * layer + model.width * _NORM + model.vocabulary)
