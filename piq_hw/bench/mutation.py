"""The share of small faults in the Verilog that the regression catches."""

from collections.abc import Iterator

from piq_hw.bench._measure import Figure, Settings
from piq_hw.engines.mutation import mutation_score
from piq_hw.hardware.accelerator import Accelerator
from piq_hw.hardware.design import Design, design_engine

_ADDERS = design_engine("piq3", 16, datapath="adders", max_columns=512)
CAMPAIGNS: dict[str, tuple[Design | Accelerator, int]] = {
    "tables": (design_engine("piq3", 16, max_columns=1024), 100),
    "adders": (_ADDERS, 50),
    "accelerator": (Accelerator(_ADDERS, 2, 2, latency=4, vector_latency=4, address_bits=40), 100),
}
"""Small designs, and the mutants of each."""


def run(settings: Settings) -> Iterator[Figure]:
    caught = missed = 0
    for name, (module, count) in CAMPAIGNS.items():
        result = mutation_score(module, count)
        for kind in ("caught", "equivalent", "missed"):
            yield Figure(f"{name}: {kind}", len(getattr(result, kind)), "mutants", "simulated")
        caught, missed = caught + len(result.caught), missed + len(result.missed)
    yield Figure("score", 100 * caught / (caught + missed), "%", "simulated", "95 or more")
