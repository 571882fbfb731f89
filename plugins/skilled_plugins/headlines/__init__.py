"""The answer to the question that a run was made to ask, in one sentence. Every format and front end leads with it.

Each kind of run has a module of its own, which is imported only for a run of that kind.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

from skilled.contract.benchmark import BASELINE_SIDES, tally
from skilled.contract.coverage import model_difference, never_ran, skill_went_untested, unused_in_tasks
from skilled.contract.report import Report, Row
from skilled.contract.scoring import credit
from skilled.contract.totals import arms_to_keep_apart
from skilled.plugin import Results
from skilled_plugins.wording import by_kind, count, listed

if TYPE_CHECKING:
    from skilled.contract.repeats import Analysis

Tone = Literal["bad", "warn", "good", "plain"]


class Headline(NamedTuple):
    """An answer for a reader with no statistics. It may hold a user's text. A run's is `good` only if it exits 0."""

    tone: Tone
    answer: str
    scope: str = ""
    """What to add if this is only a part of the suite, or of the run. A headline is often shown alone."""

    @property
    def text(self) -> str:
        return f"{self.answer} {self.scope}" if self.scope else self.answer


class SingleAgentRun:
    """The trials of a run that is neither a matrix nor against an earlier Skill, sorted out once."""

    def __init__(self, results: Results) -> None:
        self.reports, self.rows, self.unrun = results.reports, results.rows, never_ran(results.reports)
        self.ours = [row for row in self.rows if not row.is_baseline]
        self.has_baseline = any(row.is_baseline for row in (*self.rows, *self.unrun))
        self.stopped = not all(report.complete for report in self.reports)

    @cached_property
    def analysis(self) -> "Analysis":
        from skilled.contract.repeats import analyse

        return analyse([*self.rows, *self.unrun])

    @cached_property
    def model_difference(self) -> str | None:
        theirs = [row for row in self.rows if row.is_baseline]
        return model_difference(self.ours, theirs, BASELINE_SIDES) if theirs else None

    @cached_property
    def outcome(self) -> Headline:
        """What passed and what failed with the Skill, in lower case. The exit code follows it."""
        counts = tally(self.ours)
        if not counts.graded:
            lost = f"{count(counts.missing, 'trial')} missing, none graded"
            return Headline(
                "warn", f"nothing was measured: {lost if counts.missing else 'no trial ran with the Skill'}"
            )
        has_gaps, tries = self.stopped or bool(counts.missing), len(self.reports)
        kinds = [
            kind for noun, rows in by_kind(self.ours).items() if (kind := _Kind.of(noun, rows, self.stopped)).graded
        ]
        failed = listed(f"{kind.failed:,} of {count(kind.graded, kind.noun)}" for kind in kinds if kind.failed)
        passed = listed(kind.every_one for kind in kinds if not kind.failed)
        often = "at least once" if any(kind.flaky for kind in kinds) else "every time"
        repeats = "" if tries < 2 else f" {often}" if has_gaps else f" {often} in {tries} tries"
        if failed:
            return Headline("bad", f"{failed} failed{repeats}" + f", and {passed} passed" * bool(passed))
        if has_gaps:
            return Headline("warn", f"{passed} passed, but not everything was measured")
        if doubts := listed(self._what_a_pass_does_not_show()):
            return Headline("warn", f"{passed} passed{repeats}, but {doubts}")
        return Headline("good", f"{passed} passed{repeats}")

    def _what_a_pass_does_not_show(self) -> Iterator[str]:
        tasks = [row for row in self.ours if row.should_trigger is None]
        if skill_went_untested(self.reports):
            yield "the Skill never loaded"
        elif unused_in_tasks(self.reports):
            yield "the Skill never loaded in a task"
        ours = (row for row in tasks if row.has_judge is not None)  # Another tool's rows may not list their checks.
        if unchecked := {row.case_id for row in ours if not row.gates and credit(row) is None}:
            yield f"nothing was checked in {count(len(unchecked), 'case')}"

    @property
    def measures_lift(self) -> bool:
        """Whether its question is if the Skill helps."""
        return self.has_baseline and any(not row.is_missing for row in self.ours)

    @property
    def headline(self) -> Headline:
        if self.measures_lift:
            from skilled_plugins.headlines.lift import lift_answer

            tone, answer = lift_answer(self)
        else:
            tone, answer, _ = self.outcome
            counts = tally(self.ours)
            has_gaps = counts.missing or skill_went_untested(self.reports)
            is_incomplete = counts.graded and (self.stopped or (has_gaps and not counts.failed))
            answer = sentence(answer, bool(is_incomplete))
        if any(arm.role == "reference" for arm in self.reports[-1].arms):
            # It was killed, or its report was copied without its folder.
            tone, answer = "warn", f"This is only the first round of a run against an earlier Skill. {answer}"
        return Headline(tone, answer, scope_notice(self.reports))


class _Kind(NamedTuple):
    """The tasks or the trigger tests of a run, counted case by case."""

    noun: str
    graded: int
    failed: int
    flaky: int

    @classmethod
    def of(cls, noun: str, rows: Sequence[Row], stopped: bool) -> "_Kind":
        outcomes = {(row.case_id, row.status == "PASS") for row in rows if not row.is_missing}
        graded, failed = len({case for case, _ in outcomes}), sum(not passed for _, passed in outcomes)
        has_gaps = stopped or graded < len({row.case_id for row in rows})
        return cls(f"graded {noun}" if has_gaps else noun, graded, failed, len(outcomes) - graded)

    @property
    def every_one(self) -> str:
        return {1: f"the {self.noun}", 2: f"both {self.noun}s"}.get(self.graded, f"all {self.graded:,} {self.noun}s")


def run_headline(results: Results) -> Headline:
    """Did it pass, does the Skill help, did the edit break it, or which agent is best: whichever the run asked."""
    if verdict := results.verdict:
        from skilled_plugins.headlines.change import tone_of

        return Headline(tone_of(verdict.verdict, verdict.cases), verdict.summary, scope_notice(results.reports))
    if arms_to_keep_apart(results.reports) and (matrix := results.matrix):
        from skilled_plugins.headlines.matrix import matrix_answer

        return Headline(*matrix_answer(results, matrix), scope_notice(results.reports))
    return SingleAgentRun(results).headline


def sentence(words: str, is_incomplete: bool = False) -> str:
    """Words of ours that begin in lower case, as a sentence."""
    return f"Incomplete: {words}." if is_incomplete else f"{words[0].upper()}{words[1:]}."


def scope_notice(reports: Sequence[Report], run: str = "This run") -> str:
    """That a run had only some of its suite's cases, or that these are only some of its iterations, if so."""
    return " ".join(filter(None, [_filter_notice(reports, run), _part_notice(reports, run)]))


def _part_notice(reports: Sequence[Report], run: str) -> str:
    if len(reports) >= (whole := reports[-1].run_iterations):
        return ""
    return f"{run} has {whole:,} iterations, and this covers only {len(reports):,}."


def _filter_notice(reports: Sequence[Report], run: str) -> str:
    if not (left_out := len((report := reports[-1]).filtered_out)):
        return ""
    kept = len({*(report.fingerprints.cases if report.fingerprints else ()), *(r.case_id for r in report.case_results)})
    return f"{run} was filtered to {kept:,} of the suite's {count(kept + left_out, 'case')}."
