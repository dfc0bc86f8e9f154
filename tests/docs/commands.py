"""Shell examples, cut into commands and held against the real options."""

import re
import shlex
import tomllib
from dataclasses import dataclass
from itertools import dropwhile, takewhile

import click

from piq_hw import list_studies, load_target
from piq_hw.bench._running import benchmark_names
from piq_hw.cli import cli
from piq_hw.formats.caches import get_cache_format
from piq_hw.formats.catalogue import get_format
from piq_hw.runtime.names import BACKENDS
from tests.docs.pages import ROOT

EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]


@dataclass(frozen=True)
class Command:
    text: str

    @property
    def words(self):
        lexer = shlex.shlex(self.text, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        return list(lexer)

    @property
    def arguments(self):
        """What it gives to `piq-hw`; None if it runs another program."""
        program, *rest = dropwhile(lambda word: "=" in word, self.words)
        if program.rpartition("/")[2] != "piq-hw":
            return None
        return list(takewhile(lambda word: word not in ("|", ">", ">>", "<", "&", ";"), rest))


def commands_of(text, language="sh"):
    """In a `console` block, only what follows a `$` is typed."""
    lines = text.replace("\\\n", " ").splitlines()
    if language == "console":
        lines = [line[2:] for line in lines if line.startswith("$ ")]
    parts = (part for line in lines for part in re.sub(r"(^|\s)#.*", "", line).split(" && "))
    return [Command(part.strip()) for part in parts if part.strip()]


def subcommand(name):
    command = cli.get_command(click.Context(cli), name)
    assert command, f"piq-hw has no command {name}"
    return command


def _among(names):
    def check(name):
        assert name.partition(":")[0] in names(), f"there is no {name}"

    return check


def _target(name):
    return name.endswith(".toml") or load_target(name)


_NAMES = {
    "--target": _target,
    "--format": get_format,
    "--head-format": get_format,
    "--cache": get_cache_format,
    "--backend": _among(lambda: BACKENDS),
    "bench names": _among(benchmark_names),
    "study name": _among(list_studies),
}


def check_command(command):
    """Without running it: its options, the names that they give, and its extras and scripts."""
    for extras in re.findall(r"\.\[(.*?)\]", command.text):
        assert set(extras.split(",")) <= set(EXTRAS), command.text
    if command.text.startswith("scripts/"):
        assert (ROOT / command.words[0]).is_file(), command.text
    arguments = command.arguments
    assert arguments is not None or "piq-hw" not in command.words, "start the line with piq-hw"
    if arguments is None or arguments in (["--help"], ["--version"]):
        return
    name, *rest = arguments
    parser = subcommand(name)
    if rest == ["--help"]:
        return
    given = parser.make_context(name, rest).params
    for parameter in parser.params:
        check = _NAMES.get(parameter.opts[-1]) or _NAMES.get(f"{name} {parameter.name}")
        value = given.get(parameter.name)
        for each in value if isinstance(value, tuple | list) else [value]:
            if check and isinstance(each, str):
                for word in each.split(","):
                    check(word)
