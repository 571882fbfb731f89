"""What the user's labels and limits add to the view of a comparison."""

from skilled.contract.comparison import Comparison, UsageLimit
from skilled.contract.fingerprints import first_few
from skilled.plugin import RepositoryResults, Results
from skilled_plugins.headlines.change import comparison_headline
from skilled_plugins.headlines.repository_change import repository_headline
from skilled_plugins.view_model.parts import AFTER, BEFORE, ReportView
from skilled_plugins.wording import count, money


def with_labels_and_limits(view: ReportView, comparison: Comparison) -> ReportView:
    labels = {BEFORE: comparison.baseline_label, AFTER: comparison.candidate_label}
    met = [limit for limit in comparison.limits if limit.status == "met"]
    view.findings[:0] = [
        *(f"{side}: {label}" for side, label in labels.items() if label),
        *(_sentence(limit) for limit in met if not limit.skill),
    ]
    if of_skills := [_sentence(limit) for limit in met if limit.skill]:
        view.sections["Limits that were met"] = of_skills
    if view.measures:
        view.measures = [tuple(labels.get(cell) or cell for cell in view.measures[0]), *view.measures[1:]]
    if unmet := [limit for limit in comparison.limits if limit.status != "met"]:
        view.alerts[:0] = map(_sentence, unmet)
        view.tone = "bad" if view.tone == "bad" or any(limit.status == "exceeded" for limit in unmet) else "warn"
    return view


def short_answer(
    comparison: Comparison, before: Results | RepositoryResults, after: Results | RepositoryResults
) -> str:
    """The headline, and each limit that was not met."""
    unmet = (_sentence(limit) for limit in comparison.limits if limit.status != "met")
    if isinstance(before, Results) and isinstance(after, Results):
        return " ".join([comparison_headline(comparison, before, after).text, *unmet])
    assert isinstance(before, RepositoryResults) and isinstance(after, RepositoryResults)
    return " ".join([repository_headline(comparison, before, after).text, *unmet])


def _sentence(limit: UsageLimit) -> str:
    """Whether a limit was met, with the figures."""
    whose = " on ".join(filter(None, [limit.skill, limit.agent]))
    what = ("tokens" if limit.measure == "tokens" else "cost") + f" for {whose}" * bool(whose)
    subject = f"The limit of {limit.max_percent:g}% on the increase in {what}"
    if limit.before is None or limit.after is None:
        lack = f"the figure is unknown or partial for {first_few(limit.unknown_cases)}"
        unshared = "apart from any trigger tests, no unchanged case has results in both runs"
        return f"{subject} could not be checked: {lack if limit.cases else unshared}."
    show = "{:,.0f}".format if limit.measure == "tokens" else money
    change = "" if limit.increase_percent is None else f" ({limit.increase_percent:+.2f}%)"
    figures = f"{show(limit.before)} a trial before and {show(limit.after)} now{change}"
    return (
        f"{subject} was {limit.status}: {figures}, over the {count(limit.cases, 'case')} that both runs have unchanged."
    )
