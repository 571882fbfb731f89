"""A suite's MCP servers, made ready for a CLI inside a sandbox."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from skilled.contract.evidence import FaultError
from skilled.contract.tree import File, Tree
from skilled.errors import SkilledError
from skilled.plugin.credentials import fill_host_variables
from skilled.plugin.mcp import McpServer
from skilled_plugins.engines.agent_cli.mocks import mock

START_SECONDS = 60


@dataclass(frozen=True)
class Server:
    """An MCP server as a CLI starts or calls it, by `argv` or `url`. `headers` name variables of `env`."""

    name: str
    argv: Sequence[str] = ()
    url: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    files: Tree = field(default_factory=Tree, repr=False)


def prepare(servers: Sequence[McpServer], home: str) -> list[Server]:
    return [
        _mock(server, home) if server.mode == "mocked" else _real(server, number, home)
        for number, server in enumerate(servers)
    ]


def variables(servers: Sequence[Server]) -> dict[str, str]:
    return {name: value for server in servers for name, value in server.env.items()}


def home_files(servers: Sequence[Server]) -> Tree:
    return Tree({path: file for server in servers for path, file in server.files.items()})


def _real(server: McpServer, number: int, home: str) -> Server:
    config = server.config_ref
    try:
        if missing := [name for name in config.required_env if not os.environ.get(name)]:
            raise SkilledError(f"the host variable {missing[0]} is not set")
        if not server.url:
            return _command(server, number, home)
        names = _stand_ins(config.headers, number)
        env = {names[header]: fill_host_variables(value) for header, value in config.headers.items()}
        return Server(server.name, url=fill_host_variables(server.url), headers=names, env=env)
    except SkilledError as error:
        raise FaultError("setup", f"MCP server '{server.name}': {error}") from None


def _command(server: McpServer, number: int, home: str) -> Server:
    """The server's `env` reaches it under other names, so that it changes nothing for the CLI or another server."""
    config = server.config_ref
    env = {name: os.environ[name] for name in config.required_env}
    if not config.env:
        return Server(server.name, argv=server.argv, env=env)
    names, launcher = _stand_ins(config.env, number), f".skilled/{server.name}.sh"
    env |= {names[name]: fill_host_variables(value) for name, value in config.env.items()}
    script = "".join(f'export {name}="${stand_in}"\n' for name, stand_in in names.items()) + 'exec "$@"\n'
    files = Tree({launcher: File(script.encode())})
    return Server(server.name, argv=["sh", f"{home}/{launcher}", *server.argv], env=env, files=files)


def _stand_ins(names: Iterable[str], number: int) -> dict[str, str]:
    return {name: f"SKILLED_MCP_{number}_{n}" for n, name in enumerate(names)}


def _mock(server: McpServer, home: str) -> Server:
    argv, files = mock(server, home)
    return Server(server.name, argv, files=files)
