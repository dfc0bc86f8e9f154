"""What the C runtime does for one token, in the units that `instructions.json` prices."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from piq_hw.families.architecture import Architecture
from piq_hw.families.registry import EMBEDDING, FAMILIES
from piq_hw.formats.caches import get_cache_format
from piq_hw.formats.catalogue import BLOCK, Format
from piq_hw.hardware.design import ceil_div, round_up
from piq_hw.piqfile.layout import StoredTensor
from piq_hw.reference.constants import HADAMARD_POINTS
from piq_hw.runtime.arena import QUERIES, TILE, padded_cache_bytes
from piq_hw.runtime.image import matrix_bytes, stored_bits
from piq_hw.runtime.layout import CHUNK_COLUMNS, GROUP_ROWS

PRICES = Path(__file__).with_name("instructions.json")
Units = Mapping[str, float]

_WIDEST_VECTOR = 8
_TASK_WEIGHTS = 1 << 16
"""The runtime wakes one more thread for each this many weights."""
_INPUTS, _REST = "rounding inputs", "norms and the rest"


@dataclass(frozen=True)
class Work:
    """Something that a token does `times` times, each after the last has ended."""

    kind: str
    units: Units
    times: int = 1
    read_bytes: int = 0
    tasks: int = 1
    """The equal pieces that threads share."""
    most_threads: int = 1
    handovers: float = 1
    """Matrices that multiply one input share one."""
    macs: int = 0
    weight_bytes: int = 0
    """Without the padding that `read_bytes` has."""


@cache
def _prices() -> dict[str, dict[str, float]]:
    prices: dict[str, dict[str, float]] = json.loads(PRICES.read_bytes())
    return prices


def instructions(units: Units, kernels: str) -> float:
    prices = _prices()[kernels]
    return sum(prices[unit] * count for unit, count in units.items())


def all_units(works: Sequence[Work]) -> Units:
    return summed({unit: n * work.times for unit, n in work.units.items()} for work in works)


def summed(parts: Iterable[Units]) -> Units:
    total: dict[str, float] = defaultdict(float)
    for units in parts:
        for unit, count in units.items():
            total[unit] += count
    return total


def kernel_of(format: Format) -> str:
    """Formats with the same name here run the same code."""
    return f"{stored_bits(format)}-bit{' table' if format.codebook else ''}"


def token_work(
    tensors: Sequence[StoredTensor],
    model: Architecture | None = None,
    context: int | None = None,
    cache: str = "float32",
) -> list[Work]:
    """For the last token of a full context; without a model, for one product of each matrix."""
    floats = float_work(tensors, model, context, cache) if model and context else []
    return products_work(tensors) + floats


def products_work(tensors: Sequence[StoredTensor]) -> list[Work]:
    by_input: dict[str, list[StoredTensor]] = {}
    for tensor in tensors:
        if tensor.format and tensor.spec.role != "embedding":
            by_input.setdefault(tensor.spec.input, []).append(tensor)
    names = {tensor.spec.name for tensor in tensors}
    alike = Counter(
        tuple(_Matrix.of(tensor, f"{tensor.spec.name}.bias" in names) for tensor in group)
        for group in by_input.values()
    )
    return [replace(work, times=n) for group, n in alike.items() for work in _products(group)]


def float_work(
    tensors: Sequence[StoredTensor], model: Architecture, context: int, cache: str
) -> list[Work]:
    """Attention, and then all else that is no product and no input's rounding."""
    return [*_attention(model, context, cache), Work(_REST, _pointwise(model, tensors))]


def input_work(columns: int, gain: bool, hadamard: bool) -> Work:
    rounding = {"input": 1, "rounded value": round_up(columns, CHUNK_COLUMNS)}
    return Work(_INPUTS, rounding | _transform(columns, gain, hadamard))


@dataclass(frozen=True)
class _Matrix:
    kind: str
    rows: int
    columns: int
    format: Format
    gain: bool
    hadamard: bool
    bias: bool

    @staticmethod
    def of(tensor: StoredTensor, bias: bool) -> "_Matrix":
        assert tensor.format
        spec = tensor.spec
        rows, columns = spec.shape
        return _Matrix(spec.kind, rows, columns, tensor.format, tensor.gain, tensor.hadamard, bias)


