"""Deciding which drafts to keep: those that validate, repeat no case, and pass `check`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from skilled.contract.exit_codes import INCOMPLETE, INTERRUPTED
from skilled.plugin import Case, Say
from skilled_plugins.authoring.checking import CaseCheck, CheckOptions, check_suite
from skilled_plugins.authoring.drafting.allowed import commands_in
from skilled_plugins.authoring.drafting.report import Draft, DraftingStop
from skilled_plugins.authoring.drafting.session import DraftingSession
from skilled_plugins.authoring.drafting.spending import DraftingBudget
from skilled_plugins.authoring.drafting.target import Target
from skilled_plugins.authoring.drafting.validating import Refused, ValidDraft, repeat_key, validated
from skilled_plugins.authoring.files import holds
from skilled_plugins.wording import count, one_line

MOST_PROBLEMS = 8
_NO_WORK = ("empty", "echo", "unrelated", "plea", "pasted")
_GRAVE = ("good_sample_fails", "bad_sample_passes", "unsteady_check", "undecidable_criterion")


@dataclass
class Vetting:
    """Checks a session's drafts, and writes each that passes into the suite at once."""

    target: Target
    session: DraftingSession
    spending: DraftingBudget
    say: Say
    cases: list[Case] = field(init=False)
    """Those of the suite, with the drafts that have been kept."""

    def __post_init__(self) -> None:
        self.cases = list(self.target.existing_cases)
        self._of_earlier_commands = {each.id for each in self.session.with_status("unchecked")}

    def vet(self) -> DraftingStop | None:
        """Go on until enough are kept or none is left. Those past the number wanted cost nothing."""
        while batch := self._next_batch():
            self.session.save()  # With the ids that their files will have.
            self.say(f"Checking {count(len(batch), 'draft')}")
            paid = [each for each in batch if any(judge.agent for judge in each.case.checks.judges)]
            free = [each for each in batch if not any(each is other for other in paid)]
            stop = self._check(free, CheckOptions(ask_judges=False))
            if paid and not stop:
                stop = self.spending.refusal() or self._check(paid, CheckOptions(**self.spending.left()))
            if stop:
                return stop
        return None

    def _next_batch(self) -> list[ValidDraft]:
        """One that repeats another of the batch waits, since that one may yet be refused."""
        known, batch = {*map(repeat_key, self.cases)}, dict[object, ValidDraft]()
        taken = self.target.taken_ids()
        for draft in self.session.with_status("unchecked"):
            if len(batch) >= self.session.missing:
                break
            if draft.id in taken & self._of_earlier_commands and (written := self._written_earlier(draft)):
                batch[draft.id] = written
                continue
            if draft.id in taken:
                draft.id = self.session.free_id(draft.id, taken)
            try:
                valid = validated(draft, self.target, self.session.agent)
            except Refused as refused:
                _refuse(draft, refused.args)
                continue
            if (key := repeat_key(valid.case)) in known:
                _refuse(draft, ["it has the same prompt and files as a case that the suite has"])
            else:
                batch.setdefault(key, valid)
        return list(batch.values())

    def _written_earlier(self, draft: Draft) -> ValidDraft | None:
        """A draft that a command put in the suite just before it was killed."""
        with suppress(Refused):
            valid = validated(draft, self.target, self.session.agent)
            return valid if holds(valid.file, valid.text) else None
        return None

    def _check(self, batch: Sequence[ValidDraft], options: CheckOptions) -> DraftingStop | None:
        if not batch:
            return None
        suite = replace(self.target.suite, cases=tuple(each.case for each in batch))
        report = check_suite(suite, options, say=self.say)
        self.spending.add_judge_calls(report.judge_calls, report.usage)
        for valid, found in zip(batch, report.cases, strict=True):
            if report.stopped and found.verdict == "incomplete":
                continue
            if problems := list(_problems(found)):
                _refuse(valid.draft, problems)
            else:
                self._keep(valid, found)
        self.session.save()
        if report.exit_code == INTERRUPTED:
            return DraftingStop(INTERRUPTED, "interrupted")
        if not (report.stopped and any(each.draft.status == "unchecked" for each in batch)):
            return None
        return self.spending.refusal() or DraftingStop(INCOMPLETE, report.stopped)

    def _keep(self, valid: ValidDraft, found: CaseCheck) -> None:
        draft, case = valid.draft, valid.case
        self.target.add(valid.file, valid.text)
        draft.status, draft.file, draft.should_trigger = "kept", valid.file, case.checks.should_trigger
        draft.notes = [each.message for each in found.findings]
        draft.runs_commands = bool(commands_in(case, self.target.suite.environment))
        self.cases += [] if any(each.id == case.id for each in self.cases) else [case]


def _problems(found: CaseCheck) -> Iterator[str]:
    """Stricter than `check`, which leaves it to an author to say that an answer without work is right."""
    lazy = [work.name for work in found.work if work.kind in _NO_WORK and work.outcome == "pass"]
    grave = [each for each in found.findings if each.proven or each.kind in _GRAVE or found.is_trigger_test]
    yield from (each.message for each in grave)
    if lazy and not grave:
        yield f"Its checks are passed by {lazy[0]}."
    yield from (*found.missing, *found.not_tried)


def _refuse(draft: Draft, problems: Iterable[str]) -> None:
    draft.status, draft.problems = "refused", [one_line(each, 600) for each in problems][:MOST_PROBLEMS]
