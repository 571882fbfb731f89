"""What `history` and `clean` print."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from skilled.contract.fingerprints import first_few
from skilled.plugin.documents import display_path
from skilled_plugins.history.runs import PastRun
from skilled_plugins.history.skills import SkillHistory
from skilled_plugins.history.wording import MEANINGS, marks_by_case, passes, remarks, started
from skilled_plugins.optimization.folders import optimizations_in
from skilled_plugins.wording import TRIGGER_TEST, count, one_line

if TYPE_CHECKING:
    from skilled_plugins.history.cleaning import Cleanup

MOST_CASES = 30
SIGNS = {"passed": "✓", "failed": "✗", "mixed": "~", "missing": "?", "not-run": "·"}


def history_text(skills: Sequence[SkillHistory], case_id: str | None, limit: int) -> str:
    return "\n\n".join("\n".join(_skill(skill, case_id, limit)) for skill in skills)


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
        yield from (f"    {one_line(remark, 400)}" for remark in remarks(step, case_id))
    if len(shown) > 1 and not case_id:
        yield from _cases([step.run for step in reversed(shown)], skill.trigger_tests)
    if not case_id and (searches := _optimizations(step.run for step in steps)):
        yield f"\nAn optimization is no run. `skilled report FOLDER` shows each of these: {searches}"


def _optimizations(runs: Iterable[PastRun]) -> str:
    """The names of those beside some runs."""
    folders = dict.fromkeys(run.folder.parent for run in runs)
    return first_few([display_path(each) for folder in folders for each in optimizations_in(folder)])


def _cells(run: PastRun, case_id: str | None) -> tuple[str, ...]:
    return started(run), str(run.commit or "-"), passes(run, case_id)


def _cases(runs: Sequence[PastRun], trigger_tests: set[str]) -> Iterator[str]:
    cases = list(marks_by_case(runs).items())
    legend = "  ".join(f"{SIGNS[mark]} {meaning}" for mark, meaning in MEANINGS.items())
    yield f"\nEach case with the Skill, from the oldest of these runs to the newest\n{legend}\n"
    yield from _aligned(
        [
            (one_line(case, 60), " ".join(map(SIGNS.__getitem__, marks)), TRIGGER_TEST * (case in trigger_tests))
            for case, marks in cases[:MOST_CASES]
        ]
    )
    if rest := cases[MOST_CASES:]:
        steady = sum({*marks} - {"not-run"} == {"passed"} for _, marks in rest)
        yield f"and {count(len(rest), 'more case')}, of which {steady:,} always passed. See one with --case ID"


def cleanup_text(cleanup: "Cleanup", is_dry_run: bool) -> str:
    from skilled_plugins.history.cleaning import size_of

    sizes = {run: size_of(run) for run in cleanup.to_remove}
    total = f"{count(len(sizes), 'run')} ({_size(sum(sizes.values()))})"
    lines = [f"{'Would remove' if is_dry_run else 'To remove:'} {total}" if sizes else "There is nothing to remove."]
    lines += _aligned([("", _path(run), started(run), _size(size)) for run, size in sizes.items()])
    if cleanup.newest:
        lines += [f"Kept as the newest: {count(len(cleanup.newest), 'run')}"]
    if cleanup.spared:
        lines += [f"Kept for a reason: {count(len(cleanup.spared), 'run')}"]
        lines += _aligned([("", _path(run), one_line(reason, 400)) for run, reason in cleanup.spared.items()])
    if searches := _optimizations([*cleanup.to_remove, *cleanup.newest, *cleanup.spared]):
        lines += [f"Optimizations stay, with their trials, until you delete their folders: {searches}"]
    return "\n".join(lines)


def _path(run: PastRun) -> str:
    return display_path(run.folder.parent / run.name)


def _size(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{max(size / 1e3, 1):.0f} kB"


def _aligned(table: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
