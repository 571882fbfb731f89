"""What `run`, `report` and `compare` print."""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import click

from skilled.contract.fingerprints import first_few
from skilled.errors import loggable
from skilled.plugin import Renderer, RepositoryResults, Results
from skilled_plugins.view_model import CaseView, ReportView, Tone, comparison_view, run_view
from skilled_plugins.view_model.culprits import CulpritView
from skilled_plugins.wording import TRIGGER_TEST, count, one_line

if TYPE_CHECKING:
    from skilled.contract.comparison import Comparison
    from skilled_plugins.view_model.repository import RepositoryView, SkillView

MOST_CASES, MOST_CASES_OF_A_SKILL, MOST_REASONS, MOST_LINES = 20, 3, 4, 8
SCREENFUL = 30
NARROWEST = 40
COLOURS: dict[Tone, str | None] = {"bad": "red", "warn": "yellow", "good": "green", "plain": None}
LINE_COLOURS = {"removed": "red", "added": "green"}


class TextReport(Renderer):
    """A summary for the terminal: the answer, what failed and why. Under `-v` it has the methods too."""

    filename = "report.txt"

    def render(self, results: Results) -> str:
        return self._page(run_view(results), MOST_CASES, MOST_LINES, "give -v to `skilled report`")

    def render_comparison(self, comparison: "Comparison", before: Results, after: Results) -> str:
        """Nothing is left out, since no file is written that has the rest."""
        return self._page(comparison_view(comparison, before, after), None, None, "add -v")

    def render_repository_comparison(
        self, comparison: "Comparison", before: RepositoryResults, after: RepositoryResults
    ) -> str:
        from skilled_plugins.view_model.repository_comparison import repository_comparison_view

        return self._page(repository_comparison_view(comparison, before, after), None, None, "add -v")

    def render_repository(self, results: RepositoryResults) -> str:
        from skilled_plugins.view_model.repository import repository_view, with_alike_as_one

        view = repository_view(results)
        blocks = [
            *(list(self._urgent_skill(skill)) for skill in with_alike_as_one(view.urgent)),
            [self._prose(f"{skill.name}{' (new)' * skill.is_new}: {skill.answer}", "- ") for skill in view.tested],
            [self._prose(f"{why.capitalize()}: {', '.join(names)}", dim=True) for why, names in view.untested.items()],
            *self._tables(view.tables),
        ]
        return self._framed(view, blocks)

    def _urgent_skill(self, skill: "SkillView") -> Iterator[str]:
        yield self._style(f"{skill.name}{' (new)' * skill.is_new} {skill.label}", fg=COLOURS[skill.tone], bold=True)
        yield from (self._prose(line, "  ") for line in skill.answer.splitlines()[:MOST_LINES])
        yield from (line for culprit in skill.culprits for line in self._culprit(culprit, "  "))
        shown = skill.failures[:MOST_CASES_OF_A_SKILL]
        width = max((len(case.label) for case in shown), default=0)
        yield from (line for case in shown for line in self._case(case, width, margin="  "))
        if rest := [case.id for case in skill.failures[len(shown) :]]:
            yield self._prose(f"Also: {first_few(rest)}", "  ", dim=True)

    def _page(self, view: ReportView, most_cases: int | None, most_lines: int | None, hint: str) -> str:
        blocks = [
            *(list(self._culprit(culprit)) for culprit in view.culprits),
            [self._prose(finding, "- ") for finding in view.findings],
            [
                *self._table(view.measures or view.arms),
                *([self._prose(view.caption, dim=True)] if view.caption else []),
            ],
            *(self._section(title, lines, most_lines) for title, lines in view.leading_sections.items()),
            *self._cases(view.cases, most_cases),
            [self._prose(f"{label.upper()}: {meaning}.", dim=True) for label, meaning in view.legend.items()],
            *self._tables(view.tables),
            *(self._section(title, lines, most_lines) for title, lines in view.sections.items()),
            self._methods(view, hint),
        ]
        return self._framed(view, blocks)

    def _framed(self, view: "ReportView | RepositoryView", middle: Sequence[list[str]]) -> str:
        headline = self._prose(view.headline, fg=COLOURS[view.tone], bold=True)
        facts = " | ".join(f"{name}: {value}" for name, value in view.facts.items())
        blocks = [
            [headline, *([self._prose(view.summary)] if view.summary else [])],
            [self._prose(alert, "! ", fg="yellow", bold=True) for alert in view.alerts],
            *middle,
            [self._prose(facts, dim=True)] if facts else [],
        ]
        text = "\n\n".join("\n".join(block) for block in blocks if block) + "\n"
        # By now the answer has scrolled away.
        return f"{text}\n{headline}\n" if text.count("\n") > SCREENFUL else text

    def _culprit(self, culprit: CulpritView, margin: str = "") -> Iterator[str]:
        yield self._prose(culprit.title, margin, fg="red" if culprit.confirmed else "yellow", bold=True)
        for line in culprit.lines:
            style = {"fg": LINE_COLOURS[line.kind]} if line.kind in LINE_COLOURS else {"dim": True}
            yield self._style(f"{margin}{line.number or '':>6} {line}".rstrip(), **style)
        yield self._prose(culprit.summary, f"{margin}  ")

    def _methods(self, view: ReportView, hint: str) -> list[str]:
        if not self.verbose:
            return [self._prose(f"For the methods, {hint}.", dim=True)] if view.methods else []
        has_any = view.methods or view.bars
        return [*self._section("Methods", view.methods, None), *self._table(view.intervals)] if has_any else []

    def _cases(self, cases: Sequence[CaseView], most: int | None) -> Iterator[list[str]]:
        news = [case for case in cases if case.is_news]
        width = max((len(case.label) for case in news[:most]), default=0)
        yield [line for case in news[:most] for line in self._case(case, width)]
        rest: dict[str, list[str]] = {}
        for case in (*news[len(news[:most]) :], *(case for case in cases if not case.is_news)):
            title = "also " * case.is_news + case.label + f" ({TRIGGER_TEST}s)" * case.is_trigger_test
            rest.setdefault(title, []).append(f"{case.id} ({case.brief})" if case.brief else case.id)
        yield [self._prose(f"{label.capitalize()}: {first_few(ids)}", dim=True) for label, ids in rest.items()]

    def _case(self, case: CaseView, width: int, margin: str = "") -> Iterator[str]:
        label = self._style(case.label.upper(), fg=COLOURS[case.tone], bold=True) + " " * (width - len(case.label))
        about = "  ".join(filter(None, [one_line(case.title, 80), case.note]))
        name, indent, why = f"{margin}{label}  {self._style(case.id, bold=True)}", margin + " " * (width + 2), case.why
        if about and self._columns and len(f"{indent}{case.id}  {about}") > self._columns:
            yield from (name, self._prose(about, indent, dim=True))
        else:
            yield f"{name}  {self._style(about, dim=True)}" if about else name
        for reason in why[:MOST_REASONS]:
            yield self._prose(one_line(reason.what, 400), f"{indent}- ")
            if reason.evidence:
                yield self._prose(one_line(reason.evidence, 400), f"{indent}  ", dim=True)
        if len(why) > MOST_REASONS:
            yield indent + self._style(f"- and {len(why) - MOST_REASONS} more", dim=True)
        if skipped := case.skipped:
            yield indent + self._style(f"- {count(len(skipped), 'check')} skipped", dim=True)
        if response := case.wrong_response:
            yield self._prose(f"{case.speaker} said: {one_line(response, 160)}", indent, dim=True)

    def _section(self, title: str, lines: Sequence[str], most: int | None) -> list[str]:
        shown = lines[:most]
        more = [f"and {len(lines) - len(shown)} more"] if len(shown) < len(lines) else []
        return [self._style(f"{title}:", bold=True), *(self._prose(line, "- ") for line in (*shown, *more))]

    def _tables(self, tables: Mapping[str, Sequence[Sequence[str]]]) -> Iterator[list[str]]:
        return ([self._style(f"{title}:", bold=True), *self._table(table)] for title, table in tables.items())

    def _table(self, table: Sequence[Sequence[str]]) -> list[str]:
        table = [[self._style(cell) for cell in line] for line in table]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        if self._columns and widths and sum(widths) + 2 * len(widths) - 2 > self._columns and not table[0][0]:
            # Each name gets a line to itself, so that the figures stay in their columns.
            rows = [("  " + "  ".join(map(str.rjust, cells, widths[1:])), label) for label, *cells in table]
            lines = [line.rstrip() for cells, label in rows for line in (label, cells) if line]
        else:
            lines = [
                "  ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
                for label, *cells in table
            ]
        return [self._style(line, dim=not number) for number, line in enumerate(lines)]

    @cached_property
    def _columns(self) -> int | None:
        """None for a pipe or a file, where a line stays whole for grep."""
        if self.colour and sys.stdout and sys.stdout.isatty():
            return max(shutil.get_terminal_size().columns, NARROWEST)
        return None

    def _prose(self, text: str, lead: str = "", **style: Any) -> str:
        """What wraps is indented, so that it cannot pass for a line of ours. Paths are left whole."""
        if not self._columns:
            return self._style(lead + text, **style)
        lines = textwrap.wrap(
            self._style(text),
            self._columns,
            initial_indent=lead,
            subsequent_indent=" " * max(len(lead), 2),
            break_long_words=False,
            break_on_hyphens=False,
        )
        return "\n".join(self._style(line, **style) for line in lines)

    def _style(self, text: str, **style: Any) -> str:
        """All text comes through here, and stays on its line, so that none can pass for a line of ours."""
        line = loggable(text.replace("\n", " "))
        return click.style(line, **style) if self.colour and style and not os.environ.get("NO_COLOR") else line
