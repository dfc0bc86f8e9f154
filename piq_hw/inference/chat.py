"""A conversation as the tokens of a prompt, by the model's own chat template."""

import json
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from piq_hw.checkpoints.checkpoint import CHAT_TEMPLATE, TOKENIZER, TOKENIZER_CONFIG
from piq_hw.errors import InputError
from piq_hw.inference.text import TextCodec
from piq_hw.piqfile.reader import PiqFile

MOST_SECONDS = 5
MOST_ADDED_CHARACTERS = 100_000

_SANDBOX = Path(__file__).with_name("chat_sandbox.py")
_PRIVATE_CHARACTERS = range(0xF0000, 0x110000)
_WITHOUT_CHAT = "Leave out --chat and --system, and write the prompt in full with --special."

Message = Mapping[str, str]
"""A `role` and its `content`."""


class _Token(msgspec.Struct):
    content: str


class _NamedTemplate(msgspec.Struct):
    name: str
    template: str


class _Settings(msgspec.Struct):
    chat_template: str | list[_NamedTemplate] | None = None
    bos_token: str | _Token | msgspec.UnsetType | None = msgspec.UNSET
    eos_token: str | _Token | msgspec.UnsetType | None = msgspec.UNSET
    unk_token: str | _Token | None = None
    pad_token: str | _Token | None = None


def conversation(prompt: object, system: str | None) -> list[Message]:
    if not isinstance(prompt, str):
        raise InputError("a chat's prompt must be text. Give a string, or leave out chat.")
    opening: list[Message] = [] if system is None else [{"role": "system", "content": system}]
    return [*opening, {"role": "user", "content": prompt}]


def chat_tokens(
    file: PiqFile, codec: TextCodec, messages: Sequence[Message], special: bool = False
) -> list[int]:
    """Up to where the assistant answers. Names such as `<s>` in a message need `special`."""
    settings = _read_settings(file)
    template = _template(file, settings)
    tokenizer = json.loads(file.file(TOKENIZER).decode("utf-8-sig"))
    variables = _token_names(file, settings, tokenizer)
    texts = [message["content"] for message in messages]
    if not special and any(codec.encode(text, True) != codec.encode(text) for text in texts):
        codec, texts = _disguise_names(tokenizer, texts, template)
    shown = [{**message, "content": text} for message, text in zip(messages, texts, strict=True)]
    rendered = _render(template, variables, shown)
    # A template writes the start token itself, if its model wants one.
    return codec.encode(rendered, special=True)[len(codec.prefix) :]


def chat_text(file: PiqFile, messages: Sequence[Message]) -> str:
    """Up to where the assistant answers, with control tokens by name."""
    settings = _read_settings(file)
    tokenizer = json.loads(file.file(TOKENIZER).decode("utf-8-sig"))
    return _render(_template(file, settings), _token_names(file, settings, tokenizer), messages)


def _read_settings(file: PiqFile) -> _Settings:
    if TOKENIZER_CONFIG not in file.file_sizes:
        return _Settings()
    try:
        # Unlike msgspec, `json` reads the Infinity that some give as model_max_length.
        return msgspec.convert(json.loads(file.file(TOKENIZER_CONFIG)), _Settings)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(
            f"{TOKENIZER_CONFIG} in {file.path} is not valid ({error}). "
            "Repair it in the checkpoint, and quantize again."
        ) from error


def _template(file: PiqFile, settings: _Settings) -> str:
    template = settings.chat_template
    if CHAT_TEMPLATE in file.file_sizes:
        template = file.file(CHAT_TEMPLATE).decode("utf-8-sig", errors="replace")
    if isinstance(template, list):
        template = next((entry.template for entry in template if entry.name == "default"), None)
    if not template:
        raise InputError(
            f"{file.path} has no chat template. Leave out --chat and --system, "
            "or quantize an instruction-tuned model."
        )
    return template


def _token_names(file: PiqFile, settings: _Settings, tokenizer: dict[str, Any]) -> dict[str, str]:
    """A model from GGUF has no settings, and knows its start and stop tokens by number."""
    model = file.whole_model()
    added = {token["id"]: token["content"] for token in tokenizer.get("added_tokens") or []}
    numbers = {"bos_token": model.start_token, "eos_token": next(iter(model.stop_tokens), None)}
    names = {}
    for key in ("bos_token", "eos_token", "unk_token", "pad_token"):
        name = getattr(settings, key)
        if name := added.get(numbers[key]) if name is msgspec.UNSET else name:
            names[key] = name.content if isinstance(name, _Token) else name
    return names


def _disguise_names(
    tokenizer: dict[str, Any], texts: list[str], template: str
) -> tuple[TextCodec, list[str]]:
    """Texts whose control names begin with a stand-in, and a codec that undoes that.

    The library finds control tokens first and normalizes afterwards, so the names end as plain
    text, cut into words together with the template's text around them.
    """
    added = [t | {"normalized": False} if t["special"] else t for t in tokenizer["added_tokens"]]
    names = [token["content"] for token in added if token["special"] and token["content"]]
    taken = set(template).union(*texts, *names)
    free = (chr(code) for code in _PRIVATE_CHARACTERS if chr(code) not in taken)
    initials = sorted({name[0] for name in names})
    stand_ins = dict(zip(initials, free, strict=False))
    if len(stand_ins) < len(initials):
        raise InputError("the messages hold every private-use character. Remove some.")
    steps = [
        {"type": "Replace", "pattern": {"String": stand_in}, "content": initial}
        for initial, stand_in in stand_ins.items()
    ]
    if tokenizer.get("normalizer"):
        steps.append(tokenizer["normalizer"])
    changes = {"added_tokens": added, "normalizer": {"type": "Sequence", "normalizers": steps}}
    initial_of_name = re.compile(f"(?={'|'.join(map(re.escape, names))}).", re.DOTALL)
    return TextCodec(json.dumps(tokenizer | changes).encode()), [
        initial_of_name.sub(lambda match: stand_ins[match[0]], text) for text in texts
    ]


def _render(template: str, token_names: dict[str, str], messages: Sequence[Message]) -> str:
    fixed = {"add_generation_prompt": True, "tools": None, "documents": None}
    length = sum(len(message["content"]) for message in messages)
    request = {
        "template": template,
        "variables": {"messages": messages, **fixed, **token_names},
        "most_characters": MOST_ADDED_CHARACTERS + 2 * length,
    }
    try:
        result = subprocess.run(
            [sys.executable, "-P", _SANDBOX],
            input=json.dumps(request).encode(),
            capture_output=True,
            timeout=MOST_SECONDS,
        )
        answer = {"error": "its process died"} if result.returncode else json.loads(result.stdout)
    except subprocess.TimeoutExpired:
        answer = {"error": f"it runs for more than {MOST_SECONDS} seconds"}
    if not answer.get("text"):
        reason = answer.get("error", "it writes nothing")
        raise InputError(f"the model's chat template failed: {reason!r}. {_WITHOUT_CHAT}")
    return str(answer["text"])
