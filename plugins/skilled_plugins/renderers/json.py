"""report.json: the same document as result.json, with any labels, and for a matrix its statistics."""

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from skilled.contract.json_text import object_in_pieces
from skilled.plugin import Renderer, RepositoryResults, Results
from skilled_plugins.label_review import label_review

if TYPE_CHECKING:
    from skilled.contract.comparison import Comparison


class JsonReport(Renderer):
    """The report or the comparison as JSON, for programs."""

    filename = "report.json"

    def render(self, results: Results) -> str:
        return "".join(self.pieces(results))

    def pieces(self, results: Results) -> Iterable[str]:
        fields = dict(results.report) | _labels(results) | _choices([results])
        if not results.verdict and (matrix := results.matrix):
            from skilled_plugins.matrix_wording import MatrixWords

            fields["matrix"] = {"summary": MatrixWords(matrix).headline(), **dict(matrix)}
        return object_in_pieces(fields, "case_results", results.report.case_results)

    def render_repository(self, results: RepositoryResults) -> str:
        """The summary, with the last iteration's report of each Skill that has one."""
        reports = {name: {"report": each.report, **_labels(each)} for name, each in results.skills.items()}
        skills = [dict(skill) | reports.get(skill.name, {"report": None}) for skill in results.summary.skills]
        return "".join(object_in_pieces(dict(results.summary) | _choices(results.skills.values()), "skills", skills))

    def render_comparison(self, comparison: "Comparison", before: Results, after: Results) -> str:
        return comparison.model_dump_json(indent=2) + "\n"

    render_repository_comparison = render_comparison


def _choices(runs: Collection[Results]) -> dict[str, object]:
    if not any(results.report.trigger_tests for results in runs):
        return {}
    from skilled_plugins.view_model.choices import choices_in

    return {"choices": entries} if (entries := choices_in(runs)) else {}


def _labels(results: Results) -> dict[str, object]:
    return {"labels": review.as_json()} if (review := label_review(results)) else {}
