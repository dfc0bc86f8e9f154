"""Options that several commands share."""

import re
from pathlib import Path
from typing import Any

import click

from piq_hw.errors import unknown_name
from piq_hw.formats.catalogue import DEFAULT_FORMAT

as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
output_folder = click.option(
    "-o",
    "--output",
    metavar="DIR",
    required=True,
    type=click.Path(path_type=Path),
    help="The folder to write.",
)
weight_format = click.option(
    "-f",
    "--format",
    "weight_format",
    metavar="FORMAT",
    default=DEFAULT_FORMAT,
    show_default=True,
    help="Weight format; see `piq-hw formats`.",
)


class Choice(click.Choice[str]):
    """In any letter case. A misspelt one is answered with the nearest."""

    def __init__(self, *choices: str) -> None:
        super().__init__(choices, case_sensitive=False)

    def get_invalid_choice_message(self, value: Any, ctx: click.Context | None) -> str:
        return str(unknown_name("name", str(value), self.choices))


def shape(_context: Any, _option: Any, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"\s*(\d{1,18})\s*[xX\N{MULTIPLICATION SIGN}]\s*(\d{1,18})\s*", text)
    if not match:
        raise click.BadParameter(f"{text!r} is not ROWSxCOLUMNS, such as 1536x576.")
    return int(match[1]), int(match[2])
