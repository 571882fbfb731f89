"""`change.py COMMIT RUN_ARGUMENT...` prints whether the Skill under test is new, changed or unchanged since then.

It goes by the files that a trial would get, those of the suite's other Skills too.
"""

import subprocess
import sys

import click
from skilled_plugins.commands.running.request import Request
from skilled_plugins.commands.suites import open_suite

from skilled.errors import SkilledError, loggable
from skilled_plugins.commands.run import run
from skilled_plugins.plans.against.earlier import earlier_skills


def change(commit: str, *arguments: str) -> str:
    given = run.make_context("run", [f"--against={commit}", *arguments]).params
    if given["against"] != commit or given["dry_run"]:
        raise SkilledError("'args' cannot hold --against or --dry-run. To choose the base, set the input 'against'")
    request = Request.from_command_line(given)
    suite = open_suite(request.suite_file, request.overrides)
    if not (skill := suite.skill):
        raise SkilledError("the suite installs no Skill, so there is nothing to compare")
    listed = subprocess.run(["git", "ls-tree", commit], cwd=skill.folder, capture_output=True)
    if not (listed.returncode or listed.stdout):
        return "new"
    return "unchanged" if earlier_skills(commit, suite).is_unchanged else "changed"


if __name__ == "__main__":
    try:
        print(change(*sys.argv[1:]))
    except click.ClickException as error:
        sys.exit(f"error: {loggable(error.format_message())}")
    except SkilledError as error:
        sys.exit(f"error: {loggable(str(error))}")
