"""The exact cycles of one job in the accelerator, from the queue to its last write."""

from fractions import Fraction
from functools import lru_cache

from piq_hw.cost.cycles import WordSupply, job_cycles
from piq_hw.formats.catalogue import Format
from piq_hw.hardware.accelerator import (
    NORMALIZING_SHIFTS,
    VECTOR_BURST_BEATS,
    Accelerator,
    Transfer,
)
from piq_hw.hardware.registers import DESCRIPTOR

_LOADING = len(DESCRIPTOR) + 2
_ASKING = 2
"""From a job's start to its first addresses."""
_QUEUE = 2
"""From an entry into a queue to its leaving."""
_ROUNDING = len(NORMALIZING_SHIFTS) + 1


def transfer_cycles(transfer: Transfer) -> int:
    return _cycles(transfer.accelerator, transfer.format, transfer.rows, transfer.columns)


@lru_cache(maxsize=4096)
def _cycles(own: Accelerator, format: Format, rows: int, columns: int) -> int:
    """The engine runs as if it had started just before its first tile of activations came."""
    job = own.job(format, rows, columns).padded
    late_start = _ASKING + own.vector_latency + own.tile_transfers - own.engine.group
    queues = _QUEUE * (1 + bool(own.word_queue_depth))
    beats_per_word = Fraction(own.engine.word_bytes, own.beat_bytes)
    supply = WordSupply(
        own.cycles_per_beat * beats_per_word,
        _ASKING + own.latency - 1 + queues - late_start,
        beats_per_word,
    )
    last_burst = -job.sum_beats % VECTOR_BURST_BEATS + _QUEUE + VECTOR_BURST_BEATS
    writing = _ROUNDING + last_burst + own.vector_latency
    return _LOADING + late_start + job_cycles(job, supply) + writing
