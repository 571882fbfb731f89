"""The racing search, with a proposer to write its candidates and the suite's cases to score them."""

from collections import Counter
from collections.abc import Iterator, Sequence

from skilled.contract.report import Row
from skilled.contract.scoring import first_try_passed
from skilled.contract.tree import Tree
from skilled.errors import SkilledError
from skilled.plugin import Arm, Suite, Trial
from skilled.plugin.frontmatter import Frontmatter
from skilled_plugins.labels import labels_path, read_labels
from skilled_plugins.labels.notes import storable_note
from skilled_plugins.optimization.cases import cases_for
from skilled_plugins.optimization.report import Conclusion, FinalCase, Gain, GoalName, OptimizeReport
from skilled_plugins.optimization.wording import waiting_for
from skilled_plugins.patches import patch_between
from skilled_plugins.plans.optimize.experiment import is_measured, why_missing
from skilled_plugins.plans.optimize.goal import ORIGINAL, Experiment, Goal, Steps, Unmeasured
from skilled_plugins.plans.optimize.proposing import words
from skilled_plugins.plans.optimize.proposing.edits import Dropped, summary_of
from skilled_plugins.plans.optimize.proposing.evidence import Failure, Rejected, evidence_files
from skilled_plugins.plans.optimize.proposing.gaming import cautions
from skilled_plugins.plans.optimize.proposing.proposer import Proposer
from skilled_plugins.plans.optimize.proposing.sides import lacking_trigger_tests, split_cases
from skilled_plugins.plans.optimize.proposing.uses import HeldOutUses
from skilled_plugins.plans.optimize.proposing.vetting import EditRules
from skilled_plugins.plans.optimize.racing.ledger import SearchCaps
from skilled_plugins.plans.optimize.racing.outlook import outlook
from skilled_plugins.plans.optimize.racing.search import GainSearch
from skilled_plugins.plans.optimize.racing.steps import Proposal, VersionTrial
from skilled_plugins.wording import count, one_line

MOST_DROPPED_IN_A_ROW = 10
"""A proposer that has given nothing usable so often is not paid again."""


