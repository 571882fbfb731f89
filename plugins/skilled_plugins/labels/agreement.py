"""Setting people's labels beside the machine's verdicts, and counting how often they agree."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from skilled.contract.report import Row
from skilled.errors import Problem
from skilled_plugins.labels.checks import TrialCheck, checks_of
from skilled_plugins.labels.file import Label, Labels
from skilled_plugins.wording import count, one_line

_CHECKERS = {"gate": "the gate", "rule": "the check", "judge": "the judge"}


class LabelledCheck(NamedTuple):
    """A check of a trial, with the machine's verdict in this run and the person's."""

    row: Row
    check: TrialCheck
    label: Label

    @property
    def agrees(self) -> bool | None:
        """None if the machine skipped the check."""
        return self.check.verdict == self.label.verdict if self.check.verdict else None

    @property
    def both_verdicts(self) -> str:
        checker = f"the judge {self.check.judge}" if self.check.judge else _CHECKERS[self.check.kind]
        said = f"says {self.check.verdict}" if self.check.verdict else "was skipped"
        return f"labelled {self.label.verdict}, {'but' if self.agrees is False else 'and'} {checker} {said}"

    @property
    def after_case_id(self) -> str:
        """The rest of its line, for a page on which the id is a link."""
        row, note = self.row, f" Note: {one_line(self.label.note, 1000)}" if self.label.note else ""
        side = "" if row.arm in (None, "with_skill") else f" ({row.arm})"
        return f"{side}: {one_line(self.check.text)} — {self.both_verdicts}.{note}"

    def __str__(self) -> str:
        return self.row.case_id + self.after_case_id

    def as_json(self) -> dict[str, object]:
        return {
            **self.label.model_dump(mode="json", include={"case_id", "work", "check", "verdict", "note", "time"}),
            "arm": self.row.arm,
            "kind": self.check.kind,
            "judge": self.check.judge or None,
            "text": self.check.text,
            "machine_verdict": self.check.verdict,
        }


class Agreement(NamedTuple):
    """The machine's verdicts that have a label, counted by how they stand to it."""

    agreed: int
    wrongly_passed: int
    wrongly_failed: int

    @classmethod
    def of(cls, checks: Iterable[LabelledCheck]) -> "Agreement":
        found = ["agreed" if each.agrees else each.check.verdict for each in checks]
        return cls(found.count("agreed"), found.count("pass"), found.count("fail"))

    def sentence(self, subject: str) -> str:
        wrong = [
            f"{verb} {number:,} that should {right}"
            for verb, number, right in (
                ("passed", self.wrongly_passed, "fail"),
                ("failed", self.wrongly_failed, "pass"),
            )
            if number
        ]
        rest = f", and {' and '.join(wrong)}" if wrong else ""
        return f"{subject} agreed with the labels on {self.agreed:,} of {count(sum(self), 'check')}{rest}."


@dataclass(frozen=True)
class LabelReview:
    """The labels on some trials. Those that the machine contradicts come first."""

    checks: Sequence[LabelledCheck]
    problems: Sequence[Problem]

    @property
    def judge(self) -> Agreement:
        """Of the verdicts that a model gave."""
        return Agreement.of(each for each in self.checks if each.check.kind == "judge")

    @property
    def others(self) -> Agreement:
        """Of gates, rules and scripts."""
        return Agreement.of(each for each in self.checks if each.check.kind != "judge")

    def sentences(self) -> Iterator[str]:
        for subject, agreement in (("The judge", self.judge), ("Gates, rules and scripts", self.others)):
            if sum(agreement):
                yield agreement.sentence(subject)

    def lines(self) -> list[str]:
        return [*map(str, self.problems), *map(str, self.checks)]

    def as_json(self) -> dict[str, object]:
        return {
            "agreement": {"judge": self.judge._asdict(), "others": self.others._asdict()},
            "checks": [each.as_json() for each in self.checks],
            "problems": [*map(str, self.problems)],
        }


def review(rows: Iterable[Row], labels: Labels) -> LabelReview:
    """The labels on these trials. Of rows that share their work, the first is taken."""
    labelled, found = {label.work for label in labels}, []
    for row in rows:
        if row.sample_id in labelled:
            labelled.remove(row.sample_id)
            pairs = ((check, labels.of(row.sample_id, check)) for check in checks_of(row))
            found += [LabelledCheck(row, check, label) for check, label in pairs if label]
    return LabelReview(sorted(found, key=lambda each: each.agrees is not False), labels.problems)
