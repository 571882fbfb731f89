"""What a conversation with Claude Code and one with Codex have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from skilled.contract.file import SentPicture
from skilled.contract.tree import Tree
from skilled.plugin import Sandbox, Task
from skilled_plugins.engines.agent_cli import mcp
from skilled_plugins.engines.agent_cli.account import Account
from skilled_plugins.engines.agent_cli.activation import SkillUse
from skilled_plugins.engines.agent_cli.faults import unreachable
from skilled_plugins.engines.agent_cli.turn import Turn


class CliSession(ABC):
    """The base of a conversation that runs a CLI once for each turn, with its settings in the sandbox's home."""

    def __init__(self, sandbox: Sandbox, task: Task, account: Callable[[], Account], confined: bool) -> None:
        self._sandbox, self._task, self._account, self._confined = sandbox, task, account, confined
        self._servers = mcp.prepare(task.mcp_servers, sandbox.home)
        self._skill = SkillUse(sandbox, task)
        self._written = Tree()
        self._id: str | None = None

    @abstractmethod
    def _files(self, account: Account) -> Tree:
        """The CLI's settings and credentials, by their paths in the home folder."""

    @property
    def _pictures(self) -> Sequence[SentPicture]:
        """Those that go with the next message."""
        return () if self._id else self._task.pictures

    def _set_up_home(self) -> Account:
        """Bring the home folder up to date, since a login may be renewed between turns. Returns the account."""
        account = self._account()
        if (files := self._files(account)) != self._written:
            self._sandbox.put(self._sandbox.home, files)
            self._written = files
        return account

    def _new_turn(self, title: str, account: Account) -> Turn:
        turn = Turn(title, self._task, self._skill, self._confined, answered=bool(self._id))
        turn.unreachable = unreachable(account.endpoint, self._sandbox.on_host)
        return turn
