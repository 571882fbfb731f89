"""What the sandboxes that start from an image have in common."""

import os
import posixpath
from collections.abc import Callable

from skilled.contract.tree import File
from skilled.errors import SkilledError
from skilled.plugin import Command, Completed, Environment, Program, Say
from skilled.plugin.files import MIB
from skilled_plugins.skills.scripts import is_script

RunCommand = Callable[[Command], Completed]
HOME = "/home/skilled"
INSTALL_SECONDS = 1800
NOT_FOUND = 127
MAX_SCRIPT_BYTES = 16 * MIB


def workspace_in_image(settings: Environment) -> str:
    workspace = posixpath.normpath("/" + settings.workspace_mount.lstrip("/"))
    if posixpath.commonpath([workspace, HOME]) in (workspace, HOME):
        raise ValueError(f"workspace_mount must lie apart from the agent's home folder, {HOME}")
    return workspace


def script(program: Program) -> File | None:
    """The host's file, if the program is a plain script, which would work on another system."""
    path = program.name
    if not (os.path.isabs(path) and os.path.isfile(path)) or os.path.getsize(path) > MAX_SCRIPT_BYTES:
        return None
    with open(path, "rb") as stream:
        file = File(stream.read(), "executable")
    # Any other file that a command names could be a key or a settings file, which must not get into an image.
    return file if is_script(path, file) and b"\0" not in file.data else None


def provide(program: Program, run: RunCommand, run_as_root: RunCommand, settings: Environment, say: Say) -> None:
    """Copy or install the program if the image lacks it. Set-up steps may yet add it; the engine has the last word."""
    if _is_present(program, run):
        return
    if file := script(program):
        copy = 'mkdir -p "${1%/*}/" && cat >"$1" && chmod 755 "$1"'
        added = run_as_root(Command(["sh", "-c", copy, "sh", program.name], stdin=file.data))
    elif program.install:
        say(f"Installing {program.name}: {program.install}")
        # Its caches must not land in the agent's home folder.
        added = run_as_root(Command(["sh", "-c", program.install], {"HOME": "/root"}, "/", timeout=INSTALL_SECONDS))
    elif os.path.isabs(program.name) and not settings.setup_steps:
        fix = "Name a command that the image has in place of this machine's, or use --sandbox bubblewrap"
        raise SkilledError(f"the image {settings.image} does not have {program.name}. {fix}.")
    else:
        return
    if added.exit_code == NOT_FOUND and settings.setup_steps:
        return
    if added.exit_code or not _is_present(program, run):
        reason = added.complaint if added.exit_code else "the image's user cannot reach it afterwards"
        raise SkilledError(f"cannot add {program.name} to the image {settings.image}: {reason}. Use one that has it.")


def _is_present(program: Program, run: RunCommand) -> bool:
    look = 'test -r "$1"' if os.path.isabs(program.name) else 'command -v "$1"'
    return run(Command(["sh", "-c", look, "sh", program.name])).exit_code == 0
