"""report.md, fit for a pull-request comment or a job summary."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING

from skilled.contract.folders import MARK
from skilled.errors import loggable
from skilled.plugin import Renderer, RepositoryResults, Results
from skilled_plugins.view_model import CaseView, ReportView, Tone, comparison_view, run_view
from skilled_plugins.view_model.culprits import CulpritView
from skilled_plugins.wording import Reason, count, excerpt, one_line

if TYPE_CHECKING:
    from skilled.contract.comparison import Comparison
    from skilled_plugins.optimization.report import OptimizeReport
    from skilled_plugins.view_model.optimization import CandidateView, OptimizationView
    from skilled_plugins.view_model.repository import RepositoryView, SkillView

MAX_BYTES = 60_000  # A GitHub comment holds 65,536 characters. The rest is for whoever posts it.
OPEN_REASONS, MOST_REASONS, MOST_OPEN, MOST_SENTENCES = 2, 8, 10, 12
MOST_CASES_OF_A_SKILL, MOST_CULPRITS = 3, 4
MARKS: dict[Tone, str] = {"bad": "❌", "warn": "⚠️", "good": "✅", "plain": "⚪"}

_MARKUP = re.compile(r"[\\`*\[\]<>&~|$#]|(?<![^\W_])_|_(?![^\W_])|^[-+](?![\w$])")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?!\S)")
# GitHub finds these after it has undone the escapes, so an invisible character has to split them.
_LINKED = re.compile(
    r"""(?<=@)(?<!pass@) | (?<=pass@)(?!\d+[,)])  # Mentions and mail addresses
      | (?<=\#)(?=\d) | (?<=gh)(?=-\d)            # References
      | (?<=:)(?=\S) | (?<=www)(?=\.)             # Web addresses and emoji
      | (?=\\\$)                                  # Formulas""",
    re.IGNORECASE | re.VERBOSE,
)
WORD_JOINER = "\u2060"


class Markdown(Renderer):
    """A Markdown page with the answer first and the details folded, within GitHub's size limit."""

    filename = "report.md"

    def render(self, results: Results) -> str:
        return _page(run_view(results)) + f"\n{MARK}\n"

    def render_repository(self, results: RepositoryResults) -> str:
        from skilled_plugins.view_model.repository import repository_view

        return _repository_page(repository_view(results)) + f"\n{MARK}\n"

    def render_comparison(self, comparison: "Comparison", before: Results, after: Results) -> str:
        return _page(comparison_view(comparison, before, after))

    def render_repository_comparison(
        self, comparison: "Comparison", before: RepositoryResults, after: RepositoryResults
    ) -> str:
        from skilled_plugins.view_model.repository_comparison import repository_comparison_view

        return _page(repository_comparison_view(comparison, before, after))

    def render_optimization(self, report: "OptimizeReport") -> str:
        from skilled_plugins.view_model.optimization import optimization_view

        return _optimization_page(optimization_view(report)) + f"\n{MARK}\n"


def prose(text: str, limit: int = 700) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", loggable(one_line(text, limit)))
    return _LINKED.sub(WORD_JOINER, _LIST_NUMBER.sub(r"\1\\\2", escaped))


def code(text: str, limit: int = 300) -> str:
    line = loggable(one_line(text, limit)) or " "
    fence, pad = _fence(line, 1), " " * ("`" in line)
    return f"{fence}{pad}{line}{pad}{fence}"


def code_block(text: str, language: str = "text", limit: int = 1200) -> str:
    shown = loggable(excerpt(text, limit))
    return f"{_fence(shown, 3)}{language}\n{shown}\n{_fence(shown, 3)}"


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


class PageBudget:
    """What is left of the page. Blocks go in whole or not at all, so that no fence is left open."""

    def __init__(self) -> None:
        self._left = MAX_BYTES - 2500  # Titles, folds and the legend are not counted.

    def take(self, blocks: Iterable[str], share: float = 1) -> list[str]:
        taken, floor = [], self._left * (1 - share)
        for block in blocks:
            if self._left - (size := len(block.encode()) + 2) < floor:
                break
            self._left -= size
            taken.append(block)
        return taken


