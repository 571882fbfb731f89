"""One conversation with Codex."""

import json
import re
from collections.abc import Callable

from skilled.contract.tree import File, Tree
from skilled.contract.usage import Usage
from skilled.plugin import Command, Completed, Sandbox, Task
from skilled_plugins.engines.agent_cli import confinement
from skilled_plugins.engines.agent_cli.account import Account
from skilled_plugins.engines.agent_cli.program import Cli
from skilled_plugins.engines.agent_cli.session import CliSession
from skilled_plugins.engines.agent_cli.stream import Stream
from skilled_plugins.engines.codex import config
from skilled_plugins.engines.codex.confinement import permissions
from skilled_plugins.engines.codex.rollout import Rollouts
from skilled_plugins.engines.codex.stream import CodexStream

CLI = Cli(
    "Codex",
    "codex",
    "@openai/codex",
    lowest_version="0.177.3",
    protocol="openai",
    key_variables=["CODEX_API_KEY"],
    credential_advice="Set OPENAI_API_KEY, or run `codex login`.",
)
SKILLS = ".agents/skills"
_SCHEMA = ".skilled/schema.json"
_NOISE = re.compile(
    rb"WARNING: proceeding, even though we could not create PATH aliases.*\n?|\S+ +(?:TRACE|INFO) codex_otel\S+ .*\n?"
)


class CodexSession(CliSession):
    """A conversation with Codex."""

    cli, stream, noise = CLI, CodexStream, _NOISE

    def __init__(self, sandbox: Sandbox, task: Task, account: Callable[[], Account], confined: bool) -> None:
        super().__init__(sandbox, task, account, confined)
        self._rollouts = Rollouts(sandbox)
        # Told to hide a path itself, Codex reads its start-up files through a confined helper, which takes a second.
        self._is_masked = confined and bool(task.hidden_paths) and confinement.can_nest(sandbox)

    def _close(self, stream: Stream, done: Completed) -> Usage:
        usage = self._rollouts.read(stream.turn, self._id)
        return self._at_least(usage, stream.close(done))

    def _confine(self, command: Command) -> Command:
        """It has a sandbox of its own, which its settings turn on."""
        return confinement.hiding(command, self._task.hidden_paths) if self._is_masked else command

    def _argv(self, account: Account) -> list[str]:
        schema = [f"--output-schema={self._sandbox.home}/{_SCHEMA}"] if self._task.output_schema else []
        resume = ["resume", self._id] if self._id else []
        pictures = [f"--image={self._sandbox.home}/{path}" for path in self._picture_files()]
        return [CLI.command, "exec", *pictures, "--json", "--skip-git-repo-check", *schema, *resume, "-"]

    def _env(self, account: Account) -> dict[str, str]:
        wanted = config.STEP_LOG if self._task.stop_on_activation else config.LOG
        log = {name: value for name, value in wanted.items() if name not in self._task.variables}
        return config.variables(self._sandbox) | log

    def _files(self, account: Account) -> Tree:
        schema = self._task.output_schema
        settings = config.trial_config(self._task, account, self._servers)
        hidden = () if self._is_masked else self._task.hidden_paths
        files = config.home_files(settings | permissions(self._confined, bool(schema), hidden))
        if schema:
            files[_SCHEMA] = File(json.dumps(schema).encode())
        return Tree(files | self._picture_files())
