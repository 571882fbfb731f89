"""The search for a cut as trials of versions of the Skill."""

from collections.abc import Iterator
from contextlib import suppress

from skilled.contract.fingerprints import first_few
from skilled.contract.report import Row
from skilled.contract.scoring import credit, first_try_passed
from skilled.errors import SkilledError
from skilled.plugin import Suite
from skilled.plugin.frontmatter import Frontmatter
from skilled.plugin.skill_layout import folder_of
from skilled_plugins.optimization.cases import HOLDOUT, cases_for
from skilled_plugins.optimization.report import Conclusion
from skilled_plugins.plans.optimize.goal import ORIGINAL, Experiment, Goal, Steps
from skilled_plugins.plans.optimize.racing.split import SuiteCase, split
from skilled_plugins.plans.optimize.shorter.belief import Cut
from skilled_plugins.plans.optimize.shorter.conclusion import CutFindings, whole_points
from skilled_plugins.plans.optimize.shorter.other_skills import used_by_other_skills
from skilled_plugins.plans.optimize.shorter.parts import DividedSkill, has_opened
from skilled_plugins.plans.optimize.shorter.search import CutSearch, best_bound, fewest_trials, usual_trials
from skilled_plugins.wording import count, listed

FEWEST_CASES = 4
BEST_FAILURE = 0.99


class Shorter(Goal):
    """Cut the sections and reference files that no case needs."""

    def __init__(self, suite: Suite, max_trials: int | None) -> None:
        super().__init__(suite, max_trials)
        assert suite.skill
        if not Frontmatter(suite.skill.files).description:
            # Claude Code then lists it by its opening text, so a cut could change when it is loaded.
            raise SkilledError("SKILL.md has no description that can be read. Run `skilled validate`, and mend that")
        self.cases = cases_for("shorter", suite)
        try:
            self._skill = DividedSkill(suite.skill.files, used_by_other_skills(suite.agents[0]))
        except ValueError as error:
            raise SkilledError(f"the Skill cannot be divided into parts: {error}") from None
        self._split = split(SuiteCase(case.id, tagged=HOLDOUT in map(str.casefold, case.tags)) for case in self.cases)
        self.held_out = sorted(self._split.held_out)
        self._size = len(self._skill.parts), len(self.cases)
        self._folder = folder_of(suite.skill, suite.engine)
        self._versions = {suite.skill.files.digest: ORIGINAL}
        self._version_of: dict[Cut, str] = {}
        self._original_rows: list[Row] = []
        self._search: CutSearch | None = None
        self._decline_if_hopeless()

    def _decline_if_hopeless(self) -> None:
        parts, cases = self._size
        if parts < 2:
            problem = f"the Skill has {count(parts, 'part')} that could be cut, and the goal 'shorter' needs two"
            raise SkilledError(". ".join([problem, *self._protected()]).rstrip("."))
        if cases < FEWEST_CASES:
            raise SkilledError(
                f"the suite is too small: it has {count(cases, 'case')} besides trigger tests, so most of what is cut "
                f"would only be untested. The goal 'shorter' needs at least {FEWEST_CASES}"
            )
        if not self._split.working:
            raise SkilledError(f"every case is tagged '{HOLDOUT}', so none is left to search with")
        if self.max_trials is not None and self.max_trials < fewest_trials(*self._size):
            raise SkilledError(f"--max-trials {self.max_trials} is too few. {self._trials_needed()}")

    def _trials_needed(self) -> str:
        return (
            f"Finding and checking a cut of this Skill takes at least {fewest_trials(*self._size):,} trials, "
            f"and usually about {usual_trials(*self._size):,}."
        )

    def _protected(self) -> Iterator[str]:
        if names := [section.name for section in self._skill.protected]:
            why = "are about safety, forbid something or hold <!-- keep -->"
            yield f"These sections {why}, so they are never cut: {first_few(names)}."

    def outlook(self) -> Iterator[str]:
        kinds = [part.kind for part in self._skill.parts]
        nouns = {"section": "section", "file": "reference file"}
        parts = listed(count(kinds.count(kind), noun) for kind, noun in nouns.items() if kind in kinds)
        working, held_out = len(self._split.working), len(self._split.held_out)
        yield (
            f"The Skill has {parts}. The search for a cut uses {count(working, 'case')}, "
            f"and the check adds {held_out:,} more that {'is' if held_out == 1 else 'are'} held out."
        )
        yield from self._protected()
        yield self._trials_needed()
        if self.max_trials is not None:
            yield (
                f"At best, {self.max_trials:,} trials can rule out that the cut loses more than "
                f"{whole_points(best_bound(*self._size, self.max_trials))} of the pass rate. Flaky cases can double "
                "or treble that."
            )

    def warnings(self) -> Iterator[str]:
        parts, cases = self._size
        if cases < parts:
            yield f"The Skill has more parts ({parts}) than the suite has cases, so much of a cut may only be untested."

    def search(self, experiment: Experiment) -> Steps[None]:
        experiment.observe_reads = any(part.kind == "file" for part in self._skill.parts)
        budget = yield from experiment.budget(self._split.working)
        self._search = search = CutSearch(
            [part.tokens for part in self._skill.parts],
            self._split.working,
            self._split.held_out,
            budget,
            experiment.seed,
            saves_something=lambda cut: self._version(cut, experiment) != ORIGINAL,
        )
        steps = search.steps()
        with suppress(StopIteration):
            wanted = next(steps)
            while True:
                pairs = [(self._version(cut, experiment), case) for cut, case in wanted]
                self.phase = self._phase_of(search)
                rows = yield from experiment.run(pairs)
                self._original_rows += [row for row, pair in zip(rows, pairs, strict=True) if pair[0] == ORIGINAL]
                for row in filter(first_try_passed, rows):
                    search.tracing.unopened[row.case_id].update(self._unopened(row))
                # Trials that went missing and were replaced count towards the cap too.
                search.trials.budget = budget - (experiment.spent - search.trials.spent - len(rows))
                wanted = steps.send([_score(row) for row in rows])

    def _phase_of(self, search: CutSearch) -> str:
        if search.ending:
            return "Finding out which of the kept parts each case needs."
        if search.checks and search.checks[-1].cut == search.cut:
            return f"Checking {self._version_of[search.cut]} against the original."
        return "Looking for the parts that can be cut."

    def _unopened(self, row: Row) -> Iterator[int]:
        files = ((number, part) for number, part in enumerate(self._skill.parts) if part.paths)
        return (number for number, part in files if has_opened(row, part, self._folder) is False)

    def _version(self, cut: Cut, experiment: Experiment) -> str:
        """Two cuts are the same version if they differ only in files that have to stay."""
        if cut not in self._version_of:
            files = self._skill.without(cut)
            if files.digest not in self._versions:
                self._versions[files.digest] = f"cut-{len(self._versions)}"
                experiment.add(self._versions[files.digest], files)
            self._version_of[cut] = self._versions[files.digest]
        return self._version_of[cut]

    def conclusion(self) -> Conclusion:
        found = Conclusion()
        if self._search:
            findings = CutFindings(self._skill, self._search, self._version_of, self._original_rows, self._folder)
            found = findings.conclusion(self._split.held_out, usual_trials(*self._size))
        found.working_cases, found.held_out_cases = sorted(self._split.working), sorted(self._split.held_out)
        return found


def _score(row: Row) -> float:
    return 1 if first_try_passed(row) else min(credit(row) or 0, BEST_FAILURE)
