"""From a prompt to the text that follows it."""

import hashlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec
import numpy as np

from piq_hw.checkpoints.checkpoint import TOKENIZER
from piq_hw.errors import InputError
from piq_hw.families.architecture import Architecture, token_list
from piq_hw.inference.backends import open_decoder
from piq_hw.inference.chat import chat_tokens, conversation
from piq_hw.inference.decoder import DecoderSettings, DeviceReport, Reporting, finite_logits
from piq_hw.inference.text import TextCodec, TextStream
from piq_hw.piqfile.reader import PiqFile
from piq_hw.reference.sampling import Sampling, sample
from piq_hw.runtime.names import DEFAULT_BACKEND

DEFAULT_MAX_TOKENS = 64
_GENERATION_CONFIG = "generation_config.json"


@dataclass(frozen=True)
class Generation:
    text: str
    """What follows the prompt."""
    tokens: list[int]
    """One for each step, so a stop token is the last."""
    prompt_tokens: list[int]
    stop_reason: Literal["stop_token", "max_tokens", "context"]
    logits_sha256: str
    tokens_per_second: float | None
    """None if the prompt's logits gave the only token."""
    prompt_tokens_per_second: float
    backend: str
    context: int
    cache: str
    device: DeviceReport | None = None
    """On the back end `rv32`."""


class _GenerationConfig(msgspec.Struct):
    eos_token_id: int | list[int] | None = None


def generate(
    file: PiqFile,
    prompt: str | Sequence[int] = "",
    max_tokens: int = DEFAULT_MAX_TOKENS,
    *,
    temperature: float = 0.0,
    top_k: int = 0,
    top_p: float = 1.0,
    seed: int = 0,
    backend: str = DEFAULT_BACKEND,
    context: int | None = None,
    cache: str = "float32",
    threads: int | None = None,
    psram: int | None = None,
    page_bytes: int | None = None,
    special: bool = False,
    chat: bool = False,
    system: str | None = None,
    ignore_stop: bool = False,
    on_text: Callable[[str], None] = lambda text: None,
) -> Generation:
    model, sampling = file.whole_model(), Sampling(temperature, top_k, top_p, seed)
    if max_tokens < 1:
        raise InputError(f"max_tokens is {max_tokens}. Give 1 or more.")
    codec = open_codec(file) if isinstance(prompt, str) or TOKENIZER in file.file_sizes else None
    given = prompt
    if chat or system is not None:
        given = chat_tokens(file, codec or open_codec(file), conversation(prompt, system), special)
    elif codec and isinstance(prompt, str):
        given = codec.encode(prompt, special)
    prompt_tokens = _prompt_tokens(model, given)
    context = _context(model, context, len(prompt_tokens), max_tokens)
    stops = () if ignore_stop else stop_tokens(file)
    decoder = open_decoder(
        backend, file, DecoderSettings(context, cache, threads, psram, page_bytes)
    )
    stream = TextStream(codec, prompt_tokens) if codec else None

    digest, seconds = hashlib.sha256(), []
    tokens: list[int] = []
    pieces: list[str] = []

    def emit(text: str) -> None:
        if text:
            pieces.append(text)
            on_text(text)

    for index in range(min(max_tokens, context - len(prompt_tokens))):
        began = time.perf_counter()
        logits = finite_logits(decoder.feed(np.array(tokens[-1:] or prompt_tokens))[0])
        tokens.append(sample(logits, sampling, index))
        seconds.append(time.perf_counter() - began)
        digest.update(np.ascontiguousarray(logits, "<f4").data)
        if tokens[-1] in stops:
            break
        emit(stream.add(tokens[-1]) if stream else "")
    emit(stream.rest() if stream else "")
    full: Literal["max_tokens", "context"] = "context" if len(tokens) < max_tokens else "max_tokens"
    return Generation(
        text="".join(pieces),
        tokens=tokens,
        prompt_tokens=prompt_tokens,
        stop_reason="stop_token" if tokens[-1] in stops else full,
        logits_sha256=digest.hexdigest(),
        tokens_per_second=(len(tokens) - 1) / sum(seconds[1:]) if len(tokens) > 1 else None,
        prompt_tokens_per_second=len(prompt_tokens) / seconds[0],
        backend=backend.lower(),
        context=context,
        cache=cache,
        device=decoder.report() if isinstance(decoder, Reporting) else None,
    )


def open_codec(file: PiqFile) -> TextCodec:
    if TOKENIZER not in file.file_sizes:
        raise InputError(f"{file.path} has no tokenizer. Quantize it again with --tokenizer.")
    return TextCodec(file.file(TOKENIZER))


def stop_tokens(file: PiqFile) -> tuple[int, ...]:
    """A chat model often names its end of turn only in `generation_config.json`."""
    stops = file.whole_model().stop_tokens
    if _GENERATION_CONFIG not in file.file_sizes:
        return stops
    try:
        config = msgspec.json.decode(file.file(_GENERATION_CONFIG), type=_GenerationConfig)
    except msgspec.DecodeError as error:
        raise InputError(
            f"{_GENERATION_CONFIG} in {file.path} is not valid ({error}). "
            "Repair it in the checkpoint, and quantize again."
        ) from error
    return tuple(dict.fromkeys(stops + token_list(config.eos_token_id)))


def _prompt_tokens(model: Architecture, given: str | Sequence[int]) -> list[int]:
    if len(given) == 0:
        if model.start_token is None:
            raise InputError(
                "the prompt is empty, and the model has no start token. Give a prompt."
            )
        given = [model.start_token]
    if not all(isinstance(t, int | np.integer) and 0 <= t < model.vocabulary for t in given):
        raise InputError(
            f"the prompt's tokens must be integers from 0 to {model.vocabulary - 1}. "
            "Use the model's own tokenizer."
        )
    return [int(token) for token in given]


def _context(model: Architecture, asked: int | None, prompt: int, max_tokens: int) -> int:
    context = min(prompt + max_tokens, model.longest_context) if asked is None else asked
    check_context(model, context)
    if prompt >= context:
        remedy = "Shorten it" + (
            ", or raise --context." if context < model.longest_context else "."
        )
        raise InputError(
            f"the prompt has {prompt:,} tokens, which leaves no room in a context of {context:,}. "
            + remedy
        )
    return context


def check_context(model: Architecture, context: int, least: int = 1) -> None:
    if not least <= context <= model.longest_context:
        most = model.longest_context
        raise InputError(
            f"the context is {context:,}. This model takes {least} to {most:,} tokens."
        )
