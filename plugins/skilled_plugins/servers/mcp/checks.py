"""The tools that only read. A class's docstring and fields are what the model is told."""

from abc import abstractmethod
from collections.abc import Awaitable, Callable, Iterable
from typing import ClassVar

import anyio.to_thread
from pydantic import Field

from skilled import api
from skilled.errors import Problem
from skilled_plugins.servers.mcp.arguments import Arguments, Name
from skilled_plugins.servers.mcp.bounds import ToolReply
from skilled_plugins.servers.mcp.served_folder import ServedFolder

MAX_COMPARED_MIB = 4
ReportProgress = Callable[[float, float | None], Awaitable[None]]


class Tool(Arguments):
    name: ClassVar[str]
    read_only: ClassVar[bool] = True

    @abstractmethod
    def answer(self, workspace: ServedFolder) -> ToolReply: ...

    async def call(self, workspace: ServedFolder, progress: ReportProgress) -> ToolReply:
        return await anyio.to_thread.run_sync(self.answer, workspace)


def listed(problems: Iterable[Problem]) -> list[ToolReply]:
    return [problem._asdict() for problem in problems]


class ValidateSkill(Tool):
    """Check a Skill's frontmatter, and that it holds the files that SKILL.md refers to. Free."""

    name = "skilled_validate_skill"
    path: Name
    """The Skill's folder, relative to the workspace."""

    def answer(self, workspace: ServedFolder) -> ToolReply:
        return {"valid": True, "warnings": listed(api.validate_skill(workspace.skill(self.path)))}


class ValidateSuite(Tool):
    """Check a suite and its cases, and list every problem with its file and line. Free."""

    name = "skilled_validate"
    path: Name
    """An eval.yaml or a Skill's folder, relative to the workspace."""

    def answer(self, workspace: ServedFolder) -> ToolReply:
        suite = workspace.suite(self.path)
        return {"valid": True, "skill": suite.name, "caseCount": len(suite.cases), "warnings": listed(suite.warnings)}


class CompareRuns(Tool):
    """Compare two finished runs case by case, regressions first. Free.

    Go by `verdict`: `incomplete` means that the runs could not have shown a regression, and `incompleteReason`
    says why. With one run a side, a flaky case can look like a regression: a run with `against` tells the two apart.
    """

    name = "skilled_compare"
    before: Name
    """A result.json or report.json of at most 4 MiB, or a folder of results, relative to the workspace."""
    after: Name
    """The later run, likewise."""
    offset: int = Field(0, ge=0)
    """How many cases to skip, to read on after a reply that was cut."""

    def answer(self, workspace: ServedFolder) -> ToolReply:
        comparison = api.compare(*(workspace.results(side, MAX_COMPARED_MIB) for side in (self.before, self.after)))
        cases = sorted(comparison.cases, key=lambda case: (not case.regression, case.change == "unchanged"))
        return comparison.model_copy(update={"cases": cases[self.offset :]}).model_dump(mode="json")
