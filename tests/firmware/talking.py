"""A small model whose tokens are whole characters, so that every program shows one text."""

from tests.inference.models import CONFIGS, quantized, random_checkpoint

_PRINTABLE = slice(3 + ord(" "), 3 + ord("~") + 1)


def talking_model(folder, letters=_PRINTABLE):
    """Only `letters` have logits far from 0, so a cool or narrow sampling takes no others."""

    def silence_the_rest(name, weights):
        if name == "head":
            kept = weights[letters] * 8
            weights[:] = 0
            weights[letters] = kept

    config = CONFIGS["qwen2"] | {"max_position_embeddings": 8192}
    return quantized(random_checkpoint(folder, config), "piq3", edit=silence_the_rest)
