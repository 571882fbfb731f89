"""One conversation with Qwen Code: its command line, files and variables."""

import json
import re
from collections.abc import Callable
from typing import Any

from skilled.contract.evidence import Cause, FaultError
from skilled.contract.tree import File, Tree
from skilled.contract.usage import Usage
from skilled.plugin import Command, Completed, Reply, Sandbox, Task
from skilled_plugins.engines.agent_cli import mcp
from skilled_plugins.engines.agent_cli.account import Account
from skilled_plugins.engines.agent_cli.program import Cli
from skilled_plugins.engines.agent_cli.session import CliSession
from skilled_plugins.engines.agent_cli.stream import Stream
from skilled_plugins.engines.agent_cli.turn_limit import cli_turn_limit
from skilled_plugins.engines.agent_cli.upward_search import limit_upward_search
from skilled_plugins.engines.qwen_code import project, settings
from skilled_plugins.engines.qwen_code.chat_records import ChatRecords
from skilled_plugins.engines.qwen_code.stream import QwenStream

CLI = Cli(
    "Qwen Code",
    "qwen",
    "@qwen-code/qwen-code",
    lowest_version="0.35.1",
    protocol="openai",
    key_variables=["DASHSCOPE_API_KEY", "OPENAI_API_KEY"],
    credential_advice=(
        "Set DASHSCOPE_API_KEY, or OPENAI_API_KEY with OPENAI_BASE_URL, or name a model such as openai/NAME for "
        "OPENAI_API_KEY alone. A login to a Qwen account cannot be lent to trials."
    ),
)
_PICTURES = ".qwen/tmp"
"""The CLI attaches only files that lie in the workspace."""
OWN_PATHS = (".qwen/.env", ".qwen/tmp")
_ENV = {
    "QWEN_CODE_NO_RELAUNCH": "true",
    "QWEN_CODE_SUPPRESS_YOLO_WARNING": "1",
    "QWEN_CODE_MODELS_DEV_REFRESH": "off",
    "QWEN_USAGE_STATISTICS_ENABLED": "false",
    "QWEN_TELEMETRY_ENABLED": "false",
}
# No setting stops it loading the first .env on the way up from the workspace, so that one has to be empty.
_WITHOUT_DOTENV = """
folder=$(pwd -P)
while [ ! -e .qwen/.env ]; do
    if [ -e "$folder/.env" ] || [ -e "$folder/.qwen/.env" ]; then mkdir -p .qwen && : > .qwen/.env || exit; fi
    [ -n "$folder" ] || break
    folder=${folder%/*}
done
exec "$@"
"""
_VERBATIM = "skilled-verbatim"
"""A command whose argument goes to the model as it is. In a plain prompt, `/` runs a command and `@` names a file."""
_READING_TOOLS = ("read_file", "glob", "grep_search")
_NOT_FOR_A_JUDGE = (
    *("agent", "list_agents", "send_message", "task_stop", "tool_search", "tool_call", "web_search"),
    *("enter_worktree", "exit_worktree", "get_goal", "update_goal", "record_artifact", "report_findings"),
    *("get_context_remaining", "prune_tool_result"),
)
"""`--core-tools` has no effect on these."""
_NOISE = re.compile(
    rb"(?m)^(?:Warning: Node\.js \S+ can cause high temporary memory|Approval mode overridden"
    rb"|\(node:\d+\) \[SIMPLE_GIT_|\(Use `node --trace-warnings).*\n?|^Usage: qwen (?s:.*)"
)


