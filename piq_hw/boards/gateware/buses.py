"""The two buses inside a board's shell."""

from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

ACCESS = wiring.Signature(
    {
        "start": Out(1),
        "write": Out(1),
        "address": Out(32),
        "data": Out(8),
        "done": In(1),
        "reply": In(8),
    }
)
"""The loader's, a byte at a time. `start` and a later `done` are pulses; the rest holds between."""

TAG = data.StructLayout({"beat": 1, "last": 1, "for_loader": 1})
"""Goes through a memory beside each read, and says who gets the word."""


def words(word_bytes: int, address_bits: int) -> wiring.Signature:
    """Requests to a memory. Reads are answered in order; a write is of one byte."""
    return wiring.Signature(
        {
            "valid": Out(1),
            "ready": In(1),
            "address": Out(address_bits),
            "tag": Out(TAG),
            "write_lanes": Out(word_bytes),
            "write_byte": Out(8),
            "word": In(8 * word_bytes),
            "word_tag": In(TAG),
        }
    )
