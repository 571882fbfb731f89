"""`skilled clean`."""

import sys
from pathlib import Path

import click

from skilled.cli import verbose_option
from skilled_plugins.commands.common import PATH, say, warn


@click.command()
@click.argument("path", type=PATH, required=False)
@click.option(
    "--keep", type=click.IntRange(0), required=True, metavar="N", help="How many finished runs of each Skill to keep."
)
@click.option("--dry-run", is_flag=True, help="Only say what would be removed.")
@click.option("-y", "--yes", is_flag=True, help="Remove without asking.")
@verbose_option
def clean(path: Path | None, keep: int, dry_run: bool, yes: bool, verbose: bool) -> None:
    """Remove old runs, after saying which.

    PATH is a Skill, a repository or an output folder; by default, the current folder.
    Runs that are labelled, unfinished or needed by another always stay.
    """
    from skilled.errors import SkilledError
    from skilled_plugins.commands.history_text import cleanup_text
    from skilled_plugins.history.cleaning import plan_cleanup
    from skilled_plugins.wording import count

    cleanup = plan_cleanup(path, keep)
    warn(cleanup.warnings)
    say(cleanup_text(cleanup, dry_run))
    if dry_run:
        return
    cleanup.remove_leftovers()
    if not cleanup.to_remove:
        return
    if not (yes or (sys.stdin and sys.stdin.isatty())):
        raise SkilledError("nothing was removed, since there is no terminal to ask on. Add --yes to remove these runs")
    agreed = cleanup if yes else cleanup.brought_up_to_date() if click.confirm("Remove them?") else None
    removed = len([*agreed.carry_out()]) if agreed else None
    if removed is not None and (left := len(cleanup.to_remove) - removed):
        warn([f"{count(left, 'run')} came into use meanwhile, and stayed"])
    say(f"Removed {count(removed, 'run')}." if removed else "Nothing was removed.")
