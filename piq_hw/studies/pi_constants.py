"""Pi, e, phi, sqrt(2) and ln(2) as the unit of a step, on a real model."""

import time
from dataclasses import replace

from piq_hw.families.architecture import TensorSpec
from piq_hw.formats.catalogue import CONSTANTS
from piq_hw.reference.functions import Floats
from piq_hw.studies._comparison import Comparison
from piq_hw.studies._methods import Rounded, piq
from piq_hw.studies._study import Result, Settings

_K = 4
_FRACTION = 22 / 7


def run(settings: Settings) -> Result:
    comparison = Comparison(settings)
    comparison.quantize("22/7", f"step {_FRACTION / _K:.4f}", _by_the_fraction)
    for name, value in sorted(CONSTANTS.items(), key=lambda item: -item[1]):
        comparison.quantize(name, f"step {value / _K:.4f}", piq("piq3", constant=name, k=_K))
    comparison.quantize("no constant", "searched scale per 256", piq("piq3"))
    return comparison.result(
        f"The blocks are in piq3, with steps of the constant / {_K}, in each row's deviations, and "
        "without calibration. 22/7 is rational, and has nearly pi's step."
    )


def _by_the_fraction(spec: TensorSpec, weights: Floats) -> Rounded:
    began = time.process_time()
    alpha = weights.std(axis=1, dtype=float).clip(1e-20) * _FRACTION / CONSTANTS["pi"]
    seconds = time.process_time() - began
    rounded = piq("piq3", alpha=alpha, k=_K)(spec, weights)
    return replace(rounded, seconds=seconds + rounded.seconds)
