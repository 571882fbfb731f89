"""report.html: one file that loads nothing."""

from collections.abc import Iterator
from typing import TYPE_CHECKING
from urllib.parse import quote

from skilled.contract.comparison import Comparison
from skilled.plugin import Renderer, RepositoryResults, Results
from skilled_plugins.pages.skill_change import skill_change, skill_changes
from skilled_plugins.pages.templating import page
from skilled_plugins.renderers.html.one_file import report_page
from skilled_plugins.view_model import comparison_view, run_view

if TYPE_CHECKING:
    from skilled_plugins.optimization.report import OptimizeReport


class Html(Renderer):
    """A page to search, with every trial's checks, answer, files and conversation."""

    filename = "report.html"

    def render(self, results: Results) -> str:
        return "".join(self.pieces(results))

    def pieces(self, results: Results) -> Iterator[str]:
        view = run_view(results)
        change = skill_change(results, "reference", results) if results.verdict else None
        return report_page(view, [results] * len(view.sides), change)

    def render_repository(self, results: RepositoryResults) -> str:
        from skilled_plugins.view_model.repository import repository_view

        pieces = page(
            "repository.html",
            ("common.js",),
            view=repository_view(results),
            address=lambda skill: quote(f"./{skill.folder}/{self.filename}"),
        )
        return "".join(pieces)

    def render_comparison(self, comparison: Comparison, before: Results, after: Results) -> str:
        view = comparison_view(comparison, before, after)
        return "".join(report_page(view, [before, after], skill_change(before, "candidate", after)))

    def render_repository_comparison(
        self, comparison: Comparison, before: RepositoryResults, after: RepositoryResults
    ) -> str:
        from skilled_plugins.headlines.repository_change import compared_skills
        from skilled_plugins.view_model.repository_comparison import repository_comparison_view

        view = repository_comparison_view(comparison, before, after)
        change = skill_changes({name: (old, new) for name, _, old, new in compared_skills(comparison, before, after)})
        return "".join(report_page(view, [_all_trials(before), _all_trials(after)], change))

    def render_optimization(self, report: "OptimizeReport") -> str:
        from skilled_plugins.view_model.optimization import optimization_view

        return "".join(page("optimization.html", ("common.js",), view=optimization_view(report)))


def _all_trials(repository: RepositoryResults) -> Results:
    """Results with no reports, from which the page can read the evidence of any Skill's trial."""
    runs = {row.sample_id: results for results in repository.skills.values() for row in results.rows}
    return Results([], lambda row: runs[row.sample_id].evidence(row))
