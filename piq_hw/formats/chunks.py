"""Work on a matrix a few rows at a time, so that temporaries stay in the cache."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from piq_hw.errors import InputError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

CHUNK_WEIGHTS = 1 << 18
_MOST_THREADS = 8  # Beyond a few, threads only queue for the interpreter's lock.


def core_count() -> int:
    """Those that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def row_chunks(rows: int, columns: int) -> list[slice]:
    step = max(1, CHUNK_WEIGHTS // columns)
    return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]


def for_each_chunk(
    work: Callable[[slice], None], rows: int, columns: int, threads: int | None = 1
) -> None:
    list(in_threads(work, row_chunks(rows, columns), threads))


def in_threads(
    work: Callable[[_Item], _Result], items: Sequence[_Item], threads: int | None
) -> Iterator[_Result]:
    """The results in order. With `threads` None, use the cores we may run on."""
    if threads is None:
        threads = min(core_count(), _MOST_THREADS)
    if threads < 1:
        raise InputError(f"threads is {threads}. Give 1 or more.")
    if min(threads, len(items)) <= 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(work, items)


def row_range(name: str, rows: int, start: int, stop: int | None) -> range:
    """Rows `start` to `stop`, which ends at the last row if it is None or beyond it."""
    chosen = range(start, rows if stop is None else min(stop, rows))
    if start < 0 or not chosen:
        raise InputError(f"{name} has {rows} rows, so rows {start} to {stop} select none of it.")
    return chosen
