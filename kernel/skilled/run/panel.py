"""Grading with several judges in steps, so that a verdict that was paid for is stored before the next is sought."""

from dataclasses import replace
from itertools import pairwise

from skilled.contract.report import Row
from skilled.plugin.case import Checks
from skilled.plugin.interference import is_slow
from skilled.plugin.plan import StoredTrial
from skilled.plugin.trial import Trial
from skilled.run.budget import Budget
from skilled.run.executor import Runner
from skilled.run.store import Iteration


def grade_in_steps(trial: Trial, work: StoredTrial, runner: Runner, iteration: Iteration, budget: Budget) -> Row:
    """Each step stores and charges a row, in which the judges that are still to be asked are missing data.

    A step is an ordinary call of `Runner.grade`, so it works with any executor.
    """
    row, checks = work.row, trial.case.checks
    # Verdicts that come from another run are stored first, or they would be lost if this one were killed.
    steps = _steps(checks, begin_empty=bool(row and work.evidence.reused_from))
    for step in steps:
        if budget.max_cost and any(checks.judges[place].agent for place in step):
            iteration.journal.add_call(trial.place)
        row = runner.grade(_asking(trial, step) if steps[1:] else trial, work.evidence, row)
        # A fault or a failed gate keeps every judge from being asked.
        is_over = step is steps[-1] or not (row.grading and row.is_missing)
        stored = row if is_over else row.model_copy(update={"error_cause": "interrupted"})
        iteration.save_row(trial.place, stored)
        budget.charge(trial.key, work.evidence, stored)
        if is_over:
            break
    assert row, "there is always a step"
    return row


def _steps(checks: Checks, begin_empty: bool) -> list[range]:
    """One ends after each judge that costs money, if a later one takes time."""
    judges = checks.judges
    last_slow = max((place for place, judge in enumerate(judges) if is_slow(judge)), default=0)
    ends = [place + 1 for place, judge in enumerate(judges[:last_slow]) if judge.agent]
    has_verdicts_to_keep = begin_empty and checks.is_panel and any(judge.agent for judge in judges)
    return [range(start, stop) for start, stop in pairwise([0, *[0] * has_verdicts_to_keep, *ends, len(judges)])]


def _asking(trial: Trial, step: range) -> Trial:
    return replace(trial, case=replace(trial.case, checks=replace(trial.case.checks, step=step)))
