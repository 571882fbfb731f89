"""report.json: the same document as result.json, and for a matrix its statistics too."""

from collections.abc import Iterable

from skilled.contract.comparison import Comparison
from skilled.contract.json_text import object_in_pieces
from skilled.plugin import Renderer, RepositoryResults, Results
from skilled_plugins.matrix_wording import MatrixWords


class JsonReport(Renderer):
    """The report or the comparison as JSON, for programs."""

    filename = "report.json"

    def render(self, results: Results) -> str:
        return "".join(self.pieces(results))

    def pieces(self, results: Results) -> Iterable[str]:
        if results.verdict or not (matrix := results.matrix):
            return results.report.json_pieces()
        fields = {**dict(results.report), "matrix": {"summary": MatrixWords(matrix).headline(), **dict(matrix)}}
        return object_in_pieces(fields, "case_results", results.report.case_results)

    def render_repository(self, results: RepositoryResults) -> str:
        """The summary, with the last iteration's report of each Skill that has one."""
        reports = {name: each.report for name, each in results.skills.items()}
        skills = [{**dict(skill), "report": reports.get(skill.name)} for skill in results.summary.skills]
        return "".join(object_in_pieces(dict(results.summary), "skills", skills))

    def render_comparison(self, comparison: Comparison, before: Results, after: Results) -> str:
        return comparison.model_dump_json(indent=2) + "\n"
