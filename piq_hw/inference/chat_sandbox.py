"""Render a chat template: a program of its own, from a JSON request to a JSON answer.

Jinja's sandbox keeps a template from Python, but not from looping or filling the memory. A process
can be limited in both.
"""

import json
import sys
from contextlib import suppress
from datetime import datetime
from typing import Any, NoReturn

from jinja2 import TemplateError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

_MEMORY_BYTES = 1 << 30


class _Generation(Extension):
    """`{% generation %}` marks the assistant's words for training, and changes no text."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        next(parser.stream)
        return nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True))


def _refuse(reason: str) -> NoReturn:
    raise TemplateError(reason)


def _to_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def _render(template: str, variables: dict[str, object], most_characters: int) -> str:
    """With the settings and helpers that `transformers` gives to templates."""
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols]
    )
    environment.filters["tojson"] = _to_json
    environment.globals["raise_exception"] = _refuse
    environment.globals["strftime_now"] = lambda format: datetime.now().strftime(format)
    pieces, length = [], 0
    for piece in environment.from_string(template).generate(variables):
        if (length := length + len(piece)) > most_characters:
            _refuse(f"it writes more than {most_characters:,} characters")
        pieces.append(piece)
    return "".join(pieces)


def _main() -> None:
    with suppress(ImportError, ValueError, OSError):  # Not every system has this limit.
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
    try:
        answer = {"text": _render(**json.load(sys.stdin))}
    except MemoryError:
        answer = {"error": "it takes too much memory"}
    except Exception as error:  # A template can provoke any exception.
        answer = {"error": str(error)[:200]}
    json.dump(answer, sys.stdout)


if __name__ == "__main__":
    _main()
