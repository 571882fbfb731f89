"""What `history` and `clean` print."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING

from skilled.contract.benchmark import Tally
from skilled.contract.report import ArmRecord
from skilled.plugin.documents import display_path
from skilled_plugins.history.runs import PastRun
from skilled_plugins.history.skills import SkillHistory, Step
from skilled_plugins.wording import count, one_line

if TYPE_CHECKING:
    from skilled_plugins.history.cleaning import Cleanup

MOST_CASES = 30
PASSED, FAILED, MIXED, MISSING, NOT_RUN = "✓", "✗", "~", "?", "·"
LEGEND = f"{PASSED} passed  {FAILED} failed  {MIXED} some of each  {MISSING} not measured  {NOT_RUN} not run"


def history_text(skills: Sequence[SkillHistory], case_id: str | None, limit: int) -> str:
    blocks = ["\n".join(_skill(skill, case_id, limit)) for skill in skills]
    return (
        "\n\n".join(blocks) or "There are no stored runs here. Name a Skill or an output folder, or use `skilled run`."
    )


def _skill(skill: SkillHistory, case_id: str | None, limit: int) -> Iterator[str]:
    steps = skill.steps_of(case_id) if case_id else skill.steps
    shown = steps[:limit]
    folders = list(dict.fromkeys(step.run.folder.parent for step in shown))
    subject = f"{skill.name}, case {case_id}" if case_id else skill.name
    share = f"the newest {len(shown)} of " if steps[limit:] else ""
    place = f" in {display_path(folders[0])}" if len(folders) == 1 else ""
    yield f"{one_line(subject)}: {share}{count(len(steps), 'run')}{place}\n"
    rows = ((step.run.name if place else _path(step.run), *_cells(step.run, case_id)) for step in shown)
    heading, *lines = _aligned([("Run", "Started", "Commit", "Passed"), *rows])
    yield heading
    for line, step in zip(lines, shown, strict=True):
        yield line
        yield from (f"    {one_line(remark, 400)}" for remark in _remarks(step, case_id))
    if len(shown) > 1 and not case_id:
        yield from _cases([step.run for step in reversed(shown)])


def _cells(run: PastRun, case_id: str | None) -> tuple[str, ...]:
    candidates = [arm for arm in run.arms if arm.role == "candidate"]
    baselines = [arm for arm in run.arms if arm.role == "baseline"]
    if len(candidates) > 1:
        result = f"{len(candidates)} side by side"
    else:
        parts = [_result(run, arm, case_id) for arm in candidates]
        result = "; ".join([*parts, *(f"without the Skill {_result(run, arm, case_id)}" for arm in baselines)])
    return _started(run), str(run.commit or "-"), result


def _result(run: PastRun, arm: ArmRecord, case_id: str | None) -> str:
    if case_id:
        return _counts(run.case(arm, case_id))
    tasks, triggers = run.tasks(arm), run.trigger_tests(arm)
    parts = [_counts(tasks)] * bool(tasks.total or not triggers.total)
    return ", ".join([*parts, *[f"trigger tests {_counts(triggers)}"] * bool(triggers.total)])


def _counts(counts: Tally) -> str:
    missing = f" ({counts.missing:,} not measured)" if counts.missing else ""
    return f"{counts.passed:,} of {counts.graded:,}{missing}" if counts.total else "no trials"


def _remarks(step: Step, case_id: str | None) -> Iterator[str]:
    run = step.run
    if sum(arm.role == "candidate" for arm in run.arms) > 1:
        for arm in run.arms:
            side = " without the Skill" * (arm.role == "baseline")
            yield f"{arm.agent or arm.id}{side}: {_result(run, arm, case_id)}"
    if run.state != "finished":
        yield "It is running" if run.state == "running" else "It is unfinished"
    if run.is_filtered and not case_id:
        yield f"A filter chose {count(len(run.cases), 'case')}"
    if run.manifest.source:
        yield f"It grades the trials of {run.manifest.source} again"
    if run.verdict:
        yield f"Against an earlier Skill: {run.verdict.replace('_', ' ')}. The counts are of the first round"
    yield from ["Nothing that skilled can see had changed"] if step.changes == [] else step.changes or ()


def _cases(runs: Sequence[PastRun]) -> Iterator[str]:
    """The runs are oldest first. Cases that failed when they last ran come first, then those that ever did."""
    cases = dict.fromkeys(case for run in reversed(runs) for case in run.cases)
    marks = {case: [_mark(run, case) for run in runs] for case in cases}
    kinds = {case: set(each) - {NOT_RUN} for case, each in marks.items()}
    last = {case: "".join(each).rstrip(NOT_RUN)[-1:] for case, each in marks.items()}
    order = sorted(cases, key=lambda case: (last[case] not in (FAILED, MIXED), kinds[case] <= {PASSED}))
    yield f"\nEach case with the Skill, from the oldest of these runs to the newest\n{LEGEND}\n"
    yield from _aligned([(one_line(case, 60), " ".join(marks[case])) for case in order[:MOST_CASES]])
    if rest := order[MOST_CASES:]:
        steady = sum(kinds[case] == {PASSED} for case in rest)
        yield f"and {count(len(rest), 'more case')}, of which {steady:,} always passed. See one with --case ID"


def _mark(run: PastRun, case_id: str) -> str:
    found = [run.case(arm, case_id) for arm in run.arms if arm.role == "candidate"] if case_id in run.cases else []
    passed, failed, missing = (any(each[place] for each in found) for place in range(3))
    return MIXED if passed and failed else FAILED if failed else PASSED if passed else MISSING if missing else NOT_RUN


def cleanup_text(cleanup: "Cleanup", is_dry_run: bool) -> str:
    from skilled_plugins.history.cleaning import size_of

    sizes = {run: size_of(run) for run in cleanup.to_remove}
    total = f"{count(len(sizes), 'run')} ({_size(sum(sizes.values()))})"
    lines = [f"{'Would remove' if is_dry_run else 'To remove:'} {total}" if sizes else "There is nothing to remove."]
    lines += _aligned([("", _path(run), _started(run), _size(size)) for run, size in sizes.items()])
    if cleanup.newest:
        lines += [f"Kept as the newest: {count(len(cleanup.newest), 'run')}"]
    if cleanup.spared:
        lines += [f"Kept for a reason: {count(len(cleanup.spared), 'run')}"]
        lines += _aligned([("", _path(run), one_line(reason, 400)) for run, reason in cleanup.spared.items()])
    return "\n".join(lines)


def _path(run: PastRun) -> str:
    return display_path(run.folder.parent / run.name)


def _started(run: PastRun) -> str:
    """In this machine's time zone."""
    with suppress(ValueError):
        return f"{datetime.fromisoformat(run.header.start_time or '').astimezone():%Y-%m-%d %H:%M}"
    return "-"


def _size(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{max(size / 1e3, 1):.0f} kB"


def _aligned(table: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
