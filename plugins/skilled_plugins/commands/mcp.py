"""`skilled mcp`."""

from importlib.util import find_spec
from pathlib import Path

import click

from skilled.cli import verbose_option
from skilled.errors import SkilledError


@click.command()
@click.option(
    "--workspace",
    type=click.Path(path_type=Path, exists=True, file_okay=False, resolve_path=True),
    required=True,
    help="The folder that every path must stay in.",
)
@click.option("--allow-execution", is_flag=True, help="Let clients run suites, which runs their code and costs money.")
@verbose_option
def mcp(workspace: Path, allow_execution: bool, verbose: bool) -> None:
    """Offer skilled to an agent, as an MCP server on stdio."""
    if not (find_spec("mcp") and find_spec("mcp_types")):  # The second came with version 2.
        raise SkilledError("the command 'mcp' needs an extra: pip install 'skilled-eval[mcp]'")
    from skilled_plugins.servers.mcp.served_folder import ServedFolder
    from skilled_plugins.servers.mcp.server import serve

    serve(ServedFolder(workspace, allow_execution))
