"""One conversation with Gemini CLI: its command line, variables and files."""

import json
import os
import posixpath
import re
from collections.abc import Callable

from skilled.contract.evidence import FaultError
from skilled.contract.tree import FOLDER, File, Tree
from skilled.contract.usage import Usage
from skilled.plugin import Completed, Reply, Sandbox, Task
from skilled_plugins.engines.agent_cli import mcp
from skilled_plugins.engines.agent_cli.account import Account
from skilled_plugins.engines.agent_cli.named_files import naming_variables
from skilled_plugins.engines.agent_cli.program import Cli
from skilled_plugins.engines.agent_cli.session import CliSession
from skilled_plugins.engines.agent_cli.stream import Stream
from skilled_plugins.engines.agent_cli.upward_search import folders_above
from skilled_plugins.engines.gemini import outcome, records, settings, tokens
from skilled_plugins.engines.gemini.message import COMMAND_PATH, PROMPT, command_file, kept_on_resume
from skilled_plugins.engines.gemini.stream import GeminiStream

CLI = Cli(
    "Gemini CLI",
    "gemini",
    "@google/gemini-cli",
    lowest_version="0.72.0",
    protocol="gemini",
    key_variables=["GEMINI_API_KEY"],
    credential_advice="Set GEMINI_API_KEY, or run `gemini` and sign in with Google.",
)
# It would start itself a second time, only to raise Node's limit on memory.
_ENV = {"GEMINI_CLI_NO_RELAUNCH": "true", "NO_BROWSER": "true"}
_WAIT_FOR_OUTPUT = (
    "--import=data:text/javascript,"
    "[process.stdout,process.stderr].map(each=>each._handle&&each._handle.setBlocking(true))"
)
"""The CLI exits without waiting for its last events to be read, so those that did not fit the pipe would be lost."""
_SHELL_START, _PICTURES = ".skilled/shell.sh", ".skilled/pictures"
_NOISE = re.compile(
    rb"^(YOLO mode is|\[STARTUP\]|Warning: .*color.* support|Ripgrep is not available|Usage: gemini (?s:.*)).*\n?",
    re.MULTILINE,
)
_DISCONNECTED = re.compile(r"(\S+): .* - Disconnected$", re.MULTILINE)


class GeminiSession(CliSession):
    """A conversation with Gemini CLI."""

    cli, stream, noise = CLI, GeminiStream, _NOISE

    def __init__(self, sandbox: Sandbox, task: Task, account: Callable[[], Account], confined: bool) -> None:
        super().__init__(sandbox, task, account, confined)
        self._records = records.Records(sandbox)
        self._message = ""
        if sandbox.on_host:
            # It loads the first of these on the way up from the workspace, which could be the user's own.
            sandbox.put(posixpath.dirname(sandbox.workspace), Tree({".gemini/.env": File()}))
        # In a turn, it passes over a server that refuses its credential without a word.
        remote = {server.name for server in self._servers if server.url}
        if remote and (down := remote.intersection(self._disconnected_servers())):
            raise FaultError("setup", f"{CLI.title}: cannot connect to the MCP server '{min(down)}'")

    def send(self, message: str, timeout: float) -> Reply:
        self._message = self._with_schema(kept_on_resume(message) if self._task.multi_turn else message)
        return super().send(message, timeout)

    def _argv(self, account: Account) -> list[str]:
        options = {
            "prompt": PROMPT,
            "output-format": "stream-json",
            "approval-mode": None if self._task.output_schema else "yolo",
            "record-responses": self._records.recording_path,
            # A fixture's settings would overrule the same list in ours.
            "allowed-mcp-server-names": ",".join(settings.allowed_servers(self._servers)),
            "model": account.model,
            "resume": self._id,
            "include-directories": f"{self._sandbox.home}/{_PICTURES}" if self._pictures else None,
        }
        flags = ["--raw-output", "--accept-raw-output-risk"]  # Or it would take escape sequences out of the answer.
        return [CLI.command, *flags, *(f"--{name}={value}" for name, value in options.items() if value)]

    def _stdin(self, message: str) -> str:
        return ""

    def _env(self, account: Account) -> dict[str, str]:
        usual = {"BASH_ENV": f"{self._sandbox.home}/{_SHELL_START}", "NODE_OPTIONS": _WAIT_FOR_OUTPUT}
        start = {name: value for name, value in usual.items() if name not in self._task.variables}
        # From a workspace that it does not trust, it takes no settings, instructions or Skills.
        trust = {"GEMINI_CLI_TRUST_WORKSPACE": "false" if self._task.output_schema else "true"}
        git = {"GEMINI_PROMPT_GIT": "false"} if self._is_in_outer_repository else {}
        log = {"GEMINI_DEBUG_LOG_FILE": f"{self._sandbox.home}/{records.FOLDER}/{records.DEBUG_LOG}"}
        return _ENV | trust | git | log | start | settings.server_variables(self._servers)

    def _files(self, account: Account) -> Tree:
        ours = {*self._env(account), *account.env, *naming_variables(account, ""), *mcp.variables(self._servers)}
        hidden = " ".join(sorted(name for name in ours - {*self._task.variables} if "proxy" not in name.lower()))
        chosen = settings.trial_settings(self._task, account, self._servers, self._is_in_outer_repository)
        pictures = self._picture_files(_PICTURES)
        captions = {
            f"{self._sandbox.home}/{path}": each.name for path, each in zip(pictures, self._pictures, strict=True)
        }
        files = {
            COMMAND_PATH: command_file(self._message, captions),
            ".gemini/settings.json": File(json.dumps(chosen).encode()),
            ".gemini/policies/skilled.toml": File(settings.tool_rules(self._task).encode()),
            # Only in the agent's shell, since `gemini` itself may be a script.
            _SHELL_START: File(f'[ -z "$GEMINI_CLI" ] || unset {hidden}\n'.encode()),
            records.FOLDER: FOLDER,
        }
        return Tree(files | pictures | self._judges_skills(".agents/skills"))

    def _close(self, stream: Stream, done: Completed) -> Usage:
        assert isinstance(stream, GeminiStream)
        turn = stream.turn
        if stream.has_mcp_trouble and (down := self._disconnected_servers()):
            turn.fail("setup", f"the MCP server '{down[0]}' did not start")
        try:
            record = self._records.read(stream.has_delegated)
            stream.complete(record.calls, record.subagent_calls)
            outcome.settle(stream, record, done.stderr.decode(errors="replace"))
            usage = tokens.turn_usage(stream, record)
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            turn.fail("infrastructure", f"cannot read its records ({error!r})")
            usage = Usage()
        is_cut_off = turn.started and not stream.result and (done.ended, done.exit_code) == ("exited", 0)
        if is_cut_off and "NODE_OPTIONS" in self._task.variables:
            turn.fail("infrastructure", "its last events were lost, which can happen when a suite sets NODE_OPTIONS")
        stream.close(done)
        return usage

    @property
    def _is_in_outer_repository(self) -> bool:
        """The CLI takes any `.git` above the workspace for the workspace's own, even an empty one."""
        if not self._sandbox.on_host or os.path.exists(f"{self._sandbox.workspace}/.git"):
            return False
        return any(os.path.exists(f"{folder}/.git") for folder in folders_above(self._sandbox))

    def _disconnected_servers(self) -> list[str]:
        """The CLI starts or calls each one to find out. During a turn it does not say which has failed."""
        done = self.ask("mcp", "list")
        return _DISCONNECTED.findall((done.stdout + done.stderr).decode(errors="replace"))
