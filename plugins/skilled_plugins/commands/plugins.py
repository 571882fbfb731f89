"""`skilled plugins`."""

import click

from skilled.cli import verbose_option
from skilled.errors import SkilledError
from skilled_plugins.commands.common import say


@click.command()
@verbose_option
def plugins(verbose: bool) -> None:
    """List the installed plugins, and whether each loads."""
    from skilled import entry_points
    from skilled.plugin import registry

    for kind in registry.KINDS:
        say(f"{kind}:")
        for point in entry_points.points(kind):
            try:
                summary = (registry.load(kind, point.name).__doc__ or "").strip().partition("\n")[0]
            except SkilledError as error:
                summary = f"NOT USABLE: {error}"
            say(f"  {point.name:<12} {point.dist.name if point.dist else '':<14} {summary}")
