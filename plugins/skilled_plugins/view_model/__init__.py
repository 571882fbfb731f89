"""What there is to say about results, worded once. The text, Markdown and HTML renderers only lay it out.

Each kind of result has a module of its own, which is imported only for a result of that kind.
"""

from typing import TYPE_CHECKING

from skilled.plugin import Results
from skilled_plugins.headlines import SingleAgentRun, Tone
from skilled_plugins.label_review import label_review
from skilled_plugins.view_model.parts import AFTER, BEFORE, Bar, CaseView, ReportView
from skilled_plugins.view_model.run import single_agent_cases, single_agent_view

if TYPE_CHECKING:
    from skilled.contract.comparison import Comparison

__all__ = ["Bar", "CaseView", "ReportView", "Tone", "comparison_view", "failures", "run_view"]


def run_view(results: Results, details: bool = True) -> ReportView:
    """The view of any run: on one agent, on a matrix, or against an earlier Skill.

    Without `details` it may lack its cases, sections and facts, which take the most time in a large run.
    """
    view = _run_view(results, details)
    if results.report.trigger_tests:
        from skilled_plugins.view_model.choices import choice_tables

        view.tables |= choice_tables([results])
    return _with_labels(view, results)


def _run_view(results: Results, details: bool) -> ReportView:
    if results.verdict:
        from skilled_plugins.view_model.against import against_view

        return against_view(results, results.verdict)
    if matrix := results.matrix:
        from skilled_plugins.view_model.matrix import matrix_view

        return matrix_view(results, matrix)
    return single_agent_view(results, details)


def failures(results: Results) -> list[CaseView]:
    """The cases that failed, each with `why`, and none of the view's figures. With a verdict, those that got worse."""
    if results.verdict:
        from skilled_plugins.view_model.against import against_cases

        return [case for case in against_cases(results, results.verdict) if case.label in ("regressed", "suspect")]
    if matrix := results.matrix:
        from skilled_plugins.view_model.matrix import matrix_cases

        return [case for case in matrix_cases(results.reports, matrix) if case.has_failure]
    return [case for case in single_agent_cases(SingleAgentRun(results)) if case.has_failure]


def comparison_view(comparison: "Comparison", before: Results, after: Results) -> ReportView:
    """The view of two runs. A matrix is told agent by agent."""
    from skilled_plugins.view_model.comparison_options import with_labels_and_limits

    view = with_labels_and_limits(_comparison_view(comparison, before, after), comparison)
    return _with_labels(_with_labels(view, before, BEFORE), after, AFTER)


def _comparison_view(comparison: "Comparison", before: Results, after: Results) -> ReportView:
    if comparison.agents:
        from skilled_plugins.view_model.matrix_comparison import matrix_comparison_view

        return matrix_comparison_view(comparison, before, after)
    from skilled_plugins.view_model.comparison import single_agent_comparison_view

    return single_agent_comparison_view(comparison, before, after)


def _with_labels(view: ReportView, results: Results, side: str = "") -> ReportView:
    """People's labels stand beside the verdicts, and change none of them."""
    if review := label_review(results):
        view.findings += (f"{side}: {sentence}" if side else sentence for sentence in review.sentences())
        view.leading_sections[f"Labels {side.lower()}".strip()] = review.lines()
    return view
