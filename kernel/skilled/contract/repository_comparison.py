"""Comparing two runs of a repository, Skill by Skill."""

from collections.abc import Iterator, Mapping, Sequence

from skilled.contract.compare import GRAVEST_FIRST, combined, compare_runs, without_answer
from skilled.contract.comparison import Comparison, LimitedMeasure, SkillComparison, UsageLimit
from skilled.contract.report import Report
from skilled.contract.statistics import ALPHA
from skilled.contract.summary import RepositorySummary, SkillSummary, SkillVerdict
from skilled.contract.usage_limits import usage_limits
from skilled.errors import SkilledError

RunBySkill = Mapping[str, Sequence[Report]]
_NOT_RUN: dict[SkillVerdict, str] = {
    "unchanged": "`--against` found nothing to test",
    "filtered_out": "the filters left no case",
}


def compare_repositories(
    summaries: tuple[RepositorySummary, RepositorySummary],
    before: RunBySkill,
    after: RunBySkill,
    percents: Mapping[LimitedMeasure, float],
) -> Comparison:
    """A Skill that only one run has is listed. One that both have and that cannot be compared leaves no answer."""
    pairs = list(_pairs(*summaries))
    measured = sum(old.name in before and new.name in after for old, new in pairs if old and new)
    unknown = [UsageLimit(measure=measure, max_percent=percent, cases=0) for measure, percent in percents.items()]

    def compared(old: SkillSummary, new: SkillSummary) -> Comparison | None:
        if old.verdict == new.verdict == "filtered_out":
            return None
        try:
            runs = _run_of(old, before, "earlier"), _run_of(new, after, "later")
            # Each Skill is another chance of a false alarm.
            found = compare_runs(*runs, ALPHA / measured)
            return found.model_copy(update={"limits": list(usage_limits(*runs, percents)) if percents else []})
        except SkilledError as error:
            why = f"Not compared, since {str(error).rstrip('.')}."
            return without_answer("not_compared", why).model_copy(update={"limits": unknown})

    skills = [
        SkillComparison(
            skill=new.name if new else old.name if old else "",
            before=old.name if old else None,
            after=new.name if new else None,
            comparison=compared(old, new) if old and new else None,
        )
        for old, new in pairs
    ]
    order = [*GRAVEST_FIRST, None]
    skills.sort(key=lambda each: (order.index(each.comparison.verdict if each.comparison else None), each.skill))
    if parts := {each.skill: each.comparison for each in skills if each.comparison}:
        return combined(parts, "skill").model_copy(update={"skills": skills})
    nothing = without_answer("nothing_shared", "Nothing was compared: no Skill was tested in both runs.")
    return nothing.model_copy(update={"skills": skills, "limits": unknown})


def _pairs(
    before: RepositorySummary, after: RepositorySummary
) -> Iterator[tuple[SkillSummary | None, SkillSummary | None]]:
    """A Skill is known by its name, or else by its suite's place: a namesake or a broken SKILL.md changes its name."""
    old, new = ({each.name: each for each in run.skills if each.verdict != "no_suite"} for run in (before, after))
    gone = {each.suite: name for name, each in old.items() if each.suite and name not in new}
    for name, skill in new.items():
        yield old.pop(name if name in old else gone.get(skill.suite or "", name), None), skill
    yield from ((skill, None) for skill in old.values())


def _run_of(skill: SkillSummary, runs: RunBySkill, side: str) -> Sequence[Report]:
    if skill.name not in runs:
        why = skill.reason or _NOT_RUN.get(skill.verdict, "it was not started, or did not finish")
        raise SkilledError(f"the {side} run has no results: {why}")
    return runs[skill.name]
