"""What is said of past runs, in the terminal and in the app."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Literal

from skilled.contract.benchmark import Tally
from skilled.contract.report import ArmRecord
from skilled_plugins.history.runs import PastRun
from skilled_plugins.history.skills import HistoryStep
from skilled_plugins.wording import count

Mark = Literal["passed", "failed", "mixed", "missing", "not-run"]
MEANINGS: dict[Mark, str] = {
    "passed": "passed",
    "failed": "failed",
    "mixed": "some of each",
    "missing": "not measured",
    "not-run": "not run",
}


def passes(run: PastRun, case_id: str | None) -> str:
    """How many trials passed, of one case or of all."""
    candidates = [arm for arm in run.arms if arm.role == "candidate"]
    if len(candidates) > 1:
        return "counted by agent"
    baselines = (f"without the Skill {_of_arm(run, arm, case_id)}" for arm in run.arms if arm.role == "baseline")
    return "; ".join([*(_of_arm(run, arm, case_id) for arm in candidates), *baselines])


def _of_arm(run: PastRun, arm: ArmRecord, case_id: str | None) -> str:
    if case_id:
        return _counts(run.case(arm, case_id))
    tasks, triggers = run.tasks(arm), run.trigger_tests(arm)
    parts = [_counts(tasks)] * bool(tasks.total or not triggers.total)
    return ", ".join([*parts, *[f"trigger tests {_counts(triggers)}"] * bool(triggers.total)])


def _counts(counts: Tally) -> str:
    missing = f" ({counts.missing:,} not measured)" if counts.missing else ""
    return f"{counts.passed:,} of {counts.graded:,}{missing}" if counts.total else "no trials"


def remarks(step: HistoryStep, case_id: str | None) -> Iterator[str]:
    """What sets a run apart, and what had changed since the one before."""
    run = step.run
    if sum(arm.role == "candidate" for arm in run.arms) > 1:
        for arm in run.arms:
            side = " without the Skill" * (arm.role == "baseline")
            yield f"{arm.agent or arm.id}{side}: {_of_arm(run, arm, case_id)}"
    if run.state != "finished":
        yield "It is running" if run.state == "running" else "It is unfinished"
    if run.never_loaded and not run.verdict:
        yield "The Skill never loaded"
    if run.is_filtered and not case_id:
        yield f"A filter chose {count(len(run.cases), 'case')}"
    if run.manifest.source:
        yield f"It grades the trials of {run.manifest.source} again"
    if run.verdict:
        yield f"Against an earlier Skill: {run.verdict.replace('_', ' ')}. The counts are of the first round"
    yield from ["Nothing that skilled can see had changed"] if step.changes == [] else step.changes or ()


def mark(run: PastRun, case_id: str) -> Mark:
    """How a case went with the Skill."""
    found = [run.case(arm, case_id) for arm in run.arms if arm.role == "candidate"] if case_id in run.cases else []
    passed, failed, missing = (any(each[place] for each in found) for place in range(3))
    if failed:
        return "mixed" if passed else "failed"
    return "passed" if passed else "missing" if missing else "not-run"


def marks_by_case(runs: Sequence[PastRun]) -> dict[str, list[Mark]]:
    """The runs are oldest first. Cases that failed when they last ran come first, then those that ever did."""
    cases = dict.fromkeys(case for run in reversed(runs) for case in run.cases)
    marks: dict[str, list[Mark]] = {case: ["not-run"] * len(runs) for case in cases}
    last: dict[str, Mark] = {}
    for place, run in enumerate(runs):
        for case in run.cases:
            if (found := mark(run, case)) != "not-run":
                marks[case][place] = last[case] = found

    def urgency(case: str) -> tuple[bool, bool]:
        return last.get(case) not in ("failed", "mixed"), {*marks[case]} <= {"passed", "not-run"}

    return {case: marks[case] for case in sorted(cases, key=urgency)}


def started(run: PastRun) -> str:
    return local_time(run.header.start_time or "")


def local_time(time: str) -> str:
    """A stored time, to the minute and in this machine's time zone."""
    with suppress(ValueError):
        return f"{datetime.fromisoformat(time).astimezone():%Y-%m-%d %H:%M}"
    return "-"