def _page(view: ReportView) -> str:
    budget, news = PageBudget(), [case for case in view.cases if case.is_news]
    blocks = budget.take(_opening(view), 0.5)
    footer = budget.take(_facts(view.facts))
    methods = budget.take(_methods(view), 0.2)
    blocks += _sections(view.leading_sections, budget)
    if news:
        blocks += _listed(budget.take(map(_case_line, news[:MOST_OPEN]), 0.4), len(news), "case")
    if legend := view.legend:
        blocks += [" ".join(f"**{label}**: {meaning}." for label, meaning in legend.items())]
    if failing := [case for case in news if case.wrong_response or case.skipped or case.why[OPEN_REASONS:]]:
        details = budget.take(map(_details, failing), 0.6)
        blocks += _fold("More on each failure", [*details, *_more(len(failing) - len(details), "case")])
    blocks += [*_tables(view.tables, budget), *_sections(view.sections, budget)]
    if rest := view.cases[min(len(news), MOST_OPEN) :]:
        title = count(len(rest), "other case" if news else "case")
        blocks += _fold(title, _listed(budget.take(map(_case_line, rest)), len(rest), "case"))
    return "\n\n".join([*blocks, *(_fold("Methods", methods) if methods else ()), *footer]) + "\n"


def _repository_page(view: "RepositoryView") -> str:
    """Every Skill that needs attention gets its line before any gets its failures."""
    budget = PageBudget()
    blocks, footer = budget.take(_answer(view), 0.2), budget.take(_facts(view.facts))
    lines = budget.take(map(_skill_line, view.urgent), 0.5)
    failures = budget.take(map(_failures, view.urgent[: len(lines)]), 0.5)
    lines = [line + cases for line, cases in zip_longest(lines, failures, fillvalue="")]
    blocks += _listed(lines, len(view.urgent), "Skill")
    untested = (f"{why.capitalize()}: {prose(', '.join(names), 3000)}" for why, names in view.untested.items())
    ending = [*budget.take(untested, 0.4), *_tables(view.tables, budget)]
    tested = _listed(budget.take(map(_skill_line, view.tested)), len(view.tested), "Skill")
    is_folded = tested and (view.urgent or len(view.tested) > MOST_OPEN)
    blocks += _fold(f"{count(len(view.tested), 'Skill')} with nothing to attend to", tested) if is_folded else tested
    return "\n\n".join([*blocks, *ending, *footer]) + "\n"


def _optimization_page(view: "OptimizationView") -> str:
    budget = PageBudget()
    blocks, footer = budget.take(_answer(view), 0.3), budget.take(_facts(view.facts))
    findings = budget.take(["\n".join(f"- {prose(finding)}" for finding in view.findings)])
    if view.patch.lines:
        blocks += budget.take([code_block(view.patch.diff, "diff", 8000)]) or ["The change is in skill.patch."]
    blocks += findings
    tables = {"Which cases need which part": view.parts, "Trials passed in the final test": view.final_test}
    blocks += _tables({title: table for title, table in tables.items() if table}, budget)
    blocks += [view.caption] * bool(view.final_test and view.caption)
    if view.candidates:
        shown = budget.take(map(_candidate, view.candidates))
        left_out = _more(len(view.candidates) - len(shown), "candidate")
        blocks += _fold(count(len(view.candidates), "candidate"), [*shown, *left_out])
    return "\n\n".join([*blocks, *footer]) + "\n"


def _candidate(candidate: "CandidateView") -> str:
    blocks = [f"{MARKS[candidate.tone]} {code(candidate.id, 80)} **{candidate.label}**. {prose(candidate.reason)}"]
    blocks += [f"Described as: {code(candidate.description)}"] * bool(candidate.description)
    blocks += [code_block(candidate.patch.diff, "diff", 2000)] * bool(candidate.patch.lines)
    return "\n\n".join(blocks)


def _skill_line(skill: "SkillView") -> str:
    answer = prose(skill.answer, 600 if skill.culprits else 300)
    return f"- {MARKS[skill.tone]} {code(skill.name, 80)}{' (new)' * skill.is_new} {answer}"


def _failures(skill: "SkillView") -> str:
    shown = skill.failures[:MOST_CASES_OF_A_SKILL]
    lines = [*map(_case_line, shown), *(f"- {more}" for more in _more(len(skill.failures) - len(shown), "case"))]
    culprits = "".join(f"\n\n{_culprit(culprit)}\n" for culprit in skill.culprits[:MOST_CULPRITS])
    return (culprits + "".join(f"\n{line}" for line in lines)).replace("\n", "\n  ")


