"""Recognize a tokenizer's steps as those of the C tokenizer, or refuse them."""

import json
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from piq_hw.checkpoints.tokenizer_json import BYTE_LEVEL, word_pattern
from piq_hw.errors import InputError

Json = dict[str, Any]

# These have the values of firmware/src/tokenizer_parts.h.
Normalizer = IntEnum("Normalizer", ["NONE", "NFC", "SPACES", "PREFIXED_SPACES"], start=0)
Metaspace = IntEnum("Metaspace", ["NONE", "NEVER", "FIRST", "ALWAYS"], start=0)
Splitter = IntEnum("Splitter", ["NONE", "SPACES", "SPACE_RUNS", "GPT2", "LLAMA3", "QWEN2"], start=0)

_PATTERNS = {
    r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+": Splitter.GPT2,
    word_pattern(r"\p{N}{1,3}"): Splitter.LLAMA3,
    word_pattern(r"\p{N}"): Splitter.QWEN2,
}


@dataclass
class Pipeline:
    byte_level: bool = False
    normalizer: Normalizer = Normalizer.NONE
    metaspace: Metaspace = Metaspace.NONE
    space_mark: str = " "
    splitter: Splitter = Splitter.NONE
    splits_digits: bool = False
    strips_space: bool = False


def unsupported(what: str) -> InputError:
    return InputError(
        f"the C tokenizer does not implement {what}. Run this model with --backend reference."
    )


def read_pipeline(described: Json) -> Pipeline:
    _check_model(described["model"])
    for added in described.get("added_tokens") or []:
        for option in ("single_word", "lstrip", "rstrip", "control"):
            if added.get(option):
                raise unsupported(f"{option}, which the token {added['content']!r} sets")
    steps = (
        _steps(described.get("normalizer"), "normalizers"),
        _pre_tokenizers(described),
        _steps(described.get("decoder"), "decoders"),
    )
    if any(step.get("type") == "ByteLevel" for step in steps[1]):
        return _byte_level(*steps)
    if not described["model"].get("byte_fallback"):
        raise unsupported("BPE with neither a ByteLevel pre-tokenizer nor byte_fallback")
    if described["model"].get("ignore_merges"):
        raise unsupported("ignore_merges without a ByteLevel pre-tokenizer")
    return _sentencepiece(*steps)


def _check_model(model: Json) -> None:
    kind = model.get("type", "BPE" if "merges" in model else "untyped")
    if kind != "BPE":
        raise unsupported(f"{kind} models")
    for option in ("dropout", "continuing_subword_prefix", "end_of_word_suffix"):
        if model.get(option):
            raise unsupported(f"BPE with {option}")


def _steps(step: Json | None, key: str) -> list[Json]:
    if step and step.get("type") == "Sequence":
        return [inner for part in step[key] for inner in _steps(part, key)]
    return [step] if step else []


def _pre_tokenizers(described: Json) -> list[Json]:
    """As version 1.0 of the file has them. Version 2.0 moves some to other places."""
    steps = _steps(described.get("pre_tokenizer"), "pretokenizers")
    for step in steps:
        if step.get("type") == "Split":
            step.setdefault("behavior", "Isolated")
            step.setdefault("invert", False)
            if isinstance(regex := step["pattern"].get("Regex"), dict):
                step["pattern"] = {"Regex": regex["pattern"]}
    if described["model"].get("byte_level"):
        steps.append({**BYTE_LEVEL, "use_regex": False})
    rewriters = [step] if (step := described.get("piece_normalizer") or {}) else []
    if metaspace := _take(rewriters, "Metaspace", whitespace_match="only_space"):
        mark = {"String": metaspace["replacement"]}
        split = _take(steps, "Split", pattern=mark, behavior="MergedWithNext", invert=False)
        steps.insert(0, metaspace | {"prepend_scheme": metaspace["prepend"], "split": bool(split)})
    _require_done("piece normalizer", rewriters)
    return steps


def _take(steps: list[Json], kind: str, **options: object) -> Json | None:
    """Removes the first step if it is of that kind, with those options."""
    wanted = {"type": kind, **options}
    if steps and all(steps[0].get(name) == value for name, value in wanted.items()):
        return steps.pop(0)
    return None


def _require_done(role: str, steps: list[Json], complete: bool = True) -> None:
    if steps:
        raise unsupported(f"the {role} {json.dumps(steps[0], ensure_ascii=False)[:200]} here")
    if not complete:
        raise unsupported(f"a {role} that lacks the usual steps")


def _byte_level(normalizers: list[Json], splits: list[Json], decoders: list[Json]) -> Pipeline:
    pipeline = Pipeline(byte_level=True)
    if _take(normalizers, "NFC"):
        pipeline.normalizer = Normalizer.NFC
    _require_done("normalizer", normalizers)

    pipeline.splits_digits = bool(_take(splits, "Digits", individual_digits=True))
    for pattern, splitter in _PATTERNS.items():
        if _take(splits, "Split", pattern={"Regex": pattern}, behavior="Isolated", invert=False):
            pipeline.splitter = splitter
            break
    if pipeline.splitter:
        _take(splits, "ByteLevel", add_prefix_space=False, use_regex=False)
    elif last := _take(splits, "ByteLevel", add_prefix_space=False):
        pipeline.splitter = Splitter.GPT2 if last.get("use_regex", True) else Splitter.NONE
    _require_done("pre-tokenizer", splits)

    _require_done("decoder", decoders, bool(_take(decoders, "ByteLevel")))
    return pipeline


def _sentencepiece(normalizers: list[Json], splits: list[Json], decoders: list[Json]) -> Pipeline:
    pipeline = Pipeline()
    if not normalizers and (metaspace := _take(splits, "Metaspace")):
        scheme = metaspace.get("prepend_scheme", "always")
        if metaspace.get("add_prefix_space") is False:
            scheme = "never"
        pipeline.metaspace = Metaspace[scheme.upper()]
        pipeline.space_mark = metaspace["replacement"]
        pipeline.splitter = Splitter.SPACES if metaspace.get("split", True) else Splitter.NONE
    else:
        prepend = _take(normalizers, "Prepend")
        if replace := _take(normalizers, "Replace", pattern={"String": " "}):
            pipeline.space_mark = replace["content"]
        if len(pipeline.space_mark) != 1 or (prepend and prepend["prepend"] != pipeline.space_mark):
            raise unsupported("a normalizer that writes anything but one mark for a space")
        pipeline.normalizer = Normalizer.PREFIXED_SPACES if prepend else Normalizer.SPACES
    _require_done("normalizer", normalizers)
    _require_done("pre-tokenizer", splits)

    mark = pipeline.space_mark
    restores = _take(decoders, "Replace", pattern={"String": mark}, content=" ") or mark == " "
    complete = bool(restores and _take(decoders, "ByteFallback") and _take(decoders, "Fuse"))
    if complete:
        pipeline.strips_space = bool(_take(decoders, "Strip", content=" ", start=1, stop=0))
    _require_done("decoder", decoders, complete)
    return pipeline
