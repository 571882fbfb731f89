"""Finding out whether an agent's CLI can work in a sandbox."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from skilled.errors import SkilledError
from skilled.plugin import Block, Command, Program, Sandbox

MAX_HIDDEN_PATHS = 200


def caches(folder: str) -> dict[str, str]:
    """A confined agent cannot write to its home, where package managers keep their downloads."""
    return {"XDG_CACHE_HOME": f"{folder}/cache", "npm_config_cache": f"{folder}/npm"}


def paths_to_hide(paths: Sequence[str]) -> list[str]:
    """As many as a CLI can mask for each command that it runs, folders first. A missing one it might create."""
    return sorted(filter(os.path.exists, paths), key=os.path.isfile)[:MAX_HIDDEN_PATHS]


class Options(Block):
    """The `kwargs` of an engine that drives a CLI."""

    bypass_sandbox: bool = False
    """On the bare host, let the agent write outside its workspace."""

    def confines(self, sandbox: Sandbox) -> bool:
        return sandbox.on_host and not self.bypass_sandbox


@dataclass(frozen=True)
class Cli:
    """An agent's command-line program, and the versions of it that work."""

    title: str
    command: str
    package: str
    lowest_version: str = "0.0.0"
    """Older ones run, and give wrong or incomplete results."""
    protocol: str | None = None
    """How it talks to a model, unless its account says otherwise."""
    key_variables: Sequence[str] = ()
    """The variables from which the CLI itself would take a credential."""
    credential_advice: str = ""
    """A sentence that says how to give it one."""

    def program(self, version: str | None) -> Program:
        # npm would also take a URL or another package's name here, and run that package's scripts.
        if version and not re.fullmatch(r"v?\d+\.\d+\.\d+[\w.+-]*|latest", version):
            raise SkilledError(f"engine.version should be exact, such as {self.lowest_version}, not '{version}'")
        package = f"{self.package}@{version.removeprefix('v')}" if version else self.package
        # npm 12 skips a package's install script unless told, which leaves a stub. Older ones ignore the option.
        install = ["npm", "install", "-g", package, f"--allow-scripts={self.package}"]
        return Program(self.command, install=shlex.join(install))

    def version(self, sandbox: Sandbox, wanted: str | None) -> str:
        """The version installed, which must be the one wanted, and not too old."""
        fix = f"Install it with `{self.program(wanted).install}`."
        if wanted and self._is_too_old(wanted):
            fix = f"Raise engine.version: the lowest version that works with skilled is {self.lowest_version}."
        done = sandbox.exec(Command([self.command, "--version"]))
        found = re.search(r"\d+\.\d+\.\d+(\S*\w)?", done.stdout.decode(errors="replace"))
        if done.exit_code or not found:
            state = "is not installed" if done.exit_code == 127 else "does not run"
            raise SkilledError(f"{self.title} {state} (`{self.command} --version`: {done.complaint}). {fix}")
        if wanted and wanted.removeprefix("v") not in (found[0], "latest"):
            raise SkilledError(f"engine.version is {wanted}, but {self.title} {found[0]} is installed. {fix}")
        if self._is_too_old(found[0]):
            update = f"The lowest version that works with skilled is {self.lowest_version}. Update it with"
            pin = ", and raise engine.version" if wanted and wanted != "latest" else ""
            raise SkilledError(f"{self.title} {found[0]} is too old. {update} `{self.program(None).install}`{pin}.")
        return found[0]

    def _is_too_old(self, version: str) -> bool:
        return () < _numbers(version) < _numbers(self.lowest_version)

    def cannot_confine(self, reason: str) -> SkilledError:
        return SkilledError(
            f"{self.title} cannot keep its writes inside the workspace on this machine: {reason}\n"
            "Put that right, or run in a container with `--sandbox docker`, or let the agent write anywhere "
            "with `--engine-kwarg bypass_sandbox=true`."
        )


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:3]))
