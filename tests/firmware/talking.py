"""A small model whose tokens are whole characters, so that every program shows one text."""

from tests.inference.models import CONFIGS, quantized, random_checkpoint

_PRINTABLE = slice(3 + ord(" "), 3 + ord("~") + 1)


def talking_model(folder, format="piq3", **shape):
    """Only printable bytes have logits far from 0, so a narrow sampling takes no others."""

    def silence_the_rest(name, weights):
        if name == "head":
            kept = weights[_PRINTABLE] * 8
            weights[:] = 0
            weights[_PRINTABLE] = kept

    config = CONFIGS["qwen2"] | {"max_position_embeddings": 8192} | shape
    return quantized(random_checkpoint(folder, config), format, edit=silence_the_rest)
