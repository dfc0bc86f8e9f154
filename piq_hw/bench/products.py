"""Matrix-vector products beside ggml's, in the cache on one thread, and out of it on all."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial

import numpy as np

from piq_hw.bench._bandwidth import READ_BYTES, Reader
from piq_hw.bench._measure import Figure, Settings, best_times
from piq_hw.errors import ToolError
from piq_hw.formats.chunks import core_count
from piq_hw.quantizers.nearest import quantize
from piq_hw.runtime.names import DEFAULT_BACKEND
from piq_hw.runtime.session import Product
from piq_hw.tensor import QuantizedTensor
from piq_hw.toolchain.ggml import GgmlProduct

_PEERS = {
    "piq3": ("Q3_K", "2 or more"),
    "piq2": ("Q2_K", "2 or more"),
    "ternary": ("TQ2_0", "over 1; aim 1.5"),
}
# ggml's types need rows that are multiples of 256.
_IN_CACHE = ((768, 768), (1008, 2816), (4096, 4096))
_OUT_OF_CACHE = (262_144, 4096)
_TRY_WEIGHTS = 1 << 27
_DISTINCT_ROWS = 1024


def run(settings: Settings) -> Iterator[Figure]:
    random = np.random.default_rng(0)
    for format, (kind, goal) in _PEERS.items():
        for rows, columns in _IN_CACHE:
            weights, x = (
                random.standard_normal((rows, columns), np.float32),
                random.standard_normal(columns, np.float32),
            )
            repeats = max(1, _TRY_WEIGHTS // weights.size)
            ours = partial(Product(DEFAULT_BACKEND, quantize(weights, format)), x, 1, repeats)
            with closing(GgmlProduct(kind, weights, x, repeats)) as theirs:
                if min(np.corrcoef(y, weights @ x)[0, 1] for y in (ours(), theirs(1))) < 0.3:
                    raise ToolError(f"{format} or {kind} gave a wrong product.")
                own, peer = (
                    weights.size * repeats / s / 1e9
                    for s in best_times(40, ours, partial(theirs, 1))
                )
            yield Figure(f"{format}, {rows}x{columns}", own, "G MAC/s")
            yield Figure(f"{kind}, {rows}x{columns}", peer, "G MAC/s")
            yield Figure(f"{format} over {kind}, {rows}x{columns}", own / peer, "x", goal=goal)

    rows, columns = _OUT_OF_CACHE
    weights, x = (
        random.standard_normal((_DISTINCT_ROWS, columns), np.float32),
        random.standard_normal(columns, np.float32),
    )
    reader = Reader()
    for format in (*_PEERS, "piq6"):
        part, copies = quantize(weights, format), (rows // _DISTINCT_ROWS, 1)
        tensor = QuantizedTensor.from_packed(
            part.format, np.tile(part.packed, copies), columns, np.tile(part.scales, copies)
        )
        product = Product(DEFAULT_BACKEND, tensor)
        for threads in sorted({1, core_count()}):
            own, *reads = best_times(12, partial(product, x, threads), *reader.ways(threads))
            rate, bandwidth = tensor.nbytes / own / 1e9, READ_BYTES / min(reads) / 1e9
            label = f"{format}, {rows}x{columns}, on {threads}"
            yield Figure(label, rate, "GB/s")
            yield Figure(
                f"{label}, of {bandwidth:.1f} GB/s", 100 * rate / bandwidth, "%", goal="85 or more"
            )
