"""What each basis of a figure means, in the words that the report and the terminal use."""

from collections.abc import Iterable

from piq_hw.cost.part import ACCURACY
from piq_hw.cost.quality import OFF_BY, Method
from piq_hw.exploration.results import Point

_QUANTIZED = {"sampled": "its defaults", "calibrated": "--calibrate", "fast": "--fast"}


def explain_bases(
    points: Iterable[Point], method: Method = "sampled", scored_on: str = ""
) -> dict[str, str]:
    meanings = {
        "estimated": "The KL is a guess from each format's error on a Gaussian, for a model "
        f"quantized with {_QUANTIZED[method]}. It is fitted to three models, and was off by up to "
        f"{OFF_BY:g} times on one that was left out of the fit.",
        "rescaled": "The KL is the guess, times the ratio that this model's measured designs show.",
        "measured": f"The KL is measured as `eval` does, on {scored_on}.",
        "cycle-exact": "The accelerator's cycles are exact. The times of its host, its link and a "
        "real memory's losses come from the target's assumed rates.",
        "instruction-count": "Instructions are counted from the compiled kernels. Times come from "
        "the target's rates, and a real machine is likely to be slower.",
        "predicted": f"The area is predicted, to within {ACCURACY:.0%} of what Yosys counts.",
        "synthesized": "The area is counted by Yosys. The design was not routed.",
    }
    used = {basis for p in points for basis in (p.kl_basis, p.basis, p.area_basis)}
    return {basis: meaning for basis, meaning in meanings.items() if basis in used}
