"""Printing what `validate` and `list-cases` read of a repository."""

from collections.abc import Callable, Iterable
from pathlib import Path

from skilled.api import SkilledError, SuiteListing
from skilled.contract.alike import each_once
from skilled.contract.fingerprints import first_few
from skilled.plugin.documents import display_path
from skilled_plugins.commands.common import say, tell_errors, warn
from skilled_plugins.wording import count


def print_each(
    listings: Iterable[SuiteListing], text: Callable[[Path, SuiteListing], str], total: bool = False
) -> None:
    """Print each suite, and then the Skills that have none. Raises `SkilledError` if any suite is broken.

    What is wrong with many of them is said once, after the valid ones.
    """
    valid, broken, untested, warnings = [], {}, [], list[tuple[str, str]]()
    for listing in listings:
        warnings += ((listing.found.name, str(warning)) for warning in listing.warnings)
        if not (file := listing.found.suite):
            untested.append(f"{listing.found.name} ({display_path(listing.found.folder or Path())})")
        elif listing.error:
            broken[listing.found.name] = listing.error
        else:
            valid.append(len(listing.cases))
            say(text(file, listing))
    if untested:
        say("\n  ".join([f"{count(len(untested), 'Skill')} without a suite:", *untested]))
    warn(each_once(warnings))
    tell_errors(each_once(broken.items()))
    if total and valid:
        say(f"{count(len(valid), 'valid suite')}, with {count(sum(valid), 'case')}")
    if broken:
        raise SkilledError(f"{count(len(broken), 'broken suite')}: {first_few(broken)}")
    if not valid:
        raise SkilledError("no Skill here has a suite. `skilled init`, in a Skill's folder, writes one")
