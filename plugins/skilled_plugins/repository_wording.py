"""The words for a repository's run, shared by all that shows one."""

from collections import Counter
from collections.abc import Sequence

from skilled.contract.fingerprints import first_few
from skilled.contract.summary import NEED_ATTENTION, RepositorySummary, SkillVerdict
from skilled_plugins.wording import count

VERDICTS: dict[SkillVerdict, str] = {
    "regressed": "got worse",
    "failed": "failed",
    "error": "could not be tested",
    "incomplete": "no answer yet",
    "improved": "got better",
    "no_change_found": "no change found",
    "passed": "passed",
    "unchanged": "not changed",
    "filtered_out": "left out by the filters",
    "no_suite": "no suite",
}
"""A Skill's verdict in a table."""
_ONE_AND_SEVERAL: dict[SkillVerdict, tuple[str, str]] = {
    "incomplete": ("has no answer yet", "have no answer yet"),
    "no_change_found": ("showed no change", "showed no change"),
    "unchanged": ("is as it was", "are as they were"),
    "filtered_out": ("was left out by the filters", "were left out by the filters"),
    "no_suite": ("has no suite", "have no suite"),
}


def _happened(verdict: SkillVerdict, skills: int) -> str:
    return _ONE_AND_SEVERAL.get(verdict, (VERDICTS[verdict],) * 2)[skills != 1]


def _names(summary: RepositorySummary, verdict: SkillVerdict) -> Sequence[str]:
    return [skill.name for skill in summary.skills if skill.verdict == verdict]


def headline(summary: RepositorySummary) -> str:
    """The answer for the whole repository, which names the Skills that need attention."""
    unused = [skill.name for skill in summary.skills if skill.verdict != "failed" and skill.never_loaded]
    return _answer(summary) + f" The agent did the tasks without ever loading {first_few(unused)}." * bool(unused)


def _answer(summary: RepositorySummary) -> str:
    urgent = {verdict: names for verdict in NEED_ATTENTION if (names := _names(summary, verdict))}
    if urgent:
        number = sum(map(len, urgent.values()))
        which = "; ".join(f"{first_few(names)} {_happened(verdict, len(names))}" for verdict, names in urgent.items())
        return f"{number} of {count(len(summary.skills), 'Skill')} need{'s' * (number == 1)} attention: {which}."
    if summary.verdict == "unchanged":
        return "Nothing that the suites test has changed, so no trial was run."
    if better := _names(summary, "improved"):
        return f"No Skill was found to be worse, and {first_few(better)} got better."
    if summary.verdict == "no_change_found":
        return "No Skill was found to be worse."
    passed = len(_names(summary, "passed"))
    which = "new Skill" if summary.against else "Skill"
    if passed == len(summary.skills) or summary.against:
        return f"The {which} passed." if passed == 1 else f"All {count(passed, which)} passed."
    return (
        f"The one {which} that was tested passed." if passed == 1 else f"All {passed} Skills that were tested passed."
    )


def tally(summary: RepositorySummary) -> str:
    """How many Skills had each verdict, and how many trials it took."""
    verdicts = Counter(skill.verdict for skill in summary.skills)
    parts = ", ".join(f"{number} {_happened(verdict, number)}" for verdict, number in verdicts.items())
    trials = count(sum(skill.trials for skill in summary.skills), "trial")
    return f"Skills: {parts}. It took {trials}."