class QwenSession(CliSession):
    """A conversation with Qwen Code."""

    cli, stream, noise = CLI, QwenStream, _NOISE

    def __init__(self, sandbox: Sandbox, task: Task, account: Callable[[], Account], confined: bool) -> None:
        super().__init__(sandbox, task, account, confined)
        self._own, self._records = f"{sandbox.home}/.skilled", ChatRecords(sandbox)
        limit_upward_search(sandbox, ".qwen", "QWEN.md", "AGENTS.md")
        if pictures := self._picture_files(_PICTURES):
            sandbox.put(sandbox.workspace, Tree(pictures))

    def send(self, message: str, timeout: float) -> Reply:
        if not self._task.output_schema and (conflict := next(project.conflicts(self._sandbox, self._task), None)):
            cause: Cause = "infrastructure" if self._id else "setup"
            raise FaultError(cause, f"{CLI.title}: the workspace's {conflict}. Remove it")
        self._records.called = self._skill_called(message)
        return super().send(message, timeout)

    def _skill_called(self, message: str) -> str | None:
        command = re.match(r"\s*/(\S+)", message)
        return command[1] if command and command[1] in self._task.skill_folders else None

    def _stdin(self, message: str) -> str:
        is_special = message.lstrip().startswith("/") or "@" in message or self._pictures
        return f"/{_VERBATIM} {message}" if is_special and not self._skill_called(message) else message

    def _argv(self, account: Account) -> list[str]:
        servers = [server.name for server in self._servers]
        options = {
            "output-format": "stream-json",
            "auth-type": account.settings.get("auth_type"),
            "model": account.model,
            "resume": self._id,
            "max-session-turns": cli_turn_limit(self._task),
            "mcp-config": servers and f"{self._own}/mcp.json",
            # An empty list would allow every server that a fixture names.
            "allowed-mcp-server-names": ",".join(servers) or _VERBATIM,
            "exclude-tools": self._task.limited_network and "web_search",
            **(self._judge_options() if self._task.output_schema else {"approval-mode": "yolo"}),
        }
        argv = [CLI.command, *(f"--{key}={value}" for key, value in options.items() if value)]
        return argv if self._task.output_schema else ["sh", "-c", _WITHOUT_DOTENV, "sh", *argv]

    def _judge_options(self) -> dict[str, str]:
        return {
            "approval-mode": "default",
            "core-tools": ",".join(_READING_TOOLS),
            "exclude-tools": ",".join(_NOT_FOR_A_JUDGE) + ",skill" * (not self._task.skill_folders),
            "system-prompt": f"Do as the user asks. Your working directory is {self._sandbox.workspace}.",
            "json-schema": json.dumps(self._task.output_schema),
        }

    def _env(self, account: Account) -> dict[str, str]:
        # Each trial would fill Node's cache anew, which only a later turn could gain from.
        cache = {} if self._task.multi_turn else {"NODE_DISABLE_COMPILE_CACHE": "1"}
        return _ENV | cache | {"BASH_ENV": f"{self._own}/shell.sh"}

    def _files(self, account: Account) -> Tree:
        hidden = {*account.env, *mcp.variables(self._servers)} - {*self._task.variables}
        servers = {server.name: _server_entry(server, hidden) for server in self._servers}
        attached = "".join(f"@{{{path}}}" for path in self._picture_files(_PICTURES))
        texts = {
            ".qwen/settings.json": json.dumps(settings.for_trial(self._task, account)),
            f".qwen/commands/{_VERBATIM}.md": f"---\ndisable-model-invocation: true\n---\n{attached}{{{{args}}}}",
            # Only in the agent's shell, since `qwen` itself may be a script.
            ".skilled/shell.sh": f'[ -z "$QWEN_CODE" ] || unset BASH_ENV {" ".join(sorted(hidden))}\n',
            ".skilled/mcp.json": json.dumps({"mcpServers": servers}),
        }
        files = {path: File(text.encode()) for path, text in texts.items()}
        return Tree(files | self._judges_skills(".qwen/skills"))

    def _run(self, command: Command, stream: Stream) -> Completed:
        done = super()._run(command, stream)
        self._records.read(stream.turn, done, command.timeout)
        return done

    def _close(self, stream: Stream, done: Completed) -> Usage:
        """The CLI's totals begin with what it finds in the records, which lack its errands in earlier turns."""
        streamed, earlier = stream.close(done), self._counted
        usage = self._records.check(self._since_last_turn(streamed) if streamed.status == "reported" else streamed)
        self._counted = earlier + (self._records.usage or Usage())
        return usage


def _server_entry(server: mcp.Server, hidden: set[str]) -> dict[str, Any]:
    if server.url:
        return {"httpUrl": server.url, "headers": {key: server.env[name] for key, name in server.headers.items()}}
    withheld = dict.fromkeys(sorted(hidden - {*server.env}), "") | {"BASH_ENV": ""}
    return {"command": server.argv[0], "args": server.argv[1:], "env": withheld}