class ProposingGoal(Goal):
    """`quality` on the suite's tasks, or `trigger` on its trigger tests. `earlier` reports are newest first."""

    def __init__(
        self, suite: Suite, max_trials: int | None, name: GoalName, earlier: Sequence[OptimizeReport], uses: HeldOutUses
    ) -> None:
        super().__init__(suite, max_trials)
        if name == "trigger" and suite.skill and not Frontmatter(suite.skill.files).description:
            raise SkilledError("SKILL.md has no description that can be read. Run `skilled validate`, and mend that")
        self.cases, self._name, self._earlier = cases_for(name, suite), name, earlier
        self._split = split_cases(self.cases)
        self._outlook = outlook(self._split, max_trials)
        lacking = lacking_trigger_tests(self._split, self.cases) if name == "trigger" and self.cases else None
        if reason := lacking or words.why_declined(self._outlook, self._split, name, max_trials):
            raise SkilledError(reason)
        self.held_out = sorted(self._split.held_out)
        self._uses, self._held_out_cases = uses, [case for case in self.cases if case.id in self.held_out]
        self._earlier_uses = uses.count(self._held_out_cases)
        self._proposer = Proposer(suite, EditRules(suite, only_description=name == "trigger"))
        self.proposer = self._proposer.arm
        self._search = GainSearch(self._split, SearchCaps(max_trials))
        self._trials: dict[VersionTrial, tuple[Trial, Row]] = {}
        self._descriptions: dict[str, str] = {}
        """Of each proposal that was answered, in the proposer's words."""
        self._seen: set[str] = set()
        self._cautions: list[str] | None = None
        """Of the finalist, once there is one."""
        self._dropped_in_a_row, self._dearest, self._last_missing = 0, 0.0, ""

    def outlook(self) -> Iterator[str]:
        yield from words.outlook_sentences(self._outlook, self._split, self._name, self.max_trials)
        yield words.earlier_uses(self._earlier_uses)

    def could_cheat(self, arm: Arm) -> bool:
        """In a task, the agent runs whatever instructions and scripts the proposer wrote."""
        return arm is self.proposer or self._name == "quality"

    def warnings(self) -> Iterator[str]:
        arms = (self._proposer.arm, Arm.of(ORIGINAL, "candidate", self.suite.agents[0]))
        able = (arm.engine.capabilities for arm in arms if self.could_cheat(arm))
        is_exposed = any(can.has_tools and not (can.in_sandbox and self.suite.environment.isolated) for can in able)
        if is_exposed and not self.suite.optimizer_needs_isolation:
            yield (
                "`optimizer.require_isolation` is off and the sandbox does not isolate, so the proposer or its edit "
                "could find the held-out cases. A gain is then only as good as your trust in the proposer."
            )

    def search(self, experiment: Experiment) -> Steps[None]:
        state = experiment.state
        budget = SearchCaps(state.max_trials, state.max_cost)
        self._search = search = GainSearch(self._split, budget, window=state.window, seed=experiment.seed)
        self._seen.add(experiment.files(ORIGINAL).digest)
        self.phase = "Running the original on the working cases, to find its failures."
        while not search.done:
            if search.conclusion.finalist and self._cautions is None:
                self._begin_final_test(experiment, _version(search.conclusion.finalist))
            steps = list(iter(search.next, None))
            yield from self._try(experiment, [step for step in steps if isinstance(step, VersionTrial)])
            for proposal in (step for step in steps if isinstance(step, Proposal)):
                yield from self._propose(experiment, proposal)
        if search.conclusion.reason == "missing_trials":
            raise Unmeasured(self._last_missing)
        if search.conclusion.reason == "too_few_trials" and not self._descriptions:
            fewest = self._outlook.fewest_trials
            raise SkilledError(f"the caps cannot pay for the {fewest} trials that it takes; resume with higher ones")

    def _begin_final_test(self, experiment: Experiment, finalist: str) -> None:
        self.phase = f"The final test of {finalist} against the original begins."
        self._uses.record(self._held_out_cases)
        self._cautions = list(cautions(experiment.files(ORIGINAL), experiment.files(finalist), self._held_out_cases))

    def _try(self, experiment: Experiment, steps: Sequence[VersionTrial]) -> Steps[None]:
        trials = experiment.trials([(_version(step.version), step.case) for step in steps])
        rows = (yield trials) if trials else ()
        for step, trial, row in zip(steps, trials, rows, strict=True):
            self._trials[step] = trial, row
            self._last_missing = self._last_missing if is_measured(row) else why_missing(row)
            self._search.finished(step, first_try_passed(row), row.usage.known_usd)

    def _propose(self, experiment: Experiment, proposal: Proposal) -> Steps[None]:
        if self._dropped_in_a_row >= MOST_DROPPED_IN_A_ROW:
            self._search.proposed(proposal, dropped="it was not asked for")
            return
        name, parent = _version(proposal.candidate), experiment.files(_version(proposal.parent))
        trial = self._proposer.trial(proposal.candidate, parent, self._evidence(experiment, proposal))
        self.phase = f"Asking the proposer for {name}."
        [row] = yield [trial]
        # The cap holds back the price of the dearest trial, which a proposal often is.
        cost = row.usage.known_usd or 0
        cost, self._dearest = cost + max(cost - self._dearest, 0), max(cost, self._dearest)
        if row.is_missing:
            self._descriptions[name], self._last_missing = "", why_missing(row)
            self._search.proposed(proposal, missing=True, cost=cost)
        else:
            self._search.proposed(proposal, dropped=self._admit(experiment, name, trial, parent), cost=cost)

    def _admit(self, experiment: Experiment, name: str, trial: Trial, parent: Tree) -> str:
        """Make an arm of a proposal, or say why it is dropped."""
        evidence = experiment.evidence(trial)
        self._descriptions[name] = storable_note(one_line(summary_of(evidence.final_message), 300))
        try:
            if (files := self._proposer.candidate(trial, evidence, parent)).digest in self._seen:
                raise Dropped("it has been tried already")
        except Dropped as dropped:
            self._dropped_in_a_row += 1
            return str(dropped)
        self._dropped_in_a_row = 0
        self._seen.add(files.digest)
        experiment.add(name, files)
        self.phase = f"Trying {name} on the working cases."
        return ""

    def _evidence(self, experiment: Experiment, proposal: Proposal) -> Tree:
        failed = (self._trials[step] for step in proposal.failures)
        failures = [Failure(trial.case, row, experiment.evidence(trial)) for trial, row in failed]
        rejected = list(self._rejected_earlier())
        for fate in (each for each in proposal.fates if each.outcome in ("dropped", "no_better", "worse", "undecided")):
            versions = () if fate.outcome == "dropped" else (fate.parent, fate.candidate)
            patch = patch_between(*(experiment.files(_version(each)) for each in versions)) if versions else b""
            rejected.append(Rejected(words.candidate(fate, self._search.conclusion).reason, patch.decode()))
        agent = self.suite.agents[0]
        beside = (*agent.other_skills, *agent.siblings) if self._name == "trigger" else ()
        others = {each.name: Frontmatter(each.files).description for each in beside if each.name != self.suite.name}
        labels, working = read_labels(labels_path(self.suite.path)), set(self._split.working)
        noted = [each for each in labels if each.note and each.case_id in working]
        return evidence_files(failures, noted, rejected, others)

    def _rejected_earlier(self) -> Iterator[Rejected]:
        """Only from a run whose working cases all still are, and never with a final test's findings."""
        for report in reversed(self._earlier):
            if report.goal == self._name and {*report.working_cases} <= {*self._split.working}:
                failed = (each for each in report.candidates if each.fate in words.EARLIER_FATES and each.patch)
                yield from (Rejected(words.EARLIER_FATES[each.fate], each.patch) for each in failed)

    def conclusion(self) -> Conclusion:
        found = self._search.conclusion
        candidates = [words.candidate(fate, found) for fate in self._search.fates]
        candidates = [each for each in candidates if each.id in self._descriptions]
        for each in candidates:
            each.description = self._descriptions[each.id]
        return Conclusion(
            verdict=found.verdict,
            summary=words.answer(found, self._name, len(self._split.held_out)),
            notes=[*self._notes(), *self.warnings()],
            finalist=_version(found.finalist) if found.finalist else None,
            gain=found.gain and Gain(**dict(found.gain)),
            possible_loss=found.possible_loss,
            final_cases=list(self._final_cases(found.finalist, self.held_out)) if found.finalist else [],
            candidates=candidates,
            working_cases=sorted(self._split.working),
            held_out_cases=[*self.held_out],
            held_out_uses=self._earlier_uses,
        )

    def _notes(self) -> Iterator[str]:
        found = self._search.conclusion
        if cases := self._search.not_cleared:
            yield waiting_for("The edit was proven better on a held-out case", sorted(cases))
        if found.finalist:
            yield from map(words.in_doubt, self._final_cases(found.finalist, found.in_doubt))
        if found.possible_loss is not None:
            yield words.possible_loss(found.possible_loss)
        yield from (found.gain and self._cautions) or ()
        # A new description can change what a task loads, but new instructions cannot change a trigger test.
        tasks = len(self.suite.cases) - len(self.cases) if self._name == "trigger" else 0
        if found.gain and (untried := tasks + len(self.suite.filtered_out)):
            yield f"It was not tried on {count(untried, 'other case')}. `skilled run --against` can do that."
        if found.reason == "not_proven" and found.finalist:
            yield from words.unproven_lead(list(self._final_cases(found.finalist, self.held_out)))
        if self._dropped_in_a_row >= MOST_DROPPED_IN_A_ROW:
            yield f"The proposer was not asked again after {MOST_DROPPED_IN_A_ROW} proposals in a row were dropped."
        if found.finalist:
            yield words.earlier_uses(self._earlier_uses)

    def _final_cases(self, finalist: int, cases: Sequence[str]) -> Iterator[FinalCase]:
        counts = Counter((step.case, step.version, first_try_passed(row)) for step, (_, row) in self._trials.items())
        for case in cases:
            yield FinalCase(
                case_id=case,
                original_passes=counts[case, 0, True],
                original_trials=counts[case, 0, True] + counts[case, 0, False],
                finalist_passes=counts[case, finalist, True],
                finalist_trials=counts[case, finalist, True] + counts[case, finalist, False],
                is_worse=case in self._search.conclusion.worse,
            )


def _version(number: int) -> str:
    return words.candidate_id(number) if number else ORIGINAL
