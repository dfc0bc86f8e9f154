"""The hybrid recipe, which gives each kind of layer its own constant, beside three controls."""

from piq_hw.families.architecture import TensorSpec
from piq_hw.formats.catalogue import get_format
from piq_hw.quantizers.recipe import RECIPES, Recipe, parse_entries
from piq_hw.reference.functions import Floats
from piq_hw.studies._comparison import Comparison
from piq_hw.studies._methods import Method, Rounded, piq
from piq_hw.studies._study import Result, Settings

_RECIPES = {
    "hybrid": RECIPES["hybrid"],
    "pi and e swapped": "attention=e,feed_forward=pi,embeddings=phi",
    "pi everywhere": "attention=pi,feed_forward=pi,embeddings=pi",
    "no constant": None,
}


def run(settings: Settings) -> Result:
    comparison = Comparison(settings)
    for label, entries in _RECIPES.items():
        has = entries or "searched scale per 256"
        comparison.quantize(label, has, _following(entries), embeddings=True)
    return comparison.result(
        "The blocks are in piq3 with k = 4, and the embedding and the head in piq6 with k = 8. "
        "No row has calibration, gains or a transform."
    )


def _following(entries: str | None) -> Method:
    parsed = parse_entries(entries) if entries else ()
    recipe = Recipe(get_format("piq3"), get_format("piq6"), entries=parsed)

    def method(spec: TensorSpec, weights: Floats) -> Rounded:
        constant = recipe.options_of(spec).constant
        return piq(recipe.format_of(spec).name, constant=constant)(spec, weights)

    return method
