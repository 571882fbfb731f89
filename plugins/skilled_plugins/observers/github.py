"""Annotations and a job summary under GitHub Actions."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from skilled.api import load_renderers
from skilled.contract.coverage import skill_went_untested
from skilled.contract.report import Row
from skilled.contract.verdict import Culprit, Verdict
from skilled.errors import loggable
from skilled.plugin import Options, Renderer, Trial
from skilled.run.hooks import Outcome, RepositoryOutcome, RunInfo, hook
from skilled_plugins.headlines import run_headline
from skilled_plugins.wording import TRIGGER_TEST, count, excerpt, one_line, reasons

if TYPE_CHECKING:
    from skilled.contract.matrix import Matrix

MOST_OF_A_LEVEL = 10  # GitHub shows no more for one step.
MOST_REASONS = 5
IN_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
IN_PROPERTY = IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


class Annotation(NamedTuple):
    """A workflow command that GitHub shows on the run, and on a culprit's lines or a case's file if it has them."""

    level: str
    title: str
    message: str
    case_id: str = ""
    skill: str = ""
    culprit: Culprit | None = None


class GitHub:
    """Annotates failed cases and writes the job summary, under GitHub Actions."""

    def __init__(self, options: Options) -> None:
        self._files: dict[tuple[str, str], Path | None] = {}
        self._folders: dict[str, Path] = {}
        self._outcomes: dict[str, Outcome] = {}
        self._is_on = os.environ.get("GITHUB_ACTIONS") == "true"

    @hook
    def repository_started(self) -> None:
        """Having this makes it one observer for all of the Skills."""

    @hook
    def run_started(self, run: RunInfo, skill: str) -> None:
        self._folders[skill] = run.suite.skill.folder if run.suite.skill else run.suite.root

    @hook
    def trial_finished(self, trial: Trial, skill: str) -> None:
        self._files[skill, trial.case.id] = trial.case.file

    @hook
    def run_finished(self, outcome: Outcome | None, skill: str) -> None:
        if outcome and self._is_on and skill:
            self._outcomes[skill] = outcome
        elif outcome and self._is_on:
            self._publish(list(_annotations(outcome)), lambda markdown: markdown.render(outcome.results))

    @hook
    def repository_finished(self, outcome: RepositoryOutcome | None) -> None:
        if outcome and self._is_on:
            annotations = list(_of_repository(outcome, self._outcomes))
            self._publish(annotations, lambda markdown: markdown.render_repository(outcome.results))

    def _publish(self, annotations: list[Annotation], summary: Callable[[Renderer], str | None]) -> None:
        for annotation in _capped(annotations):
            culprit, skill = annotation.culprit, annotation.skill
            place = self._folders[skill] / culprit.file if culprit else self._files.get((skill, annotation.case_id))
            sys.stderr.write(_command(annotation, place))
        if path := os.environ.get("GITHUB_STEP_SUMMARY"):
            with open(path, "a", encoding="utf-8") as file:
                file.write(f"\n{summary(load_renderers(['markdown'])['markdown'])}")


def _of_repository(outcome: RepositoryOutcome, outcomes: Mapping[str, Outcome]) -> Iterator[Annotation]:
    """Only the Skills that need attention have any of their own."""
    from skilled.contract.summary import NEED_ATTENTION
    from skilled_plugins.repository_wording import VERDICTS, headline

    yield Annotation("error" if outcome.exit_code else "notice", "skilled", headline(outcome.results.summary))
    for skill in (skill for skill in outcome.results.summary.skills if skill.verdict in NEED_ATTENTION):
        if skill.name in outcomes:
            found = _annotations(outcomes[skill.name])
            yield from (each._replace(title=f"{skill.name}: {each.title}", skill=skill.name) for each in found)
        elif skill.verdict == "error":
            yield Annotation("error", f"{skill.name} {VERDICTS[skill.verdict]}", one_line(skill.reason or "", 600))


def _annotations(outcome: Outcome) -> Iterator[Annotation]:
    if outcome.stop:
        yield Annotation(
            "error" if outcome.exit_code else "warning", "The run is incomplete", one_line(outcome.stop.reason, 600)
        )
    results = outcome.results
    answer = run_headline(results).text
    if results.verdict:
        yield from _of_verdict(results.verdict, answer)
        return
    yield Annotation("error" if skill_went_untested(results.reports) else "notice", "skilled", one_line(answer, 600))
    if matrix := results.matrix:
        yield from _of_matrix(matrix, results.rows)
    else:
        yield from _of_trials([row for row in results.rows if not row.is_baseline])


def _of_matrix(matrix: "Matrix", rows: Sequence[Row]) -> Iterator[Annotation]:
    for line in (line for line in matrix.lines if line.role == "candidate"):
        for found in _of_trials([row for row in rows if row.arm == line.arm]):
            yield found._replace(title=f"{found.title} on {one_line(line.name)}")


def _of_trials(trials: Sequence[Row]) -> Iterator[Annotation]:
    from skilled.contract.repeats import by_case

    for case_id, rows in by_case(trials).items():
        failed, lost = (
            [row for row in rows if row.status != "PASS" and row.is_missing is side] for side in (False, True)
        )
        if culprits := failed or lost:
            times = f" in {len(culprits)} of {len(rows)} trials" if len(rows) > 1 else ""
            why = [one_line(str(reason), 400) for reason in reasons(culprits[0])]
            why[MOST_REASONS:] = [f"and {len(why) - MOST_REASONS} more"] * (len(why) > MOST_REASONS)
            name = case_id if rows[0].should_trigger is None else f"{case_id} ({TRIGGER_TEST})"
            level, happened = ("error", "failed") if failed else ("warning", "was not measured")
            yield Annotation(level, f"{name} {happened}{times}", "\n".join(why), case_id)


def _of_verdict(verdict: Verdict, answer: str) -> Iterator[Annotation]:
    """Single trials decide nothing here."""
    from skilled_plugins.verdict_wording import case_counts
    from skilled_plugins.view_model.culprits import culprit_view

    level = "error" if verdict.verdict in ("regressed", "incomplete") else "notice"
    yield Annotation(level, "skilled", "\n".join([answer, *verdict.notes]))
    for culprit in verdict.culprits:
        view = culprit_view(culprit)
        message = f"{view.summary}\n\n{excerpt(view.diff, 2000)}"
        yield Annotation("error" if culprit.confirmed else "warning", view.title, message, culprit=culprit)
    for case in verdict.cases:
        if case.suspect and verdict.verdict == "regressed":
            level, happened = ("error", "regressed") if case.confirmed else ("warning", "may have regressed")
            yield Annotation(level, f"{case.case_id} {happened}", f"It {case_counts(case)}.", case.case_id)


def _capped(annotations: list[Annotation]) -> Iterator[Annotation]:
    for level in ("error", "warning", "notice"):
        alike = [annotation for annotation in annotations if annotation.level == level]
        if len(alike) > MOST_OF_A_LEVEL:  # The cases of one Skill must not crowd out the cause in another.
            alike.sort(key=lambda annotation: bool(annotation.case_id))
        shown = alike if len(alike) <= MOST_OF_A_LEVEL else alike[: MOST_OF_A_LEVEL - 1]
        yield from shown
        if rest := len(alike) - len(shown):
            yield Annotation(level, "skilled", f"And {count(rest, 'more case')}: see the job summary.")


def _command(annotation: Annotation, file: Path | None) -> str:
    properties = {"title": annotation.title}
    checkout = Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve()
    if file and (real := file.resolve()).is_relative_to(checkout):
        properties["file"] = str(real.relative_to(checkout))
        if (culprit := annotation.culprit) and culprit.line:
            properties |= {"line": str(culprit.line), "endLine": str(culprit.end_line)}
    listed = ",".join(f"{name}={loggable(value).translate(IN_PROPERTY)}" for name, value in properties.items())
    return f"::{annotation.level} {listed}::{loggable(annotation.message).translate(IN_MESSAGE)}\n"
