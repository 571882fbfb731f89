"""report.json: the same document as result.json."""

from collections.abc import Iterable

from skilled.contract.compare import Comparison
from skilled.plugin import Renderer, Results


class JsonReport(Renderer):
    """The report or the comparison as JSON, for programs."""

    filename = "report.json"

    def render(self, results: Results) -> str:
        return results.report.to_json()

    def pieces(self, results: Results) -> Iterable[str]:
        return results.report.json_pieces()

    def render_comparison(self, comparison: Comparison, before: Results, after: Results) -> str:
        return comparison.model_dump_json(indent=2) + "\n"
