"""The engine's outside: its name and the width of each stream."""

from piq_hw.hardware.design import SUM_BITS, Design
from piq_hw.hardware.job import JOB_BITS

TOP = "piq_engine"


def stream_bits(design: Design) -> dict[str, int]:
    """The width of TDATA, by the prefix of each AXI4-Stream's ports."""
    return {
        "s_axis_job": JOB_BITS,
        "s_axis_activations": 8 * design.tables,
        "s_axis_weights": 8 * design.word_bytes,
        "m_axis_sums": SUM_BITS * design.scalers,
    }
