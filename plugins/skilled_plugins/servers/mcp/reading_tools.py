"""The tools that only read. A class's docstring and fields are what the model is told."""

from abc import abstractmethod
from collections.abc import Awaitable, Callable, Iterable
from typing import ClassVar

import anyio.to_thread
from pydantic import Field

from skilled import api
from skilled.errors import Problem
from skilled.plugin.documents import display_path
from skilled_plugins.servers.mcp.arguments import Arguments, ShortText
from skilled_plugins.servers.mcp.replies import ToolReply
from skilled_plugins.servers.mcp.served_folder import ServedFolder

ReportProgress = Callable[[float, float | None], Awaitable[None]]


class Tool(Arguments):
    """One call of a tool, with its arguments as fields."""

    name: ClassVar[str]
    read_only: ClassVar[bool] = True

    @abstractmethod
    def answer(self, workspace: ServedFolder) -> ToolReply:
        """The reply. It is worked out on a thread, so it may block."""

    async def call(self, workspace: ServedFolder, progress: ReportProgress) -> ToolReply:
        """What the server calls. A tool that waits and reports progress replaces it."""
        return await anyio.to_thread.run_sync(self.answer, workspace)


def problems_as_reply(problems: Iterable[Problem]) -> list[ToolReply]:
    """Problems as a reply holds them."""
    return [problem._asdict() for problem in problems]


def network_as_reply(notices: Iterable[str | None]) -> ToolReply:
    """The part of a reply that says what suites open. It is empty if none has the network policy."""
    return {"network": said} if (said := [*filter(None, notices)]) else {}


class ValidateSkill(Tool):
    """Check a Skill's frontmatter, and that it holds the files that SKILL.md refers to. Free."""

    name = "skilled_validate_skill"
    path: ShortText
    """The Skill's folder, relative to the workspace."""
    strict: bool = False
    """Treat warnings as errors."""

    def answer(self, workspace: ServedFolder) -> ToolReply:
        return {
            "valid": True,
            "warnings": problems_as_reply(api.validate_skill(workspace.skill(self.path), self.strict)),
        }


class ValidateSuite(Tool):
    """Check a suite and its cases, or a repository's suites, and list every problem with its file and line. Free."""

    name = "skilled_validate"
    path: ShortText | None = None
    """An eval.yaml, an evals.json, a Skill's folder or a folder of Skills, relative to the workspace."""
    paths: list[ShortText] = Field(default_factory=list)
    """Several of those. With neither, the whole workspace."""
    loader: ShortText | None = None
    """The suite's format. By default, whichever recognises the path."""
    strict: bool = False
    """Treat warnings as errors."""

    def answer(self, workspace: ServedFolder) -> ToolReply:
        names = [*filter(None, [self.path]), *self.paths] or [""]
        if repository := api.find_repository([*map(workspace.inside, names)], self.loader, workspace.root):
            checked = api.validate_repository(
                repository, self.strict, loader=self.loader, within=workspace.root, run_git=False
            )
            return _of_repository(list(checked))
        suite = workspace.validate(names[0], self.loader, self.strict)
        facts = {
            "valid": True,
            "skill": suite.name,
            "caseCount": len(suite.cases),
            "warnings": problems_as_reply(suite.warnings),
        }
        return facts | network_as_reply([api.network_notice(suite)])


def _of_repository(listings: list[api.SuiteListing]) -> ToolReply:
    skills = [
        {
            "skill": each.found.name,
            "suite": display_path(each.found.suite),
            "caseCount": len(each.cases),
            "warnings": problems_as_reply(each.warnings),
            "error": each.error,
        }
        for each in listings
        if each.found.suite
    ]
    return {
        "valid": bool(skills) and not any(each.error for each in listings),
        "caseCount": sum(len(each.cases) for each in listings),
        **network_as_reply(each.network for each in listings),
        "skills": skills,
        "withoutSuite": [each.found.name for each in listings if not each.found.suite],
    }
