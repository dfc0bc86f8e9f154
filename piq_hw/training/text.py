"""A text, cut into windows to train on and windows that are held out."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from piq_hw.errors import InputError
from piq_hw.evaluation.chunks import DEFAULT_CONTEXT
from piq_hw.evaluation.scoring import Progress
from piq_hw.families.architecture import Architecture
from piq_hw.inference.decoder import Decoder, finite_logits
from piq_hw.inference.text import TextCodec
from piq_hw.inference.transformer import Tokens
from piq_hw.reference.sampling import Sampling, sample
from piq_hw.training.settings import Settings

LEAST_TOKENS = 1024
FLUENT_KL = 0.25
"""A model further than this from its float one writes text that misleads its training."""

_LEAST_WINDOWS = 16
_MOST_HELD_OUT = 8
_PROMPT_TOKENS = 16


@dataclass(frozen=True)
class Windows:
    """[windows, positions]. No two overlap."""

    training: Tokens
    checks: Tokens
    """These decide whether a block keeps what it has learnt."""
    held_out: Tokens
    """These are seen only to score the model before and after."""


def read_windows(path: Path, codec: TextCodec, model: Architecture, tokens: int) -> Windows:
    """Up to `tokens` to train on, spread over the text. The others come from its end."""
    text = codec.encode_file(path, tokens + _LEAST_WINDOWS * DEFAULT_CONTEXT)
    if len(text) < LEAST_TOKENS:
        raise InputError(
            f"{path} has {len(text):,} tokens, and training needs {LEAST_TOKENS:,}. Give more text."
        )
    context = min(DEFAULT_CONTEXT, model.max_context, len(text) // _LEAST_WINDOWS)
    windows = text[: len(text) // context * context].reshape(-1, context)
    windows[:, : len(codec.prefix)] = codec.prefix
    held = min(_MOST_HELD_OUT, len(windows) // 8)
    rest, checks, held_out = np.split(windows, [-held - held // 2, -held])
    return Windows(_spread(rest, tokens), checks, held_out)


def with_continuations(
    windows: Windows, decoder: Decoder, settings: Settings, progress: Progress
) -> Windows:
    """Half of the tokens from the text, and as many in the model's own words from their starts.

    A model that was calibrated on the text has little left to learn from it, and errs elsewhere.
    """
    kept = _spread(windows.training, -(-settings.tokens // 2))
    made, sampling = kept.copy(), Sampling(temperature=1, seed=settings.seed)
    for number, window in enumerate(made):
        progress("sampling text", number, len(made))
        decoder.reset()
        fed = 0
        for position in range(min(_PROMPT_TOKENS, len(window) // 2), len(window)):
            logits = finite_logits(decoder.feed(window[fed:position]))[0]
            window[position] = sample(logits, sampling, number * len(window) + position)
            fed = position
    return replace(windows, training=np.concatenate([kept, made]))


def _spread(windows: Tokens, tokens: int) -> Tokens:
    count = min(len(windows), -(-tokens // windows.shape[1]))
    return windows[np.linspace(0, len(windows) - 1, count, dtype=np.intp)]
