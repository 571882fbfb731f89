"""The tool that tests a suite's checks."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, get_args

import anyio.to_thread
from pydantic import Field
from pydantic.alias_generators import to_camel

from skilled import api
from skilled.contract.folders import REPOSITORY_OUTPUT, default_output_dir
from skilled.plugin import StoredIteration, Suite
from skilled.plugin.parallelism import Parallelism
from skilled_plugins.authoring.checking import CheckOptions, CheckReport, JudgeChoice, check
from skilled_plugins.authoring.checking.archive import ANSWERS, Archive
from skilled_plugins.authoring.checking.options import MOST_REPEATS
from skilled_plugins.authoring.checking.report import Soundness
from skilled_plugins.servers.mcp.arguments import MOST_ENTRIES, ShortText
from skilled_plugins.servers.mcp.jobs import RUNS, Job
from skilled_plugins.servers.mcp.reading_tools import ReportProgress, Tool
from skilled_plugins.servers.mcp.replies import ToolReply
from skilled_plugins.servers.mcp.served_folder import ServedFolder

ShortTexts = Annotated[list[ShortText], Field(default_factory=list, max_length=MOST_ENTRIES)]


class CheckSuite(Tool):
    """Test a suite's checks on its samples, on answers that take no work and on damaged work. The agent is not called.

    It is free unless askJudges is true. A case is `unsound` only if that is proven; other findings may be harmless.
    """

    name = "skilled_check"
    read_only = False
    path: ShortText | None = None
    """A suite's file, a Skill's folder or a folder of Skills, relative to the workspace."""
    paths: ShortTexts
    """Several of those. With neither, the whole workspace."""
    loader: ShortText | None = None
    """The suite's format. By default, whichever recognises the path."""
    include: ShortTexts
    """Check only the cases whose ids match one of these globs."""
    exclude: ShortTexts
    """Leave out the cases whose ids match one of these globs."""
    tags: ShortTexts
    """Check only the cases that have one of these tags."""
    ask_judges: bool = False
    """Also ask agent judges, and measure how often they are right. That costs money."""
    dry_run: bool = False
    """Count the calls that askJudges would make, and make none."""
    judge_engines: ShortTexts
    """The engine of every agent judge. Several are compared."""
    judge_models: ShortTexts
    """The model of every agent judge. Several are compared."""
    repeats: int = Field(2, ge=1, le=MOST_REPEATS)
    """How often to ask about each sample and label."""
    fresh: bool = False
    """Ask again what an earlier check has asked."""
    runs_from: ShortTexts
    """More output folders to take stored work from."""
    sandbox: ShortText | None = None
    """Where scripts and judges run."""
    image: ShortText | None = None
    """The sandbox's container image."""
    parallelism: Parallelism | None = None
    """How many scripts or judges run at once."""
    max_trials: int | None = Field(None, ge=1)
    """Stop after this many calls to judges."""
    max_cost: float | None = Field(None, gt=0)
    """Stop before spending more US dollars than this."""
    env_file: ShortText | None = None
    """A file of NAME=value lines, such as the judges' keys, to set for this check."""
    offset: int = Field(0, ge=0)
    """How many cases to skip, to read on after a reply that was cut."""

    async def call(self, workspace: ServedFolder, progress: ReportProgress) -> ToolReply:
        stop = threading.Event()
        try:
            return await anyio.to_thread.run_sync(self.answer, workspace, stop, abandon_on_cancel=True)
        finally:
            stop.set()  # A call that was cancelled must not go on spending.

    def answer(self, workspace: ServedFolder, stop: threading.Event | None = None) -> ToolReply:
        if self.ask_judges and not self.dry_run:
            workspace.require_execution("asking judges")
        first, *rivals = JudgeChoice.pairs(self.judge_engines, self.judge_models)
        given = {name: getattr(self, name) for name in self.model_fields_set}
        overrides = {name: given[name] for name in given.keys() & api.Overrides.model_fields.keys()}
        options = {name: given[name] for name in given.keys() & CheckOptions.model_fields.keys()} | {
            "ask_judges": self.ask_judges or self.dry_run,
            "run_programs": workspace.may_execute,
            "runs_from": [*map(workspace.inside, self.runs_from)],
        }
        names = [*filter(None, [self.path]), *self.paths] or [""]
        paths = [*map(Path, workspace.repository_paths(names, self.loader))]
        with api.env_file(workspace.env_file(self.env_file)):
            report = check(
                [workspace.root / path for path in paths or [workspace.suite_file(names[0], self.loader)]],
                api.Overrides(judge_engine=first.engine, judge_model=first.model, **overrides),
                CheckOptions(rivals=tuple(rivals), **options),
                loader=self.loader,
                within=workspace.root,
                archive=_ServedArchive(workspace),
                stop=stop,
            )
        return {**_as_reply(report, self.offset), "executionAllowed": workspace.may_execute}


def _as_reply(report: CheckReport, offset: int) -> ToolReply:
    """The cases that most need attention come first, and those with nothing to say are only counted."""
    cases = [(suite.name, case) for suite in report.suites for case in suite.cases if case.verdict != "no_fault_found"]
    cases.sort(key=lambda each: get_args(Soundness).index(each[1].verdict))
    entries = (
        {"skill": name, **case.model_dump(include={"id", "file", "verdict", "findings", "missing", "not_tried"})}
        for name, case in ([] if report.dry_run else cases[offset:])
    )
    facts = report.model_dump(mode="json", exclude={"suites"}, exclude_none=True) | {
        "case_count": sum(1 for _ in report.cases),
        "broken_suites": [{"file": each.file, "error": each.error} for each in report.suites if each.error],
        "warnings": [warning for each in report.suites for warning in each.warnings],
        "cases": list(entries),
    }
    return {to_camel(name): _in_camel_case(value) for name, value in facts.items()}


def _in_camel_case(value: object) -> object:
    if isinstance(value, dict):
        return {to_camel(name): _in_camel_case(item) for name, item in value.items()}
    return [*map(_in_camel_case, value)] if isinstance(value, list) else value


@dataclass
class _ServedArchive(Archive):
    """Only what lies in the workspace, with the runs that this server started."""

    workspace: ServedFolder

    def labels_file(self, suite: Suite) -> Path:
        return self.workspace.inside(super().labels_file(suite))

    def iterations(self, suite: Suite, folders: Sequence[Path]) -> list[StoredIteration]:
        workspace = self.workspace
        usual = [default_output_dir(suite.root), *(folder / REPOSITORY_OUTPUT for folder in suite.root.parents)]
        tops = filter(workspace.holds, {*usual, *folders, *(job.output_dir for job in Job.newest_first(workspace))})
        stored = (
            each for top in tops for own in workspace.output_dirs(top) for each in workspace.stored_iterations(own)
        )
        found = [each for each in stored if each.manifest.header.skill_name == suite.name]
        for iteration in found:
            workspace.check_trials(iteration)
        return found

    def answer_files(self, suite: Suite) -> list[Path]:
        *usual, ours = (*super().answer_files(suite), self.workspace.root / RUNS.parent / ANSWERS)
        return [*filter(self.workspace.holds, [*usual[:1], ours, *usual[1:]])]
