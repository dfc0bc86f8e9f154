"""LUTs a MAC at 256 lanes on xc7, with no DSP."""

from collections.abc import Iterator

from piq_hw.bench._measure import Figure, Settings
from piq_hw.engines.area import synth
from piq_hw.hardware.design import design_engine

_GOALS = {"piq3": 16, "ternary": 9.3}


def run(settings: Settings) -> Iterator[Figure]:
    for format, goal in _GOALS.items():
        area = synth(design_engine(format, 256), family="xc7", dsp=False)
        yield Figure(
            f"{format} engine", area.luts_per_mac, "LUTs a MAC", area.basis, f"{goal} or less"
        )
        yield Figure(f"{format} engine", area.block_rams, "block RAMs", area.basis, "8 or less")