def _products(matrices: tuple[_Matrix, ...]) -> Iterator[Work]:
    """The matrices of one input, which is transformed and rounded once, on one thread."""
    first, columns = matrices[0], matrices[0].columns
    yield input_work(columns, first.gain, first.hadamard)

    all_groups = sum(ceil_div(matrix.rows, GROUP_ROWS) for matrix in matrices)
    blocks, rest = divmod(ceil_div(columns, CHUNK_COLUMNS), BLOCK // CHUNK_COLUMNS)
    for matrix in matrices:
        groups, kernel = ceil_div(matrix.rows, GROUP_ROWS), kernel_of(matrix.format)
        units = {
            "matrix": 1,
            f"{kernel} group": groups,
            f"{kernel} block": groups * blocks,
            f"{kernel} short block": groups * bool(rest),
            f"{kernel} short block's chunk": groups * rest,
            "group with a bias": groups * matrix.bias,
        }
        yield Work(
            matrix.kind,
            units,
            read_bytes=matrix_bytes(matrix.format, matrix.rows, columns),
            tasks=all_groups,
            most_threads=1 + all_groups * GROUP_ROWS * columns // _TASK_WEIGHTS,
            handovers=1 / len(matrices),
            macs=matrix.rows * columns,
            weight_bytes=matrix.format.matrix_bytes(matrix.rows, columns),
        )


def _transform(width: int, gain: bool, hadamard: bool) -> dict[str, int]:
    rest = width % HADAMARD_POINTS
    return {
        "scaled value": width * gain,
        "Hadamard value": (width - rest) * hadamard,
        "leftover Hadamard value": rest * hadamard,
    }


def _attention(model: Architecture, context: int, cache: str) -> Iterator[Work]:
    width, kv_heads, heads = model.head_width, model.kv_heads, model.heads + model.kv_heads
    whole, rest = divmod(model.heads // kv_heads, QUERIES)
    tasks = kv_heads * (whole + bool(rest))
    format = get_cache_format(cache)
    kind = format.kernel
    tiles = ceil_div(context, TILE) + ceil_div(width, TILE)
    units = {
        f"{kind} stored head": kv_heads,
        f"{kind} stored value": kv_heads * width,
        "head": heads,
        "turned value" if model.rope_theta else "unturned value": heads * width,
        "head that ends within a vector": heads * bool(width // 2 % _WIDEST_VECTOR),
        "attention task": tasks,
        "tile": tasks * tiles,
        "query": model.heads,
        "query's tile": model.heads * tiles,
        "score": model.heads * context,
    }
    for queries, each_head in ((QUERIES, whole), (rest, 1)):
        if passes := kv_heads * each_head * bool(queries):
            units[f"{kind} key row for {queries}"] = passes * ceil_div(context, TILE) * width
            units[f"{kind} value row for {queries}"] = passes * ceil_div(width, TILE) * context
    if format.levels:
        units |= {unit: 2 * heads * n for unit, n in _transform(width, False, True).items()}
        units |= {"coded query": model.heads, "coded score": model.heads * context}
    read = padded_cache_bytes(model, context, cache) // model.layers
    handovers = 1 if tasks == kv_heads else 2
    yield Work("attention", units, model.layers, read, tasks, tasks, handovers)


def _pointwise(model: Architecture, tensors: Sequence[StoredTensor]) -> Counter[str]:
    """The embedding, norms, the feed-forward activation, and taking the likeliest token."""
    family = FAMILIES[model.family]
    units = Counter({"token": 1, "embedded value": model.width, "logit": model.vocabulary})
    units[f"{family.activation} value"] = model.layers * model.hidden
    units["turn"] = model.head_width // 2 * bool(model.rope_theta)
    repeats = {"query_norm": model.heads, "key_norm": model.kv_heads}
    normed = "centred value" if family.centred_norms else "normed value"
    for tensor in tensors:
        name = tensor.spec.name
        if name == EMBEDDING:
            units.update(_transform(model.width, tensor.gain, tensor.hadamard))
        elif name.endswith("norm"):
            times = repeats.get(name.rpartition(".")[2], 1)
            units["norm"] += times
            units[normed] += times * tensor.spec.shape[0]
    return units