def _culprit(culprit: CulpritView) -> str:
    return f"**{prose(culprit.title, 300)}**\n\n{code_block(culprit.diff, 'diff', 3000)}\n\n{prose(culprit.summary)}"


def _facts(facts: Mapping[str, str]) -> list[str]:
    return [" · ".join(f"{name}: {prose(value, 400)}" for name, value in facts.items())] if facts else []


def _tables(tables: Mapping[str, Sequence[Sequence[str]]], budget: PageBudget) -> Iterator[str]:
    for title, table in tables.items():
        heading, rule, *rows = _table(table).split("\n")
        shown = budget.take([f"{heading}\n{rule}", *rows], 0.3)
        yield from _fold(title, _listed(shown, len(table), "line"))


def _sections(sections: dict[str, list[str]], budget: PageBudget) -> Iterator[str]:
    for title, lines in sections.items():
        yield from _fold(title, _listed(budget.take((f"- {prose(line)}" for line in lines), 0.2), len(lines), "line"))


def _methods(view: ReportView) -> Iterator[str]:
    if view.methods:
        yield "\n".join(f"- {prose(line)}" for line in view.methods[:MOST_SENTENCES])
        yield from _more(len(view.methods) - MOST_SENTENCES, "line")
    if view.bars:
        yield _table(view.intervals)


def _answer(view: "ReportView | RepositoryView | OptimizationView") -> Iterator[str]:
    name = f"{code(view.name, 80)}: " if view.name else ""
    yield f"### {MARKS[view.tone]} {name}{prose(view.headline)}"
    if view.summary:
        yield prose(view.summary)
    if view.alerts:
        yield "\n>\n".join(f"> **Note:** {prose(alert)}" for alert in view.alerts[:MOST_SENTENCES])


def _opening(view: ReportView) -> Iterator[str]:
    yield from _answer(view)
    yield from map(_culprit, view.culprits[:MOST_CULPRITS])
    yield from _more(len(view.culprits) - MOST_CULPRITS, "edit")
    if view.findings:
        yield "\n".join(f"- {prose(finding)}" for finding in view.findings[:MOST_SENTENCES])
        yield from _more(len(view.findings) - MOST_SENTENCES, "finding")
    yield from map(_table, filter(None, [view.measures, view.arms]))
    if view.caption:
        yield prose(view.caption)


def _table(table: Sequence[Sequence[str]]) -> str:
    heading, *rows = ([prose(cell) for cell in row] for row in table)
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, [":--", *["--:"] * (len(heading) - 1)], *rows))


def _case_line(case: CaseView) -> str:
    """A case with its first reasons. `_details` has the others."""
    why = case.why if case.is_news else []
    reasons = [*map(_reason, why[:OPEN_REASONS]), *_more(len(why) - OPEN_REASONS, "reason")]
    line = f"- {MARKS[case.tone]} **{case.label}** {code(case.id, 120)} {prose(case.note, 300)}".rstrip()
    return "\n  - ".join([line, *reasons])


def _reason(reason: Reason) -> str:
    return code(reason.what) + (f" — {code(reason.evidence, 600)}" if reason.evidence else "")


def _details(case: CaseView) -> str:
    why, skipped = case.why[OPEN_REASONS:], case.skipped
    lines = [
        *map(_reason, why[:MOST_REASONS]),
        *_more(len(why) - MOST_REASONS, "reason"),
        *(f"skipped: {code(text)}" for text in skipped[:MOST_REASONS]),
        *_more(len(skipped) - MOST_REASONS, "skipped check"),
    ]
    title = f"#### {code(case.id, 120)} {prose(case.title, 120)}".rstrip()
    response = [f"{prose(case.speaker)} said:", code_block(case.wrong_response)] if case.wrong_response else []
    return "\n\n".join(filter(None, [title, "\n".join(f"- {line}" for line in lines), *response]))


def _listed(lines: Sequence[str], total: int, noun: str) -> list[str]:
    return [*filter(None, ["\n".join(lines)]), *_more(total - len(lines), noun)]


def _more(number: int, noun: str) -> list[str]:
    return [f"…and {count(number, f'more {noun}')}."] if number > 0 else []


def _fold(title: str, blocks: Sequence[str]) -> list[str]:
    return [f"<details><summary>{title}</summary>", *blocks, "</details>"]
