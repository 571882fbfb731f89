"""The tools that compare two runs."""

import os
from typing import Literal

from pydantic import Field

from skilled import api
from skilled.contract.comparison import Comparison
from skilled.plugin import RepositoryResults, Results
from skilled.plugin.documents import display_path, refuse
from skilled_plugins.servers.mcp.arguments import ShortText
from skilled_plugins.servers.mcp.reading_tools import Tool
from skilled_plugins.servers.mcp.replies import ToolReply
from skilled_plugins.servers.mcp.served_folder import ServedFolder
from skilled_plugins.view_model.comparison_options import short_answer

MAX_COMPARED_MIB = 4


class _TwoRuns(Tool):
    before: ShortText
    """A result.json or report.json of at most 4 MiB, or a folder of results, relative to the workspace."""
    after: ShortText
    """The later run, likewise."""
    baseline_label: str = ""
    """What to call the earlier run."""
    candidate_label: str = ""
    """What to call the later run."""
    max_token_increase_percent: float | None = None
    """A limit on the rise in the agent's tokens per trial. `limits` says met, exceeded or unknown."""
    max_cost_increase_percent: float | None = None
    """The same for its cost."""

    def compared(
        self, workspace: ServedFolder
    ) -> tuple[Comparison, Results | RepositoryResults, Results | RepositoryResults]:
        before, after = (workspace.compared(side, MAX_COMPARED_MIB) for side in (self.before, self.after))
        options = {name: getattr(self, name) for name in _TwoRuns.model_fields.keys() - {"before", "after"}}
        return api.compare(before, after, **options), before, after


class CompareRuns(_TwoRuns):
    """Compare two finished runs case by case, regressions first. Free.

    Go by `verdict`: `incomplete` means that the runs could not have shown a regression, and `incompleteReason`
    says why. If `couldBeLuck` is true, one trial a side cannot tell a break from luck, and a run with `against` can.
    Two runs of a repository are compared Skill by Skill, in `skills`.
    """

    name = "skilled_compare"
    offset: int = Field(0, ge=0)
    """How many cases to skip, to read on after a reply that was cut."""

    def answer(self, workspace: ServedFolder) -> ToolReply:
        comparison, before, after = self.compared(workspace)
        cases = sorted(comparison.cases, key=lambda case: (not case.regression, case.change == "unchanged"))
        twice = {"skills": {"__all__": {"comparison": {"cases", "limits"}}}}
        found = comparison.model_copy(update={"cases": cases[self.offset :]}).model_dump(mode="json", exclude=twice)
        return {"answer": short_answer(comparison, before, after), **found}


class WriteComparison(_TwoRuns):
    """Write what skilled_compare finds to a new file, for people to read. Free."""

    name = "skilled_write_comparison"
    read_only = False
    output: ShortText
    """The file, relative to the workspace. It must not exist."""
    format: Literal["text", "json", "markdown", "html"] | None = None
    """By default that of the file's ending, or else text."""

    def answer(self, workspace: ServedFolder) -> ToolReply:
        workspace.require_execution("writing a file")
        if os.path.lexists(file := workspace.inside(self.output)):
            raise refuse(file, "exists already. Name a new file")
        api.write_comparison(file, *(compared := self.compared(workspace)), self.format)
        return {"answer": short_answer(*compared), "output": display_path(file)}
