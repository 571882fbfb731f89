"""What `label` prints."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from skilled.contract.report import Row
from skilled.plugin.documents import display_path
from skilled_plugins.history.labelled import SuiteLabels
from skilled_plugins.history.trials import FoundTrial
from skilled_plugins.labels import Label, LabelledCheck, Labels, TrialCheck, checks_of
from skilled_plugins.wording import count, one_line


def listing(files: Sequence[SuiteLabels]) -> str:
    blocks = ["\n".join(_file_lines(each)) for each in files if any(each.labels)]
    return "\n\n".join(blocks) or "There are no labels yet. To see a trial's checks: skilled label CASE"


def _file_lines(found: SuiteLabels) -> Iterator[str]:
    yield f"{count(len([*found.labels]), 'label')} in {display_path(found.file)}"
    yield from found.review.sentences()
    for each in found.review.checks:
        yield from _entry(each.label, each.both_verdicts, display_path(found.trials[each.label.work].folder))
    for label in found.unmatched:
        trial = found.trials.get(label.work)
        place = f"{display_path(trial.folder)}, whose grading lacks this check" if trial else "its trial is not here"
        then = f", when the machine said {label.machine_verdict}" if label.machine_verdict else ""
        yield from _entry(label, f"labelled {label.verdict}{then}", place)


def _entry(label: Label, verdicts: str, place: str) -> Iterator[str]:
    yield f"\n{one_line(label.case_id)}: {one_line(label.text)}"
    yield f"  {verdicts}"
    yield from _note(label, "  ")
    yield f"  {place}"


def _note(label: Label, indent: str) -> Iterator[str]:
    yield from (f"{indent}> {line}".rstrip() for line in label.note.splitlines())


def checks(trial: FoundTrial, row: Row, labels: Labels) -> str:
    folder, found = display_path(trial.folder), checks_of(row)
    lines = [f"{row.status} {folder}", f"The agent said: {one_line(row.response, 400) or '(nothing)'}", ""]
    indent = " " * (len(str(len(found))) + 8)
    for number, check in enumerate(found, 1):
        owner = f" (judge {one_line(check.judge)})" if check.judge else " (gate)" * (check.kind == "gate")
        text = "expected: " * (check.verdict == "fail") + one_line(check.text, 400) + owner
        lines.append(f"{number:{len(indent) - 8}}  {check.verdict or 'skip'}  {text}")
        lines += [f"{indent}found: {one_line(check.evidence, 400)}"] * (check.evidence not in ("", check.text))
        if label := labels.of(row.sample_id, check):
            lines += [indent + LabelledCheck(row, check, label).both_verdicts, *_note(label, indent)]
    advice = f"\nTo label one: skilled label {shlex.quote(folder)} NUMBER --disagree --note 'why'"
    return "\n".join([*lines, advice if found else f"It has no checks to label. {one_line(row.error or '')}".rstrip()])


def confirmation(row: Row, check: TrialCheck, label: Label, file: Path) -> str:
    withdrawn = f"{row.case_id}: {one_line(check.text)} — the label is withdrawn."
    return f"{LabelledCheck(row, check, label) if label.verdict else withdrawn}\nSaved in {display_path(file)}"
