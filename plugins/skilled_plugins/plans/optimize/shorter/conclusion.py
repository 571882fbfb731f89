"""What a search for a cut has found, as the report holds it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from skilled.contract.fingerprints import first_few
from skilled.contract.report import Row
from skilled.contract.tree import Tree
from skilled_plugins.optimization.report import Answer, Candidate, Conclusion, FinalCase, Gain
from skilled_plugins.optimization.shortening import Finding, PartFinding, Saving, Shortening
from skilled_plugins.optimization.wording import waiting_for
from skilled_plugins.plans.optimize.racing.harm import largest_loss_of_a_case
from skilled_plugins.plans.optimize.shorter.belief import Cut
from skilled_plugins.plans.optimize.shorter.check import CutCheck
from skilled_plugins.plans.optimize.shorter.parts import DividedSkill, SkillPart, has_opened
from skilled_plugins.plans.optimize.shorter.search import CutSearch, Ending
from skilled_plugins.plans.optimize.shorter.trials import WHOLE
from skilled_plugins.wording import count, listed, percent

VERDICTS: dict[Ending | None, Answer] = {
    "cut": "improved",
    "all_needed": "no_change_found",
    "never_passes": "no_change_found",
    "no_difference": "no_change_found",
    "worse": "no_change_found",
}
REASONS: dict[Ending, str] = {
    "all_needed": "every part seems to be needed by some case, or by text that is",
    "never_passes": "no trial passed, even with the whole Skill, so the cases cannot show which parts matter",
    "no_difference": "the cases were not shown to do better with the Skill's parts than without them, "
    "so they cannot show which parts matter",
    "worse": "the cut did worse than the original in its check, though no one part could be blamed",
    "suspect": "some cases did worse with the cut, and the trials could not settle whether that was chance",
    "uncertain": "the check could not rule out that the cut loses a third of the original's passes",
    "too_few_trials": "there were too few trials to find one and check it",
}


def whole_points(loss: float) -> str:
    """Rounded up, since it is a bound."""
    return count(math.ceil(round(loss * 100, 6)), "point")


@dataclass
class CutFindings:
    """A search at some moment, with what is needed to put it in words."""

    skill: DividedSkill
    search: CutSearch
    versions: Mapping[Cut, str]
    original_rows: Sequence[Row]
    folder: str
    """The Skill's, in the workspace."""

    def conclusion(self, held_out: Sequence[str], usual_trials: int) -> Conclusion:
        search = self.search
        found = Conclusion(verdict=VERDICTS.get(search.ending, "incomplete"))
        found.candidates = [self._candidate(check) for check in search.checks]
        if search.ending is None:
            if search.checks and search.checks[-1].is_clearing and (cases := search.not_cleared):
                found.notes = [waiting_for("The cut passed its check", cases)]
            return found
        found.notes = list(self._notes(held_out))
        if search.makes_a_difference:
            parts = [self._part(number, part) for number, part in enumerate(self.skill.parts)]
            found.shortening = Shortening(parts=parts, untraced_cases=self._untraced)
        if search.checks:
            found.finalist, found.final_cases = self.versions[search.checks[-1].cut], self._final_cases()
        if search.ending == "cut" and found.shortening:
            self._add_cut(found, found.shortening, search.checks[-1])
        else:
            found.summary = f"No cut is proposed: {REASONS[search.ending]}."
            if search.lacked_trials:
                more = max(2 * search.trials.budget, usual_trials)
                found.summary += f" A new run with {more:,} trials may settle it."
        return found

    def _add_cut(self, found: Conclusion, shortening: Shortening, check: CutCheck) -> None:
        before, after = self.skill.tokens(self.skill.without(WHOLE)), self.skill.tokens(self._files)
        shortening.loaded_tokens = loaded = Saving(before=before.loaded, after=after.loaded)
        shortening.on_demand_tokens = on_demand = Saving(before=before.on_demand, after=after.on_demand)
        shortening.largest_loss = loss = check.largest_loss
        found.possible_loss = of_a_case = largest_loss_of_a_case((tallies := self.search.tallies()).values())
        found.gain = Gain(value=(check.pairs.rises - check.pairs.falls) / sum(check.pairs), low=-loss)
        cut = [part for part in shortening.parts if part.is_cut]
        unread = sum(part.tokens for part in cut if part.finding == "never_read")
        places = {"of SKILL.md": loaded, "of the files that are read on demand": on_demand}
        saved = listed(
            f"{count(each.before - each.after, 'token')} ({percent(1 - each.after / each.before)}) {place}"
            for place, each in places.items()
            if each.after < each.before
        )
        risk = f"It may lose up to {whole_points(loss)}" if loss else "It loses none"
        found.summary = (
            f"Cutting {len(cut)} of {len(shortening.parts)} parts removes an estimated {saved}. "
            f"{risk} of the suite's pass rate, with 95% confidence, and a single case could lose up to "
            f"{whole_points(of_a_case)} unseen."
        )
        notes = [
            f"The cut passed {check.cut_passes:,} of {sum(check.pairs):,} fresh trials "
            f"and the original {check.original_passes:,}."
        ]
        if fallen := sorted(case for case, (old, new) in tallies.items() if new.mean < old.mean):
            notes.append(f"These cases passed less often with the cut, which may be chance: {first_few(fallen)}.")
        if unread:
            notes.append(
                f"About {count(unread, 'token')} of the cut are in files that no trial opened, "
                "so cutting those is untested and saves these cases nothing."
            )
        found.notes[:0] = notes

    @cached_property
    def _likely_needs(self) -> dict[str, list[int]]:
        return self.search.tracing.likely_needs()

    @cached_property
    def _files(self) -> Tree:
        return self.skill.without(self.search.cut)

    @cached_property
    def _never_passed(self) -> list[str]:
        results = self.search.trials.results.items()
        return sorted(case for case, own in results if own and all(score < 1 for _, score in own))

    @cached_property
    def _untraced(self) -> list[str]:
        return sorted(self.search.trials.results.keys() - self.search.tracing.traced - set(self._never_passed))

    def _candidate(self, check: CutCheck) -> Candidate:
        names = [self.skill.parts[number].name for number in sorted(check.cut)]
        candidate = Candidate(id=self.versions[check.cut], description=f"Without {first_few(names)}.")
        if check.harmed:
            candidate.fate, candidate.reason = "not_proven", f"{first_few(check.harmed)} seemed to need what it lacks."
        elif self.search.ending == "cut":
            candidate.fate = "proven"
            candidate.reason = f"It loses at most {whole_points(check.largest_loss)} of the suite's pass rate."
        elif self.search.ending:
            reason = REASONS[self.search.ending]
            candidate.fate, candidate.reason = "not_proven", f"{reason[0].upper()}{reason[1:]}."
        return candidate

    def _part(self, number: int, part: SkillPart) -> PartFinding:
        search = self.search
        cases = sorted(case for case, needs in search.tracing.needs.items() if number in needs)
        finding: Finding = "needed"
        if number in search.cut:
            finding = self._why_cut(part)
        elif not cases:
            finding, cases = "in_doubt", [search.put_back_for[number]]
        is_cut = number in search.cut and finding not in ("mentioned", "not_checked")
        return PartFinding(
            name=part.name,
            kind=part.kind,
            line=part.line,
            tokens=part.tokens,
            is_cut=is_cut,
            finding=finding,
            cases=cases,
            likely_cases=sorted(
                case for case, needs in self._likely_needs.items() if number in needs and case not in cases
            ),
        )

    def _why_cut(self, part: SkillPart) -> Finding:
        if part.paths and part.paths <= self._files.keys():
            return "mentioned"
        if self.search.ending != "cut":
            return "not_checked"
        reads = [has_opened(row, part, self.folder) for row in self.original_rows]
        if any(reads):
            return "read_but_not_needed"
        return "never_read" if part.paths and None not in reads else "not_needed"

    def _notes(self, held_out: Sequence[str]) -> Iterator[str]:
        search, rows = self.search, self.original_rows
        if unloaded := sum(row.skill_activation in ("not_used", "failed") for row in rows):
            yield (
                f"The agent did not load the Skill in {unloaded:,} of {count(len(rows), 'trial')} of the original. "
                "Such a trial says nothing about its text."
            )
        if not search.makes_a_difference:
            return
        if self._never_passed:
            yield f"These cases never passed, so they cannot show what they need: {first_few(self._never_passed)}."
        if free := sorted(
            case for case in search.tracing.traced.difference(self._never_passed) if not search.tracing.needs[case]
        ):
            yield f"These cases were not found to need any part: {first_few(free)}."
        if self._untraced:
            yield f"The trials did not settle which of the kept parts these cases need: {first_few(self._untraced)}."
        late = [number for number, case in search.put_back_for.items() if case in held_out]
        if names := [self.skill.parts[number].name for number in sorted(late)]:
            yield (
                f"The search had cut what held-out cases seemed to need, so this was put back: {first_few(names)}. "
                "Tasks outside the suite may well need more."
            )
        if search.checks and (suspects := search.checks[-1].suspects):
            yield f"These cases may need a part of the cut, which the trials did not settle: {first_few(suspects)}."
        if search.ending == "cut":
            yield (
                "The bound is for the suite's cases. Read the diff for rules that you want and no case tests. "
                "To keep a section out of the next cut, put <!-- keep --> in it."
            )

    def _final_cases(self) -> list[FinalCase]:
        check, trials = self.search.checks[-1], self.search.trials
        tallies = {case: (trials.tally(case, [WHOLE]), trials.tally(case, [check.cut])) for case in trials.results}
        return [
            FinalCase(
                case_id=case,
                original_passes=int(old.total),
                original_trials=old.trials,
                finalist_passes=int(new.total),
                finalist_trials=new.trials,
                is_worse=case in check.harmed,
            )
            for case, (old, new) in sorted(tallies.items())
        ]
