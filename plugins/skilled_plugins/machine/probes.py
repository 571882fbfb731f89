"""What works on this machine, found out by asking the plugins. Nothing is fetched, built or spent."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import Any, TypeVar

from pydantic import ValidationError

from skilled import entry_points
from skilled.errors import SkilledError
from skilled.plugin import Applied, Block, Command, Engine, Environment, Sandbox, Session, Task, registry
from skilled.plugin.documents import dotted, explain
from skilled.run.executor import Bench, Setup

B = TypeVar("B", bound=Block)
T = TypeVar("T")
IMAGE = "node:22-bookworm"
"""It has npm to install an agent with, and git and Python for Skills."""


class NeedsSettings(SkilledError):
    """The error for a plugin that can only be tried with a suite's settings."""


class NoAgent(Engine):
    """An engine for work that calls no agent. A real one would demand its program and its credentials."""

    name: str = "none"

    def skill_folder(self, name: str) -> str:
        return "."

    def check(self, sandbox: Sandbox) -> Applied:
        return Applied()

    def start(self, sandbox: Sandbox, task: Task) -> Session:
        raise SkilledError("there is no agent to start")


def _build(kind: str, interface: Callable[..., B], name: str, *attempts: dict[str, Any]) -> B:
    plugin = registry.load_class(kind, name, interface)
    for settings in attempts:
        try:
            return plugin.model_validate(settings)
        except ValidationError as invalid:
            error = invalid.errors()[0]
    reason = f"{dotted(error['loc'])} {explain(error)}".strip()
    raise NeedsSettings(f"the {registry.KINDS[kind]} '{name}' needs a suite's settings: {reason}")


def plain_environment(name: str, image: str | None = None) -> Environment:
    """A sandbox's block, with the fewest settings that it accepts."""
    attempts = [] if image else [{"type": name}]
    return _build("sandboxes", Environment, name, *attempts, {"type": name, "image": image or IMAGE})


def plain_engine(name: str) -> Engine:
    return _build("engines", Engine, name, {"name": entry_points.real_name("engines", name)})


def each_plain(kind: str, build: Callable[[str], T]) -> Iterator[T]:
    for name in entry_points.names(kind):
        with suppress(SkilledError):
            yield build(name)


def attempt(work: Callable[[], T]) -> T:
    """Do some work, raising only `SkilledError`, so that one plugin's crash does not hide how the others are."""
    try:
        return work()
    except SkilledError:
        raise
    except Exception as error:
        raise SkilledError(f"{type(error).__name__}: {error}") from error


def try_sandbox(environment: Environment) -> str | None:
    """What was seen to work, or None if only a run can tell. Raises `SkilledError` with the fix."""
    return attempt(environment.reach if environment.image else lambda: _open_one(environment))


def _open_one(environment: Environment) -> str:
    if environment.isolated:
        with closing(Bench(Setup(environment, NoAgent()))) as bench:
            bench.check(hidden=[])
        return "starts, and hides this machine's files"
    with closing(environment.prepare([], lambda message: None)) as provider, closing(provider.open()) as sandbox:
        if (done := sandbox.exec(Command(["true"]))).exit_code:
            raise SkilledError(f"cannot run a command: {done.complaint}")
    return "starts"


def working_sandboxes() -> Iterator[Environment]:
    """The sandboxes that work here. First come those that isolate, and of those the ones that need no download."""
    found = sorted(each_plain("sandboxes", plain_environment), key=lambda each: (not each.isolated, bool(each.image)))
    for environment in found:
        with suppress(SkilledError):
            if try_sandbox(environment):
                yield environment


def missing_programs(engine: Engine) -> str | None:
    """What to install on this machine, if anything."""
    missing = [program for program in engine.programs() if not shutil.which(program.name)]
    fixes = (
        f"`{each.name}` is not installed" + (f". Run `{each.install}`" if each.install else "") for each in missing
    )
    return ". ".join(fixes) or None


def try_engine(setup: Setup) -> Applied:
    """Make the checks with which a run begins. Raises `SkilledError` with the fix."""
    with closing(attempt(lambda: Bench(setup))) as bench:
        return attempt(bench.check).applied
