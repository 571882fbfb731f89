"""One conversation with Copilot."""

import json
import re
import signal
import uuid
from collections.abc import Callable
from dataclasses import replace
from typing import cast

from skilled.contract.tree import File, Tree
from skilled.contract.usage import Usage
from skilled.plugin import Command, Completed, Sandbox, Task
from skilled_plugins.engines.agent_cli.account import Account
from skilled_plugins.engines.agent_cli.program import Cli
from skilled_plugins.engines.agent_cli.session import CliSession
from skilled_plugins.engines.agent_cli.stream import Stream
from skilled_plugins.engines.copilot import settings
from skilled_plugins.engines.copilot.login import GITHUB, TOKEN, api_in_plain_http
from skilled_plugins.engines.copilot.record import DebugLog, Record, own_total
from skilled_plugins.engines.copilot.stream import CopilotStream

CLI = Cli(
    "Copilot",
    "copilot",
    "@github/copilot",
    lowest_version="1.0.102",
    key_variables=[TOKEN, "GH_TOKEN", "GITHUB_TOKEN", "COPILOT_PROVIDER_BASE_URL"],
    credential_advice=f"Run `copilot login`, or set {TOKEN}, or set COPILOT_PROVIDER_BASE_URL for another provider.",
)
_OPTIONS = (
    *("--output-format=json", "--allow-all", "--no-ask-user"),
    *("--disable-builtin-mcps", "--disable-client-telemetry", "--no-remote-export", "--log-level=debug"),
)
_READING_TOOLS = ("view", "grep", "rg", "glob")
# npm's launcher dies of an interrupt at once. `tee` stays until the CLI itself has written its record and gone.
_LAUNCH = 'trap "" INT; copy=$1; shift; { "$@"; echo $? >"$copy.code"; } | tee "$copy"; exit "$(cat "$copy.code")"'
_KILLED = re.compile(rb"^GitHub Copilot native binary at .* was terminated by signal (SIG\w+)", re.MULTILINE)


class CopilotSession(CliSession):
    """A conversation with Copilot. On standard input a prompt is only text, whatever it starts with."""

    cli, stream = CLI, CopilotStream

    def __init__(self, sandbox: Sandbox, task: Task, account: Callable[[], Account], confined: bool) -> None:
        super().__init__(sandbox, task, account, confined)
        self._servers = [settings.without_variables(server, sandbox.home) for server in self._servers]
        self._name = str(uuid.uuid4())
        self._record, self._log_folder = Record(sandbox, self._name), ""

    def rehearse(self) -> None:
        """Have the CLI record what it would tell the model. Its address here is one that no request can go to."""
        account = self._set_up_home()
        env = {"COPILOT_PROVIDER_BASE_URL": "file:///", "COPILOT_OFFLINE": "true"}
        account = replace(account, model=account.model or "none", env=env)
        command = self._command(account, self._argv(account), "Hello", timeout=60)
        self._sandbox.exec(replace(command, on_line=lambda line: 0 if b'"model.call_failure"' in line else None))

    def _argv(self, account: Account) -> list[str]:
        task, home = self._task, self._sandbox.home
        self._log_folder = f"{home}/.copilot/logs/{uuid.uuid4()}"
        values = {
            "session-id": self._name,
            "log-dir": self._log_folder,
            "model": account.model,
            "reasoning-effort": account.suite_effort,
            "secret-env-vars": TOKEN not in task.variables and TOKEN,
            "excluded-tools": task.limited_network and "web_search",
        }
        options = [*_OPTIONS, *(f"--{name}={value}" for name, value in values.items() if value)]
        options += [f"--attachment={home}/{path}" for path in self._picture_files()]
        if task.output_schema:
            # What is in a judge's workspace is material, so none of it may act as an instruction.
            tools = [*_READING_TOOLS, *["skill"] * bool(task.skill_folders)]
            options += ["--no-custom-instructions", f"--available-tools={','.join(tools)}"]
        return ["sh", "-c", _LAUNCH, "sh", f"{home}/{settings.OUTPUT_COPY}", CLI.command, *options]

    def _env(self, account: Account) -> dict[str, str]:
        env = {"COPILOT_HOME": f"{self._sandbox.home}/.copilot", "COPILOT_AUTO_UPDATE": "false"}
        return env | (api_in_plain_http() if self._task.limited_network and account.provider == GITHUB else {})

    def _files(self, account: Account) -> Tree:
        texts = {
            ".copilot/settings.json": json.dumps(settings.trial_settings(self._sandbox, self._task, account)),
            ".copilot/mcp-config.json": json.dumps(settings.mcp_settings(self._servers)),
            settings.OUTPUT_COPY: "",
        }
        files = {path: File(text.encode()) for path, text in texts.items()}
        return Tree(files | self._picture_files() | self._judges_skills(".copilot/skills"))

    def _stdin(self, message: str) -> str:
        return self._with_schema(message)

    def _run(self, command: Command, stream: Stream) -> Completed:
        """When a signal ends the CLI, npm's launcher exits with 1, as if the set-up were at fault."""
        done = super()._run(command, stream)
        killed = _KILLED.search(done.stderr) if done.exit_code == 1 else None
        return replace(done, exit_code=128 + getattr(signal, killed[1].decode(), 0)) if killed else done

    def _close(self, stream: Stream, done: Completed) -> Usage:
        stream, log = cast(CopilotStream, stream), DebugLog(self._sandbox, self._log_folder)
        stream.recorded, stream.served = self._record.new_events(), log.served
        usage, turn = stream.close(done), stream.turn
        turn.version = self._record.version
        if turn.fault and turn.fault.cause == "outage":
            turn.fault = turn.fault.model_copy(update={"retry_after_seconds": log.asked_wait})
        return self._at_least(usage, own_total(stream.recorded))
