"""The ways of cutting text into words. llama.cpp has them built in, and a file only names one."""

from dataclasses import dataclass

from piq_hw.checkpoints.tokenizer_json import BYTE_LEVEL, Step, word_pattern


@dataclass(frozen=True)
class Splitter:
    names: tuple[str, ...]
    """The values of `tokenizer.ggml.pre` that select it. We write the first."""
    steps: tuple[Step, ...]
    """The same as pre-tokenizers of a `tokenizer.json`."""
    whole_words: bool = False
    normalizer: Step | None = None
    """What its models' own tokenizers do first, and llama.cpp leaves out."""


def _by_pattern(digits: str) -> tuple[Step, ...]:
    split = {"type": "Split", "pattern": {"Regex": word_pattern(digits)}, "behavior": "Isolated"}
    return {**split, "invert": False}, {**BYTE_LEVEL, "use_regex": False}


_WORDS = {**BYTE_LEVEL, "use_regex": True}

GPT2_SPLITTER = Splitter(("gpt-2", "phi-2", "mpt", "olmo"), (_WORDS,))
SPLITTERS = (
    GPT2_SPLITTER,
    Splitter(
        ("smollm", "starcoder", "refact"), ({"type": "Digits", "individual_digits": True}, _WORDS)
    ),
    Splitter(("llama-bpe", "llama3", "llama-v3"), _by_pattern(r"\p{N}{1,3}"), whole_words=True),
    Splitter(("dbrx", "smaug-bpe"), _by_pattern(r"\p{N}{1,3}")),
    Splitter(("qwen2", "deepseek-r1-qwen"), _by_pattern(r"\p{N}"), normalizer={"type": "NFC"}),
)
