"""What the commands print."""

from skilled.contract.benchmark import tally
from skilled.contract.compare import Comparison
from skilled.plugin.renderer import Renderer, Results
from skilled_plugins.wording import loggable, one_line, reasons


class Text(Renderer):
    """A summary for the terminal."""

    filename = "report.txt"

    def __init__(self, colour: bool = False) -> None:
        self._colour = colour

    def render(self, results: Results) -> str:
        rows = [row for row in results.rows if not row.is_baseline]
        counts = tally(rows)
        lines = [results.verdict.summary if results.verdict else f"{counts.passed} of {counts.graded} passed"]
        lines += [f"{row.status} {row.case_id}: {one_line(str(why))}" for row in rows for why in reasons(row)]
        return loggable("\n".join(lines)) + "\n"

    def render_comparison(self, comparison: Comparison, before: Results, after: Results) -> str:
        lines = [f"{case.case_id}: {case.before_status} -> {case.after_status}" for case in comparison.cases]
        return loggable("\n".join([*lines, *comparison.warnings])) + "\n"
