"""The base of a conversation with an agent's command-line program."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import ClassVar

from skilled.contract.file import SentPicture
from skilled.contract.tree import FOLDER, File, Tree
from skilled.contract.usage import Usage
from skilled.plugin import Command, Completed, Reply, Sandbox, Task
from skilled_plugins.engines.agent_cli import confinement, mcp
from skilled_plugins.engines.agent_cli.account import Account
from skilled_plugins.engines.agent_cli.activation import SkillUse
from skilled_plugins.engines.agent_cli.faults import unreachable
from skilled_plugins.engines.agent_cli.named_files import naming_variables
from skilled_plugins.engines.agent_cli.program import Cli
from skilled_plugins.engines.agent_cli.stream import Stream
from skilled_plugins.engines.agent_cli.turn import Turn, reply, run

_COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


class CliSession(ABC):
    """Runs a CLI once for each turn, with its settings in the sandbox's home.

    A subclass sets `cli` and `stream`, and writes `_argv`, `_env` and `_files`.
    """

    cli: ClassVar[Cli]
    stream: ClassVar[type[Stream]]
    noise: ClassVar[re.Pattern[bytes] | None] = None
    """What the CLI prints on standard error that says nothing about a trial."""

    def __init__(self, sandbox: Sandbox, task: Task, account: Callable[[], Account], confined: bool) -> None:
        self._sandbox, self._task, self._account, self._confined = sandbox, task, account, confined
        self._servers = mcp.prepare(task.mcp_servers, sandbox.home)
        self._skill = SkillUse(sandbox, task)
        self._written = Tree()
        self._counted = Usage()
        self._id: str | None = None
        """The CLI's name for the conversation, once there is one to resume."""

    def send(self, message: str, timeout: float) -> Reply:
        account = self._set_up_home()
        turn = Turn(self.cli.title, self._task, self._skill, self._confined, answered=bool(self._id))
        turn.unreachable = unreachable(account.endpoint, self._sandbox.on_host or self._task.limited_network)
        stream = self.stream(turn)
        done = self._run(self._command(account, self._argv(account), self._stdin(message), timeout), stream)
        done = replace(done, stderr=self.noise.sub(b"", done.stderr)) if self.noise else done
        self._id = stream.session_id or self._id
        return reply(turn, done, timeout, self._close(stream, done))

    def ask(self, *arguments: str, stdin: str = "") -> Completed:
        """Run the CLI as this conversation is set up, for something other than a turn."""
        return self._sandbox.exec(self._command(self._set_up_home(), [self.cli.command, *arguments], stdin, 30))

    @abstractmethod
    def _argv(self, account: Account) -> list[str]:
        """The command line of the next turn."""

    @abstractmethod
    def _env(self, account: Account) -> dict[str, str]:
        """The CLI's own variables. The user's, the account's and the MCP servers' are added."""

    @abstractmethod
    def _files(self, account: Account) -> Tree:
        """The CLI's settings, by their paths in the home folder. Those of the account and the MCP servers are added."""

    def _stdin(self, message: str) -> str:
        return message

    def _run(self, command: Command, stream: Stream) -> Completed:
        return run(self._sandbox, command, stream.turn, stream.read, stream.read_log)

    def _close(self, stream: Stream, done: Completed) -> Usage:
        """The CLI has ended, and its files can be read. Returns what the turn consumed."""
        return stream.close(done)

    def _confine(self, command: Command) -> Command:
        """On the bare host."""
        return confinement.for_trial(command, self._sandbox, self._task)

    @property
    def _pictures(self) -> Sequence[SentPicture]:
        """Those that go with the next message."""
        return () if self._id else self._task.pictures

    def _picture_files(self, folder: str = ".skilled") -> dict[str, File]:
        """The same, for a CLI that attaches files."""
        return {
            f"{folder}/picture-{number}.{each.media_type.removeprefix('image/')}": File(each.data)
            for number, each in enumerate(self._pictures, 1)
        }

    def _judges_skills(self, folder: str) -> dict[str, File]:
        """Links to them from a folder of the home, for a judge that takes no Skill from its workspace."""
        root, folders = self._sandbox.workspace, self._task.skill_folders if self._task.output_schema else {}
        return {f"{folder}/{name}": File(f"{root}/{each}".encode(), "link") for name, each in folders.items()}

    def _preferred_variables(self, account: Account) -> dict[str, str]:
        """The user's own, which give way to the suite's."""
        own = account.preferences.variables
        return {name: value for name, value in own.items() if name not in self._task.variables}

    def _with_schema(self, message: str) -> str:
        """For a CLI that cannot be given a judge's schema in any other way."""
        if not (schema := self._task.output_schema):
            return message
        return f"{message}\n\nAnswer with JSON alone, fitting this schema: {json.dumps(schema)}"

    def _since_last_turn(self, so_far: Usage) -> Usage:
        """For a CLI whose counts run on through the conversation."""
        if not so_far.tokens:
            return so_far
        before, self._counted = self._counted, so_far
        counts = {name: max(getattr(so_far, name) - getattr(before, name), 0) for name in _COUNTS}
        cost = so_far.cost_usd and max(so_far.cost_usd - (before.cost_usd or 0), 0)
        return so_far.model_copy(update={**counts, "cost_usd": cost})

    def _at_least(self, recorded: Usage, so_far: Usage) -> Usage:
        """A turn's usage by records that the agent can edit, made up to the CLI's own count for the conversation."""
        counted = self._counted + recorded
        lacking = {name: max(getattr(so_far, name) - getattr(counted, name), 0) for name in _COUNTS}
        usage = recorded + so_far.model_copy(update=lacking) if any(lacking.values()) else recorded
        self._counted += usage
        return usage

    def _command(self, account: Account, argv: Sequence[str], stdin: str, timeout: float) -> Command:
        env = {
            **self._preferred_variables(account),
            **self._env(account),
            **naming_variables(account, self._sandbox.home),
            **account.env,
            **mcp.variables(self._servers),
        }
        command = Command(argv, env, stdin=stdin.encode(), timeout=timeout)
        return self._confine(command) if self._confined else command

    def _set_up_home(self) -> Account:
        """Bring the home folder up to date, since a login may be renewed between turns. Returns the account."""
        account = self._account()
        given = {"tmp": FOLDER, **account.files, **account.preferences.files, **mcp.home_files(self._servers)}
        if (files := Tree(given | self._files(account))) != self._written:
            self._sandbox.put(self._sandbox.home, files)
            self._written = files
        return account
