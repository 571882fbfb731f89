"""What a sandbox must show before it is trusted with a baseline, or with any arm that must not find the answers."""

import os
import tempfile
from collections.abc import Sequence
from contextlib import closing, suppress

from skilled import entry_points
from skilled.contract.tree import File, Tree
from skilled.errors import SkilledError
from skilled.plugin import registry
from skilled.plugin.engine import Engine
from skilled.plugin.sandbox import Command, Environment, Provider
from skilled.plugin.scratch import ScratchFolder

# Another process's root is a way round a mount namespace.
_LOOK = 'for path; do for root in "" /proc/[0-9]*/root; do [ -e "$root$path" ] && echo "$path" && break; done; done'
BASELINE = "a baseline needs proof that the agent cannot find the Skill", "run with --no-baseline"


def require_isolation(environment: Environment, engine: Engine, need: tuple[str, str] = BASELINE) -> None:
    """Refuse a run that could not be believed, before anything is prepared. `need` is as in `Plan.isolation_needed`."""
    if not engine.capabilities.has_tools:  # It sees only what it is sent.
        return
    if not engine.capabilities.in_sandbox:
        reason = f"the engine '{engine.name}' runs its agent outside the sandbox. Use an engine that runs inside one"
    elif not environment.isolated:
        reason = (
            f"the sandbox '{environment.type}' does not isolate trials. Choose another with --sandbox "
            f"(installed and isolating: {', '.join(_isolating_sandboxes()) or 'none'})"
        )
    else:
        return
    raise SkilledError(f"{need[0]}, but {reason}, or {need[1]}.")


def _isolating_sandboxes() -> list[str]:
    names = []
    for name in entry_points.names("sandboxes"):
        with suppress(SkilledError):
            names += [name] if registry.load_class("sandboxes", name, Environment).isolated else []
    return names


def prove_isolation(provider: Provider, name: str, hidden: Sequence[str]) -> None:
    """Look, from inside a live sandbox, for a planted host file, the given paths and another trial's files."""
    theirs, ours = (f"canary-{os.urandom(8).hex()}" for _ in range(2))
    with (
        closing(ScratchFolder()) as scratch,
        tempfile.NamedTemporaryFile(prefix="skilled-canary-", dir=scratch.path) as planted,
        closing(provider.open()) as other,
        closing(provider.open()) as sandbox,
    ):
        other.put(other.workspace, Tree({theirs: File()}))
        other.put(other.home, Tree({theirs: File()}))
        sandbox.put(sandbox.workspace, Tree({ours: File()}))
        control = f"{sandbox.workspace}/{ours}"
        paths = [planted.name, *hidden, f"{other.workspace}/{theirs}", f"{other.home}/{theirs}", control]
        done = sandbox.exec(Command(["sh", "-c", _LOOK, "sh", *paths]))
    seen = os.fsdecode(done.stdout).splitlines()
    if control not in seen:
        raise SkilledError(f"the isolation check could not run in the sandbox '{name}': {done.complaint}")
    if leaks := [path for path in seen if path != control]:
        raise SkilledError(
            f"the sandbox '{name}' is not isolated, so this run would prove nothing. "
            f"Visible from inside: {', '.join(leaks)}"
        )
