"""`--help` lists commands and options by job."""

import re

import click
import pytest
from click.testing import CliRunner

from skilled import entry_points
from skilled.cli import COMMAND_GROUPS, cli
from support.plugins import install_plugin

COMMAND = """
    import click

    @click.command(hidden={hidden})
    def Plugin():
        "Does a thing."
    {more}
"""


def listed(text):
    """The first word of each entry, by heading."""
    sections = re.findall(r"^(\S.*):\n((?: .*\n)+)", text, re.MULTILINE)
    return {heading: re.findall(r"^  ([\w-]+)", entries, re.MULTILINE) for heading, entries in sections}


def commands(group=cli, words=()):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        yield from commands(command, (name,)) if isinstance(command, click.Group) else [((*words, name), command)]


def test_each_of_our_commands_is_in_one_group():
    assert sorted(name for names in COMMAND_GROUPS.values() for name in names) == list(entry_points.names("commands"))


def test_a_mistyped_command_is_answered_with_the_nearest():
    assert "No such command 'optimise'. Did you mean 'optimize'?" in CliRunner().invoke(cli, ["optimise"]).output


def test_a_strangers_command_is_listed_and_can_name_its_group(project):
    groups = {"plain": None, "chart": "Look at results", "upload": "Share results", "secret": "Hidden"}
    for name, group in groups.items():
        more = f"Plugin.help_group = {group!r}" if group else ""
        install_plugin(project, "commands", name, COMMAND.format(hidden=name == "secret", more=more))
    expected = {heading: list(names) for heading, names in COMMAND_GROUPS.items()}
    expected["Look at results"].append("chart")
    expected |= {"Share results": ["upload"], "Other commands": ["plain"], "Options": ["--version", "-v", "-h"]}
    assert list(listed(project.skilled("--help", expect=0).out).items()) == list(expected.items())


@pytest.mark.parametrize(("words", "command"), [pytest.param(*each, id=" ".join(each[0])) for each in commands()])
def test_every_option_is_listed_once_and_no_list_is_long(words, command):
    shown = listed(CliRunner().invoke(cli, [*words, "--help"]).output)
    options = [each.opts[0] for each in command.params if isinstance(each, click.Option)]
    assert sorted(name for names in shown.values() for name in names) == sorted([*options, "-h"])
    assert max(map(len, shown.values())) <= 9
    assert all(shown[heading] == names for heading, names in getattr(command, "groups", {}).items())
