"""The `local` transport: a command in the sandbox."""

import json
import posixpath
from collections.abc import Mapping

from skilled.contract.evidence import FaultError
from skilled.contract.identity import digest
from skilled.contract.tree import FOLDER, File, Tree, is_inside
from skilled.errors import SkilledError
from skilled.plugin import Command, Sandbox, Task, get_file
from skilled.plugin.files import MIB
from skilled.plugin.output import MAX_OUTPUT_BYTES
from skilled_plugins.engines.custom.placeholders import Values, fill, is_fixed
from skilled_plugins.engines.custom.result import SessionResult, read_result
from skilled_plugins.engines.custom.settings import OUTPUT_FILE, SCRIPT_ENDINGS, CustomSettings, LocalCommand

MAX_ARGUMENT_BYTES = 128 * 1024 - 256  # Linux's limit for one argument or variable.
# Fails if the program is absent, and prints a checksum if it is a script. A binary may be large.
_FIND = """
if [ "$2" = script ]; then cksum <"$1"; exit; fi
found=$(command -v -- "$1") || exit 1
case $found in /*) [ -x "$found" ] || exit 1; if [ "$(head -c 2 "$found")" = "#!" ]; then cksum <"$found"; fi; esac
"""


def output_file(settings: CustomSettings, local: LocalCommand) -> str | None:
    return local.output_file or (OUTPUT_FILE if "output_file" in settings.placeholders else None)


def host_programs(local: LocalCommand, kwargs: Values) -> dict[str, str]:
    """The command and the script that it runs, where they do not come from the suite or the workspace."""
    command, *args = (fill(word, kwargs) if is_fixed(word) else "" for word in (local.command, *local.args))
    script = next((word for word in args if word.endswith(SCRIPT_ENDINGS)), "")
    on_host = command.startswith("/") or (command and "/" not in command)
    return ({command: "command"} if on_host else {}) | ({script: "script"} if script.startswith("/") else {})


def check_programs(local: LocalCommand, kwargs: Values, sandbox: Sandbox, env: Mapping[str, str]) -> str:
    """Returns a fingerprint of the agent's own code."""
    sums = [File(data).sha256 for data in local.carried.values()]
    for name, role in host_programs(local, kwargs).items():
        done = sandbox.exec(Command(["sh", "-c", _FIND, "sh", name, role], env=env))
        if done.exit_code:
            raise SkilledError(f"the custom engine's {role} '{name}' was not found in the sandbox, or cannot be run")
        sums.append(done.stdout.decode(errors="replace"))
    return digest(sums)


def call(
    settings: CustomSettings, local: LocalCommand, sandbox: Sandbox, task: Task, values: Values, timeout: float
) -> SessionResult:
    result_path = output_file(settings, local)
    files = Tree({local.input_file: File(json.dumps(values["session_input"], ensure_ascii=False).encode())})
    if result_path and values["session_id"]:
        files[result_path] = File()  # The last turn's answer must not pass for this one's.
    elif local.output_file and get_file(sandbox, f"{sandbox.workspace}/{local.output_file}"):
        raise FaultError("infrastructure", f"the output_file {local.output_file} is there before the agent has run")
    elif result_path and "/" in result_path:
        files[posixpath.dirname(result_path)] = FOLDER
    sandbox.put(sandbox.workspace, files)
    moved = _put_programs(local, sandbox, task)
    argv = [moved.get(word) or _fitting(fill(word, values)) for word in (local.command, *local.args)]
    env = {name: _fitting(fill(value, values)) for name, value in settings.env.items()}
    cwd = posixpath.join(sandbox.workspace, fill(local.cwd, values)) if local.cwd else None
    done = sandbox.exec(Command(argv, env, cwd, timeout=timeout))
    if done.ended == "timeout":
        raise FaultError("timeout", f"the agent did not finish within {timeout:.3g} s (timeout)")
    if done.ended == "too_much_output":
        raise FaultError("agent", f"the agent printed more than the limit of {MAX_OUTPUT_BYTES // MIB} MiB")
    if done.exit_code in (126, 127) and not done.stdout:
        raise FaultError("setup", f"the custom engine's program could not be run: {done.complaint}")
    written = get_file(sandbox, f"{sandbox.workspace}/{result_path}") if result_path else None
    return read_result(
        written or done.stdout, settings.response_format, done.exit_code, done.stderr.decode(errors="replace")
    )


def _put_programs(local: LocalCommand, sandbox: Sandbox, task: Task) -> dict[str, str]:
    """Copy in the suite's programs that are not already there as part of the Skill. Returns their new paths."""
    at_root = "." in task.skill_folders.values()
    names = {
        word: f".agent/{posixpath.basename(word)}"
        for word in local.carried
        if not (
            at_root
            and local.starts_at_skill(word)
            and is_inside(word)
            and not posixpath.normpath(word).startswith("evals/")
        )
    }
    if names:
        sandbox.put(sandbox.home, Tree({name: File(local.carried[word], "executable") for word, name in names.items()}))
    return {word: f"{sandbox.home}/{name}" for word, name in names.items()}


def _fitting(text: str) -> str:
    if "\0" in text or len(text.encode()) > MAX_ARGUMENT_BYTES:
        reason = "holds a NUL" if "\0" in text else "is over 128 KiB"
        raise FaultError("infrastructure", f"an argument or variable {reason}; have the agent read ${{input_file}}")
    return text
