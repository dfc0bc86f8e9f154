"""What `firmware/src/kernels/rv32.c` decides from shapes."""

from collections.abc import Sequence

from piq_hw.formats.catalogue import BLOCK, Format
from piq_hw.hardware.design import round_up
from piq_hw.runtime.image import Entry, stored_bits
from piq_hw.runtime.layout import CHUNK_COLUMNS, LINE_BYTES

DEFAULT_TABLE_BYTES = 192 << 10
NO_TABLES = 1
"""As `table_bytes`, since 0 asks for the default."""
STRIP_ROWS = 8
PANEL_STRIPS = 16
LEAST_TABLE_ROWS = 112
BLOCK_CHUNKS = BLOCK // CHUNK_COLUMNS

_CHUNK_PAIRS_BYTES = 80
_CHUNK_TABLES_BYTES = 4096


def takes_pairs(format: Format) -> bool:
    return not format.codebook and stored_bits(format) < 8


def chunks_that_fit(format: Format, columns: int, table_bytes: int) -> int:
    """Those that can have tables: all of a row, or else whole blocks."""
    chunks = -(-columns // CHUNK_COLUMNS)
    fit = table_bytes // _CHUNK_TABLES_BYTES if stored_bits(format) == 2 else 0
    return chunks if fit >= chunks else fit - fit % BLOCK_CHUNKS


def prepared_bytes(entries: Sequence[Entry | None], batch: int, table_bytes: int) -> int:
    """What the kernels add to the arena."""

    def of(format: Format, columns: int) -> int:
        each = -(-columns // CHUNK_COLUMNS) * _CHUNK_PAIRS_BYTES * takes_pairs(format)
        tables = chunks_that_fit(format, columns, table_bytes) * _CHUNK_TABLES_BYTES
        return max(batch * each, each + tables)

    shapes = {(entry.format, entry.shape[1]) for entry in entries if entry and entry.format}
    return round_up(max(of(*shape) for shape in shapes), LINE_BYTES)


def useful_table_sizes(entries: Sequence[Entry | None]) -> list[int]:
    """Values of `table_bytes` for a planner to try, the fastest first."""
    sizes = (NO_TABLES, DEFAULT_TABLE_BYTES // 2, DEFAULT_TABLE_BYTES)
    least = {prepared_bytes(entries, 1, size): size for size in reversed(sizes)}
    return list(least.values())
