"""Did any Skill of a repository break?"""

from collections.abc import Iterator
from typing import NamedTuple

from skilled.contract.comparison import Comparison
from skilled.contract.fingerprints import first_few
from skilled.plugin import RepositoryResults, Results
from skilled_plugins.headlines import Headline, Tone, scope_notice
from skilled_plugins.headlines.change import CANNOT_TELL, GRAVEST_TONE_FIRST, OPENINGS, POSSIBLE, comparison_headline
from skilled_plugins.verdict_wording import with_doubts
from skilled_plugins.wording import count


class ComparedSkill(NamedTuple):
    """A Skill that has a comparison of its own, with its two runs."""

    name: str
    comparison: Comparison
    before: Results
    after: Results


def compared_skills(
    comparison: Comparison, before: RepositoryResults, after: RepositoryResults
) -> Iterator[ComparedSkill]:
    for each in comparison.skills:
        if (own := each.comparison) and own.incomplete_reason != "not_compared":
            yield ComparedSkill(each.skill, own, before.skills[each.before or ""], after.skills[each.after or ""])


def repository_headline(comparison: Comparison, before: RepositoryResults, after: RepositoryResults) -> Headline:
    """The answer of `compare` for a repository, which names the Skills that need attention."""
    parts = {each.skill: each.comparison for each in comparison.skills if each.comparison}
    if not parts:
        return Headline("warn", "Incomplete: no Skill was tested in both runs.")
    skills = list(compared_skills(comparison, before, after))
    tones: dict[str, Tone] = {each.name: comparison_headline(*each[1:]).tone for each in skills}

    def sentence(opening: str, verdict: str, could_be_luck: bool = False, ending: str = "") -> str:
        names = [name for name, own in parts.items() if (own.verdict, own.could_be_luck) == (verdict, could_be_luck)]
        return f"{opening} {len(names)} of {count(len(parts), 'Skill')}: {first_few(names)}{ending}." * bool(names)

    sentences = [
        sentence(f"{OPENINGS['regressed']} in", "regressed"),
        sentence(f"{POSSIBLE} in", "regressed", True, f", but {CANNOT_TELL}"),
        sentence(f"{OPENINGS['incomplete']} for", "incomplete"),
    ]
    if not any(sentences):
        doubtful = [name for name, tone in tones.items() if tone == "warn"]
        doubt = f", but look at {first_few(doubtful)}" * bool(doubtful)
        sentences = [
            f"No regression found in {count(len(parts), 'Skill')}{doubt}.",
            sentence("Improved in", "improved"),
        ]
    answer = with_doubts(" ".join(filter(None, sentences)), comparison.models_differ, comparison.checks_differ)
    partial = [each.name for each in skills if scope_notice(each.before.reports) or scope_notice(each.after.reports)]
    partial += [each.skill for each in comparison.skills if each.before and each.after and not each.comparison]
    tone = min((tones.get(name, "warn") for name in parts), key=GRAVEST_TONE_FIRST.index)
    return Headline(tone, answer, f"Some or all trials of {first_few(partial)} were left out." * bool(partial))
