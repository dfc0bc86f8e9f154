"""What the user asked of calibration, and the tokens that follow from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from piq_hw.calibration.tokens import CONTEXT, CalibrationTokens, read_tokens, sample_tokens
from piq_hw.errors import InputError
from piq_hw.families.architecture import Architecture
from piq_hw.formats.weights import Weights
from piq_hw.inference.text import TextCodec
from piq_hw.quantizers.plan import Plan

Method = Literal["calibrated", "sampled", "fast", "nearest"]
"""Calibrated on the user's text, or on sampled text; transformed only; or only rounded."""

_TEXT_TOKENS = 32_768
_SAMPLED_TOKENS = 16_384  # Sampling a token takes as long as calibrating on it.
_MOST_TOKENS = 1 << 22


@dataclass(frozen=True)
class Calibration:
    text: Path | None = None
    tokens: int | None = None
    seed: int = 0
    fast: bool = False
    nearest: bool = False

    def __post_init__(self) -> None:
        if self.fast and self.nearest:
            raise InputError("--fast and --nearest are different methods. Give one of them.")
        if (self.fast or self.nearest) and (self.text, self.tokens) != (None, None):
            option = "--fast" if self.fast else "--nearest"
            raise InputError(f"{option} uses no calibration. Drop it, or the calibration options.")
        if self.tokens is not None and not CONTEXT <= self.tokens <= _MOST_TOKENS:
            raise InputError(
                f"cannot calibrate on {self.tokens:,} tokens. Give {CONTEXT} to {_MOST_TOKENS:,}."
            )
        if self.seed < 0:
            raise InputError(f"the seed is {self.seed}. Give 0 or more.")

    def method(self, plan: Plan) -> Method:
        if self.text is not None:
            return "calibrated"
        if not plan.improves_blocks:
            return "nearest"
        return "fast" if self.fast else "sampled"

    def read(
        self, model: Architecture | None, plan: Plan, tokenizer: bytes | None
    ) -> CalibrationTokens | None:
        """The user's text, if there is one."""
        if (self.text, self.tokens) == (None, None):
            return None
        if model is None:
            raise InputError("bare matrices cannot be run, or calibrated. Drop that option.")
        if not plan.improves_blocks:
            raise InputError("the plain formula uses no calibration. Drop it, or that option.")
        return self.text_tokens(model, tokenizer)

    def text_tokens(self, model: Architecture, tokenizer: bytes | None) -> CalibrationTokens | None:
        if self.text is None:
            return None
        if tokenizer is None:
            raise InputError(
                "the model has no tokenizer to read the calibration text with. "
                "Give one with --tokenizer, or leave --calibrate out."
            )
        return read_tokens(self.text, TextCodec(tokenizer), model, self.tokens or _TEXT_TOKENS)

    def sample(
        self,
        model: Architecture,
        weights: Mapping[str, Weights],
        threads: int | None,
        progress: Callable[[str, int, int], None],
        count: int = _SAMPLED_TOKENS,
    ) -> CalibrationTokens:
        return sample_tokens(model, weights, self.tokens or count, self.seed, threads, progress)
