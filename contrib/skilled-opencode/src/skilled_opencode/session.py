"""One conversation with opencode."""

import json
from dataclasses import replace

from skilled.contract.tree import FOLDER, Tree
from skilled.plugin import Command, Reply, Sandbox, Task
from skilled.plugin.credentials import Access
from skilled_opencode import config
from skilled_opencode.stream import Stream
from skilled_plugins.engines.agent_cli import confinement, mcp
from skilled_plugins.engines.agent_cli.activation import SkillUse, misplaced
from skilled_plugins.engines.agent_cli.program import Cli
from skilled_plugins.engines.agent_cli.turn import Turn, reply, run

CLI = Cli("opencode", "opencode", "opencode-ai")


class OpenCodeSession:
    """A conversation with opencode, which runs the CLI once for each turn."""

    def __init__(self, sandbox: Sandbox, task: Task, access: Access, effort: str | None, confined: bool) -> None:
        self._sandbox, self._task, self._effort, self._confined = sandbox, task, effort, confined
        servers = mcp.prepare(task.mcp_servers, sandbox.home)
        sandbox.put(sandbox.home, Tree({"tmp": FOLDER, **config.home_files(), **mcp.home_files(servers)}))
        self._env = config.variables(sandbox, task, access, servers)
        self._skill = SkillUse(sandbox, task)
        self._id: str | None = None

    def send(self, message: str, timeout: float) -> Reply:
        turn = Turn(CLI.title, self._task, self._skill, self._confined, answered=bool(self._id))
        turn.warnings += misplaced(self._task, *config.SKILL_FOLDERS)
        stream = Stream(turn)
        # Without a title it pays the model for one.
        argv = [CLI.command, "run", "--format=json", f"--session={self._id}" if self._id else "--title=trial"]
        argv += [f"--variant={self._effort}"] if self._effort else []
        command = Command(argv, self._env, stdin=self._prompt(message).encode(), timeout=timeout)
        if self._confined:
            command = confinement.for_trial(command, self._sandbox, self._task)
        done = run(self._sandbox, command, turn, stream.read)
        stream.close()
        self._id = stream.session or self._id
        # It exits 1 after any error, even one that it got over.
        return reply(turn, replace(done, exit_code=0) if turn.finished else done, timeout, stream.usage)

    def _prompt(self, message: str) -> str:
        if not self._task.output_schema:
            return message
        return f"{message}\n\nAnswer with JSON alone, fitting this schema: {json.dumps(self._task.output_schema)}"
