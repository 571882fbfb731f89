"""The view of a comparison of two runs of a repository: the views of its Skills, joined."""

from collections.abc import Iterator
from dataclasses import replace

from skilled.contract.comparison import Comparison, SkillComparison
from skilled.contract.fingerprints import attributed, first_few
from skilled.contract.statistics import significant
from skilled.plugin import RepositoryResults
from skilled_plugins.headlines.repository_change import compared_skills, repository_headline
from skilled_plugins.view_model import comparison_view
from skilled_plugins.view_model.comparison import TRIALS_COMPARED
from skilled_plugins.view_model.comparison_options import with_labels_and_limits
from skilled_plugins.view_model.matrix_comparison import joined_view
from skilled_plugins.view_model.parts import ReportView
from skilled_plugins.wording import one_line

SHARED_ALLOWANCE = "Each Skill is another chance of a false alarm, so they share the 5% equally."
CAPTION = "Each Skill's figures are of its tasks that both runs measured. The methods give any exceptions."


def repository_comparison_view(
    comparison: Comparison, before: RepositoryResults, after: RepositoryResults
) -> ReportView:
    """Each Skill's answer comes first, and its other findings after the cases."""
    views = {
        name: comparison_view(own.model_copy(update={"limits": []}), old, new)
        for name, own, old, new in compared_skills(comparison, before, after)
    }
    view = joined_view(after.summary.name, repository_headline(comparison, before, after), views)
    captions = attributed({name: [own.caption] * bool(own.caption) for name, own in views.items()})
    facts = {
        fact: "; ".join(
            attributed({name: [own.facts[fact]] if fact in own.facts else [] for name, own in views.items()})
        )
        for fact in view.facts
        if fact != TRIALS_COMPARED
    }
    view = replace(
        view,
        summary=" ".join(_not_shared(comparison.skills)),
        alerts=[*_doubts(comparison.skills), *view.alerts],
        findings=[f"{name}: {own.headline}" for name, own in views.items()],
        methods=[*[SHARED_ALLOWANCE] * (len(views) > 1), *captions, *view.methods],
        caption=CAPTION * bool(view.arms),
        facts=facts,
        sections={"Notes": view.findings, **view.sections},
    )
    return with_labels_and_limits(view, comparison)


def _not_shared(skills: list[SkillComparison]) -> Iterator[str]:
    groups = {
        "Only in the later run": [each.skill for each in skills if not each.before],
        "Only in the earlier run": [each.skill for each in skills if not each.after],
    }
    return (f"{title}, and not compared: {', '.join(names)}." for title, names in groups.items() if names)


def _doubts(skills: list[SkillComparison]) -> Iterator[str]:
    """The Skills that could not be compared, and those that fell short of proof only because of the others."""
    parts = {each.skill: each.comparison for each in skills if each.comparison}
    lost = {name: own.warnings * (own.incomplete_reason == "not_compared") for name, own in parts.items()}
    yield from (one_line(line, 600) for line in attributed(lost))
    tests = {name: own.repeats for name, own in parts.items() if own.repeats and own.verdict != "regressed"}
    if near := [
        name for name, test in tests.items() if test.p_regressed > test.alpha and significant(test.p_regressed)
    ]:
        yield (
            f"Compared alone, {first_few(near)} would count as regressed. Several Skills give luck more chances, "
            "so proof takes more iterations."
        )
