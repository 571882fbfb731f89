"""One conversation with Codex."""

import json
import re
from collections.abc import Callable
from dataclasses import replace

from skilled.contract.tree import File, Tree
from skilled.plugin import Command, Completed, Reply, Sandbox, Task
from skilled_plugins.engines.agent_cli import mcp
from skilled_plugins.engines.agent_cli.account import Account
from skilled_plugins.engines.agent_cli.program import Cli
from skilled_plugins.engines.agent_cli.session import CliSession
from skilled_plugins.engines.agent_cli.turn import reply, run
from skilled_plugins.engines.codex import config
from skilled_plugins.engines.codex.confinement import permissions
from skilled_plugins.engines.codex.rollout import Rollouts
from skilled_plugins.engines.codex.stream import CodexStream

CLI = Cli("Codex", "codex", "@openai/codex", lowest_version="0.177.3")
SKILLS = ".agents/skills"
_SCHEMA = ".skilled/schema.json"
_NOISE = re.compile(
    rb"WARNING: proceeding, even though we could not create PATH aliases.*\n?|\S+ +(?:TRACE|INFO) codex_otel\S+ .*\n?"
)


class CodexSession(CliSession):
    """A conversation with Codex."""

    def __init__(self, sandbox: Sandbox, task: Task, account: Callable[[], Account], confined: bool) -> None:
        super().__init__(sandbox, task, account, confined)
        self._rollouts = Rollouts(sandbox)

    def send(self, message: str, timeout: float) -> Reply:
        account = self._set_up_home()
        turn = self._new_turn(CLI.title, account)
        stream = CodexStream(turn)
        command = Command(self._argv(), self._env(account), stdin=message.encode(), timeout=timeout)
        done = run(self._sandbox, command, turn, stream.read, stream.read_log)
        done = replace(done, stderr=_NOISE.sub(b"", done.stderr))
        self._id = stream.thread_id or self._id
        usage = self._rollouts.read(turn, self._id)
        stream.close(done.stderr.decode(errors="replace"))
        return reply(turn, done, timeout, usage)

    def print_prompt(self) -> Completed:
        """What the model would be told, as JSON. It is not called."""
        return self.debug("prompt-input")

    def debug(self, subject: str) -> Completed:
        """Run `codex debug` as this conversation is set up."""
        account = self._set_up_home()
        return self._sandbox.exec(Command([CLI.command, "debug", subject], self._env(account), timeout=30))

    def _argv(self) -> list[str]:
        schema = [f"--output-schema={self._sandbox.home}/{_SCHEMA}"] if self._task.output_schema else []
        resume = ["resume", self._id] if self._id else []
        pictures = [f"--image={self._sandbox.home}/{path}" for path in self._picture_files()]
        return [CLI.command, "exec", *pictures, "--json", "--skip-git-repo-check", *schema, *resume, "-"]

    def _picture_files(self) -> dict[str, File]:
        return {
            f".skilled/picture-{number}.{each.media_type.removeprefix('image/')}": File(each.data)
            for number, each in enumerate(self._pictures, 1)
        }

    def _env(self, account: Account) -> dict[str, str]:
        wanted = config.STEP_LOG if self._task.stop_on_activation else config.LOG
        log = {name: value for name, value in wanted.items() if name not in self._task.variables}
        return {**config.variables(self._sandbox), **log, **account.env, **mcp.variables(self._servers)}

    def _files(self, account: Account) -> Tree:
        schema = self._task.output_schema
        settings = config.trial_config(self._task, account, self._servers)
        files = config.home_files(settings | permissions(self._confined, bool(schema), self._task.hidden_paths))
        if schema:
            files[_SCHEMA] = File(json.dumps(schema).encode())
        files |= self._picture_files()
        return Tree(files | account.files | account.preferences.files | mcp.home_files(self._servers))
