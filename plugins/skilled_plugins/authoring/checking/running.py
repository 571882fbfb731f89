"""Carrying out a check: for each suite the free tests, then the judges, then the findings."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path

from skilled.api import network_notice
from skilled.contract import exit_codes
from skilled.errors import SkilledError
from skilled.plugin import Arm, Engine, Overrides, Say, Suite
from skilled.plugin.documents import display_path
from skilled.plugin.files import StrPath
from skilled.run.executor import Bench, Setup
from skilled_plugins.authoring.checking.acting import SampleEngine
from skilled_plugins.authoring.checking.agreement import Scoreboard, cheapest_good_judge
from skilled_plugins.authoring.checking.archive import Archive, StoredWork
from skilled_plugins.authoring.checking.asking import INTERRUPTED, Judges, Spender
from skilled_plugins.authoring.checking.free_tests import CaseProbes, FreeTests
from skilled_plugins.authoring.checking.logic import opposed_trigger_tests
from skilled_plugins.authoring.checking.options import CheckOptions
from skilled_plugins.authoring.checking.questions import confirm, first_questions
from skilled_plugins.authoring.checking.report import CaseCheck, CheckReport, SuiteCheck
from skilled_plugins.authoring.checking.suites import Sides, SuiteReader
from skilled_plugins.authoring.checking.text import answer
from skilled_plugins.authoring.checking.verdict import case_check
from skilled_plugins.wording import count

JUDGES_AT_ONCE = 4
"""Unless the suite runs more trials at once, or the user says how many."""


def _say_nothing(message: str) -> None:
    pass


def check(
    paths: StrPath | Sequence[StrPath] = (),
    overrides: Overrides | None = None,
    options: CheckOptions | None = None,
    *,
    loader: str | None = None,
    within: Path | None = None,
    archive: Archive | None = None,
    say: Say = _say_nothing,
    stop: threading.Event | None = None,
) -> CheckReport:
    """Test the checks of a suite, a Skill or a repository. Raises `SkilledError` only for bad input.

    Ctrl-C, or setting `stop`, ends it early with a report of what was done.
    """
    options = options or CheckOptions()
    named = [Path(paths)] if isinstance(paths, str | PathLike) else [*map(Path, paths)]
    suites = SuiteReader(options, loader, within).read(named, overrides or Overrides())
    for notice in filter(None, (network_notice(each.suite) for each in suites if isinstance(each, Sides))):
        say(notice)
    return _Check(Spender(options, say, stop or threading.Event()), archive or Archive()).of(suites)


def check_suite(
    suite: Suite, options: CheckOptions | None = None, *, say: Say = _say_nothing, stop: threading.Event | None = None
) -> CheckReport:
    """`check`, for a suite that has been read already."""
    options = options or CheckOptions()
    spender = Spender(options, say, stop or threading.Event())
    return _Check(spender, Archive()).of([SuiteReader(options).with_rivals(suite)])


@dataclass
class _Check:
    """One check, of one suite or of several."""

    spender: Spender
    archive: Archive
    _prices: dict[str, float | None] = field(default_factory=dict)
    """By a judge's name: what a call has cost before."""

    def __post_init__(self) -> None:
        self.options = self.spender.options
        self.scoreboard = Scoreboard(self.options.repeats)

    def of(self, suites: Sequence[Sides | SuiteCheck]) -> CheckReport:
        self._refuse_bad_input([each for each in suites if isinstance(each, Sides)])
        checked = [self._suite(each) if isinstance(each, Sides) else each for each in suites]
        spender, is_dry = self.spender, self.options.dry_run
        judges = [] if is_dry else list(self.scoreboard.judges())
        comparisons = self.scoreboard.comparisons() if self.options.rivals and not is_dry else []
        costs = [
            price * calls for name, calls in spender.calls.items() if (price := self._prices.get(name)) is not None
        ]
        report = CheckReport(
            suites=checked,
            judges=judges,
            comparisons=comparisons,
            cheapest_good_judge=cheapest_good_judge(judges, comparisons),
            dry_run=is_dry,
            judge_calls=spender.calls.total(),
            reused_answers=spender.reused,
            usage=spender.usage,
            estimated_usd=sum(costs) if is_dry and len(costs) == len(spender.calls) else None,
            stopped=INTERRUPTED
            if spender.stop.is_set()
            else spender.refusal or next(iter(spender.down.values()), None),
        )
        report.exit_code = exit_codes.INTERRUPTED if spender.stop.is_set() else _exit_code(report)
        report.answer = answer(report)
        return report

    def _refuse_bad_input(self, suites: Sequence[Sides]) -> None:
        if missing := [folder for folder in self.options.runs_from if not folder.is_dir()]:
            raise SkilledError(f"--runs-from: {display_path(missing[0])} is not a folder")
        if self.options.rivals and not (self.options.ask_judges and any(_engines(each.suite) for each in suites)):
            raise SkilledError("there is no agent judge to ask, so there are none to compare")
        for suite in (suite for each in suites for suite in (each.suite, *each.rivals) if self.options.ask_judges):
            for engine in _engines(suite):
                self.spender.budget.require_enforceable(Setup(suite.environment, engine))

    def _suite(self, sides: Sides) -> SuiteCheck:
        suite, options = sides.suite, self.options
        arm, engine = Arm.of("sample", "candidate", suite.agents[0]), SampleEngine(tested=suite.engine)
        stored = StoredWork.find(suite, arm, self.archive, options.runs_from)
        cases, opposed = {case.id: CaseProbes(case) for case in suite.cases}, opposed_trigger_tests(suite.cases)
        concluded: dict[str, CaseCheck] = {}

        def conclude(case_id: str) -> None:
            concluded[case_id] = case_check(cases.pop(case_id), stored, options, opposed.get(case_id))

        def try_case(case_id: str) -> None:
            tests.fill(found := cases[case_id])
            if not any(judge.agent for judge in found.case.checks.judges):
                conclude(case_id)  # Its work need not stay in memory.

        with closing(Bench(Setup(suite.environment, engine), self.spender.say)) as bench:
            tests = FreeTests(suite, options, arm, engine, bench, stored)
            self._in_parallel([partial(try_case, each) for each in cases], _scripts_at_once(suite), bench.cancel)
        if (options.calls_judges or (options.dry_run and options.ask_judges)) and _engines(suite):
            self._ask_judges(sides, [*cases.values()], stored)
        for case_id in [*cases]:
            conclude(case_id)
        return SuiteCheck(
            name=suite.name,
            file=display_path(suite.path),
            cases=[concluded[case.id] for case in suite.cases],
            warnings=[*map(str, suite.warnings), *map(str, stored.labels.problems)],
        )

    def _ask_judges(self, sides: Sides, cases: Sequence[CaseProbes], stored: StoredWork) -> None:
        suite, spender = sides.suite, self.spender
        by_id = [{case.id: case for case in each.cases} for each in (suite, *sides.rivals)]
        questions = first_questions(cases, by_id, stored.labels, self.options.repeats)
        spender.memory.read(files := self.archive.answer_files(suite))
        asked = suite.overrides.parallelism
        at_once = asked if isinstance(asked, int) else max(suite.at_once.planned, JUDGES_AT_ONCE)
        with closing(Judges(suite, spender, next(iter(files), None))) as judges:
            if self.options.dry_run:
                for probe, opinion, asking in questions:
                    judges.ask(probe, opinion, asking)
                    if (name := opinion.judge_name) not in self._prices and (engine := opinion.judge.agent):
                        remembered = spender.memory.usd_per_call(name)
                        self._prices[name] = remembered or stored.usd_per_call(engine.name, engine.model.name)
                return
            spender.say(f"{suite.name}: {count(len(questions), 'question')} for its judges, {at_once} at once")
            self._in_parallel((partial(judges.ask, *each) for each in questions), at_once, judges.cancel)
            self._in_parallel((partial(confirm, each, judges) for each in cases), at_once, judges.cancel)
        for _, opinion, asking in questions:
            opinion.missing = opinion.missing or (None if asking in opinion.answers else INTERRUPTED)
        for probe in (probe for each in cases for probe in each.probes):
            self.scoreboard.add(probe, stored.labels)

    def _in_parallel(self, tasks: Iterable[Callable[[], None]], at_once: int, cancel: Callable[[], None]) -> None:
        """Returns when all have ended. After Ctrl-C none begins, and `cancel` ends those under way."""
        stop, started = self.spender.stop, list[Future[None]]()
        with ThreadPoolExecutor(at_once, thread_name_prefix="check") as threads:
            try:
                started += (threads.submit(_unless_stopped, task, stop) for task in tasks)
                for each in started:
                    while not stop.is_set() and wait([each], timeout=0.2).not_done:
                        pass  # A signal that reached another thread is handled only when this one wakes.
            except KeyboardInterrupt:
                stop.set()
            if stop.is_set():
                cancel()
        for each in started:
            each.result()


def _scripts_at_once(suite: Suite) -> int:
    """Scripts compute rather than wait, so under `auto` each has two processors to count on."""
    at_once = suite.at_once
    return min(at_once.planned, max((os.cpu_count() or 1) // 2, 1)) if at_once.is_auto else at_once.most


def _unless_stopped(task: Callable[[], None], stop: threading.Event) -> None:
    if not stop.is_set():
        task()


def _engines(suite: Suite) -> list[Engine]:
    return [judge.agent for case in suite.cases for judge in case.checks.judges if judge.agent]


def _exit_code(report: CheckReport) -> int:
    """A dry run only previews, so it fails only for a suite that cannot be read."""
    verdicts = set() if report.dry_run else {case.verdict for case in report.cases}
    if "unsound" in verdicts or any(suite.error for suite in report.suites):
        return exit_codes.FAILED
    is_missing = "incomplete" in verdicts or report.stopped or any(each.unanswered for each in report.judges)
    return exit_codes.INCOMPLETE if is_missing else 0
