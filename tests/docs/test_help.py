import pytest
from click.testing import CliRunner

from piq_hw.cli import cli
from tests.docs.commands import check_command, commands_of, subcommand

COMMANDS = cli.list_commands(None)


def help_of(*words):
    return CliRunner().invoke(cli, [*words, "--help"], terminal_width=80).stdout


def examples_in(text):
    _, heading, rest = text.partition("\n  Example")
    assert heading, "the help has no example"
    return commands_of(rest.partition("\n")[2].partition("\n\n")[0])


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_has_examples_that_parse(name):
    examples = examples_in(help_of(name))
    assert name in [example.arguments[0] for example in examples]
    for example in examples:
        check_command(example)


def test_the_first_help_has_examples_and_whole_summaries():
    text = help_of()
    examples = examples_in(text)
    assert examples
    for example in examples:
        check_command(example)
    assert "..." not in text.partition("Commands:")[2]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_says_what_it_does(name):
    options = [each for each in subcommand(name).params if each.param_type_name == "option"]
    assert [each.name for each in options if not each.help or each.help.startswith("[")] == []
