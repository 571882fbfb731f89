"""Printing what `validate` and `list-cases` read of a repository."""

from collections.abc import Callable, Iterable
from pathlib import Path

import click

from skilled.api import SkilledError, SuiteListing
from skilled.errors import loggable
from skilled.plugin.documents import display_path
from skilled_plugins.commands.common import say, warn
from skilled_plugins.wording import count


def print_each(
    listings: Iterable[SuiteListing], text: Callable[[Path, SuiteListing], str], total: bool = False
) -> None:
    """Print each suite, and then the Skills that have none. Raises `SkilledError` if any suite is broken.

    What is wrong with the settings that the suites share is said once.
    """
    seen: set[object] = set()
    valid, broken, untested = [], [], []
    for listing in listings:
        warn(warning for warning in listing.warnings if warning not in seen)
        if listing.error and listing.error not in seen:
            click.echo(f"error: {loggable(listing.error)}", err=True)
        seen |= {*listing.warnings, listing.error}
        if not (file := listing.found.suite):
            untested.append(f"{listing.found.name} ({display_path(listing.found.folder or Path())})")
        elif listing.error:
            broken.append(listing.found.name)
        else:
            valid.append(len(listing.cases))
            say(text(file, listing))
    if untested:
        say("\n  ".join([f"{count(len(untested), 'Skill')} without a suite:", *untested]))
    if total and valid:
        say(f"{count(len(valid), 'valid suite')}, with {count(sum(valid), 'case')}")
    if broken:
        raise SkilledError(f"{count(len(broken), 'broken suite')}: {', '.join(broken)}")
    if not valid:
        raise SkilledError("no Skill here has a suite. `skilled init`, in a Skill's folder, writes one")
