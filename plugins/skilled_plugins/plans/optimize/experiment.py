"""The versions of the Skill that a search has made, and its trials of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from skilled import api
from skilled.contract.evidence import Evidence
from skilled.contract.report import Row
from skilled.contract.scoring import first_try_passed
from skilled.contract.tree import Tree
from skilled.plugin import Arm, StoredIteration, Suite, Trial
from skilled_plugins.plans.optimize.goal import ORIGINAL, Steps, Unmeasured
from skilled_plugins.plans.optimize.state import SearchState

TRIES = 3
"""For a trial that goes missing for a reason of its own."""
PRICED_CASES = 4
PRICE_MARGIN = 1.25
MOST_TRIALS_A_CASE = 100
"""Under --max-cost alone, for trials that cost next to nothing."""


class SkillVersions:
    """The `Experiment` that a goal is given."""

    def __init__(self, suite: Suite, original: Arm, iteration: StoredIteration, state: SearchState) -> None:
        self.seed, self.state = state.seed, state
        self.observe_reads = False
        self._suite, self._iteration = suite, iteration
        self._arms, self._cases = {ORIGINAL: original}, {case.id: case for case in suite.cases}
        self._repeats: Counter[tuple[str, str]] = Counter()
        self._unclaimed: dict[tuple[str, str], Row] = {}

    @property
    def spent(self) -> int:
        return self._repeats.total() - len(self._unclaimed)

    def budget(self, case_ids: Sequence[str]) -> Steps[int]:
        trials, cost = self.state.max_trials or MOST_TRIALS_A_CASE * len(self._cases), self.state.max_cost
        if cost is None:
            return trials
        pairs = [(ORIGINAL, case_id) for case_id in case_ids[:PRICED_CASES]]
        rows = yield from self.run(pairs)
        self._unclaimed = dict(zip(pairs, rows, strict=True))
        price = PRICE_MARGIN * fmean([row.usage.known_usd or 0 for row in rows] or [0])
        return min(trials, int(cost / price)) if price else trials

    def add(self, version: str, files: Tree) -> None:
        agent = self._suite.agents[0]
        assert agent.skill
        self._arms[version] = Arm.of(version, "candidate", replace(agent, skill=replace(agent.skill, files=files)))

    def files(self, version: str) -> Tree:
        return self._arms[version].tested_skill

    def trials(self, wanted: Sequence[tuple[str, str]]) -> list[Trial]:
        trials = []
        for version, case_id in wanted:
            self._repeats[version, case_id] += 1
            case, arm, repeat = self._cases[case_id], self._arms[version], self._repeats[version, case_id]
            trials.append(Trial(case, arm, repeat=repeat, observe_reads=self.observe_reads))
        return trials

    def run(self, wanted: Sequence[tuple[str, str]]) -> Steps[list[Row]]:
        rows = {index: row for index, pair in enumerate(wanted) if (row := self._unclaimed.pop(pair, None))}
        for _ in range(TRIES):
            if todo := [index for index in range(len(wanted)) if index not in rows]:
                found = yield self.trials([wanted[index] for index in todo])
                rows |= {index: row for index, row in zip(todo, found, strict=True) if is_measured(row)}
        if len(rows) < len(wanted):
            raise Unmeasured(why_missing(next(row for row in found if not is_measured(row))))
        return [rows[index] for index in range(len(wanted))]

    def evidence(self, trial: Trial) -> Evidence:
        if not ((stored := self._iteration.stored.get(trial.place)) and stored.row and not stored.row.is_missing):
            self._iteration = api.stored_iteration(self._iteration.folder)  # What it holds is read only once.
        return self._iteration.export_trial(trial.place).evidence


def is_measured(row: Row) -> bool:
    return first_try_passed(row) is not None


def why_missing(row: Row) -> str:
    reason = row.error or (row.grading and row.grading.skip_reason) or "no reason was recorded"
    return f"'{row.case_id}' could not be measured: {reason}"
