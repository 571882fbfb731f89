"""A run's runners: one for each engine and model that its arms use."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

from skilled.contract.report import ArmRecord
from skilled.errors import SkilledError
from skilled.plugin import registry
from skilled.plugin.documents import Document
from skilled.plugin.plan import Plan
from skilled.plugin.sandbox import Say
from skilled.plugin.scratch import ScratchFolder
from skilled.plugin.trial import Arm
from skilled.run.bench import Bench
from skilled.run.budget import Budget
from skilled.run.executor import Executor, Runner
from skilled.run.header import arm_record
from skilled.run.isolation import BASELINE, require_isolation
from skilled.run.redaction.hiding import Redactor
from skilled.run.secrets import Secrets
from skilled.run.setup import Checked, Setup, environment_of
from skilled.run.store import require_room

_Group = tuple[str, bool, tuple[str, ...], bool]
"""Arms that share a runner: their engine's settings, whether it has to prove isolation, set-up's files, and whether
they test a Skill. An arm that does other work must not be refused because the Skill is not listed."""


class Runners:
    """The runners of a plan's arms. Making it checks all that can be checked without a sandbox, and starts nothing."""

    def __init__(self, plan: Plan, output_dir: Path, budget: Budget) -> None:
        self._plan, self._output_dir, self._budget = plan, output_dir, budget
        self._executor = _executor(plan)
        self._calls_agent = plan.stored_header() is None
        self._has_baseline = any(arm.role == "baseline" for arm in plan.arms)
        self._arms: dict[str, Arm] = {}
        self._groups: dict[str, _Group] = {}
        self._setups: dict[_Group, Setup] = {}
        self._runners: dict[_Group, Runner] = {}
        self._secrets: dict[_Group, Secrets] = {}
        self._checked: dict[_Group, Checked] = {}
        self._open, self._adding = ExitStack(), threading.Lock()
        for arm in plan.arms:
            self.add(arm)

    def add(self, arm: Arm) -> None:
        """Take on an arm, unless it is known. Raises `SkilledError` if it cannot run, or if another has its id."""
        with self._adding:
            # The id names a folder, and some file systems ignore case.
            if known := self._arms.get(arm.id.casefold()):
                if known is not arm and _identity(known) != _identity(arm):
                    raise SkilledError(f"the plan has two different arms with the id '{arm.id}'")
                return
            with _naming(arm):
                self._groups[arm.id] = self._group(arm)
            self._arms[arm.id.casefold()] = arm

    def redactor(self, arm: Arm) -> Redactor:
        """What hides the arm's credentials in the files that the run itself stores."""
        if (group := self._groups[arm.id]) not in self._secrets:
            self._secrets[group] = Secrets(self._setups[group])
        self._secrets[group].learn_from(arm)
        return self._secrets[group].hide

    def start(self, arm: Arm, say: Say) -> Runner:
        """The arm's runner, which may be running already."""
        if (group := self._groups[arm.id]) not in self._runners:
            start = self._executor.start if self._executor else Bench
            self._runners[group] = self._open.enter_context(closing(start(self._setups[group], say)))
        return self._runners[group]

    def check(self, arm: Arm, say: Say) -> tuple[ArmRecord, Sequence[str]]:
        """Make the checks that come before any spending. Returns what the arm will measure, and warnings."""
        if (group := self._groups[arm.id]) not in self._checked:
            with self._paths_to_hide(needed=group[1]) as hidden, _naming(arm):
                self._checked[group] = self.start(arm, say).check(hidden)
        checked = self._checked[group]
        return arm_record(arm, self._plan.suite, checked), checked.applied.warnings

    def cancel(self) -> None:
        for runner in list(self._runners.values()):
            runner.cancel()

    def close(self) -> None:
        self._open.close()

    def _group(self, arm: Arm) -> _Group:
        plan = self._plan
        need = BASELINE if self._has_baseline or arm.role == "baseline" else plan.isolation_needed(arm)
        isolates = self._calls_agent and need is not None
        files = tuple(each.tree.digest for step in environment_of(plan.suite, arm).setup_steps for each in step.files)
        group = arm.engine.model_dump_json(), isolates, files, arm.skill_name is not None
        if group not in self._setups:
            setup = Setup.of(plan.suite, plan.request.keep_workspaces, self._output_dir, plan.iterations, arm)
            setup = replace(setup, calls_agent=self._calls_agent)
            self._budget.require_enforceable(setup)
            if need and isolates:
                require_isolation(setup.environment, setup.engine, need)
            self._setups[group] = setup
        return group

    @contextmanager
    def _paths_to_hide(self, needed: bool) -> Iterator[list[str] | None]:
        """The suite, some files of the Skill, and a folder planted among the outputs."""
        if not needed:
            yield None
            return
        suite = self._plan.suite
        require_room(self._output_dir)
        with closing(ScratchFolder(str(self._output_dir))) as planted:
            skill = [str(suite.skill.folder / path) for path in list(suite.skill.files)[:20]] if suite.skill else []
            yield [str(suite.path), planted.path, *skill]


def _identity(arm: Arm) -> tuple[object, ...]:
    return arm.id, arm.role, arm.engine.model_dump_json(), arm.fingerprints


@contextmanager
def _naming(arm: Arm) -> Iterator[None]:
    """In a matrix, a failed check says whose it is."""
    try:
        yield
    except SkilledError as error:
        raise SkilledError(f"{arm.agent}: {error}") if arm.agent else error from None


def _executor(plan: Plan) -> Executor | None:
    if not (name := plan.request.executor):
        return None
    plugin = registry.load_class("executors", name, Executor)
    return Document(Path("--executor-kwarg"), dict(plan.request.executor_kwargs)).read(plugin)
