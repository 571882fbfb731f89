"""Each Skill's runs in order, with what changed from one to the next."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from skilled.contract.fingerprints import differences, first_few
from skilled.contract.report import Fingerprints
from skilled.plugin import StoredIteration
from skilled.plugin.skill_finder import skill_root
from skilled_plugins.history.folders import find_runs, no_such_case
from skilled_plugins.history.optimizations import refuse_optimization
from skilled_plugins.history.runs import PastRun, runs_of


class HistoryStep(NamedTuple):
    """A run, and what differed from the run before it. `changes` is None for the first."""

    run: PastRun
    changes: list[str] | None


@dataclass(eq=False)
class SkillHistory:
    """The stored runs of one Skill. Every list of them has the newest first."""

    folder: Path
    """The Skill's, which may be gone."""
    runs: Sequence[PastRun]

    @property
    def name(self) -> str:
        return self.runs[0].header.skill_name

    @cached_property
    def output_dirs(self) -> set[Path]:
        return {run.folder.parent for run in self.runs}

    @cached_property
    def cases(self) -> list[str]:
        """Every case that a run has planned."""
        return list(dict.fromkeys(case for run in self.runs for case in run.cases))

    @cached_property
    def trigger_tests(self) -> set[str]:
        return {case for run in self.runs for case in run.header.trigger_tests}

    @cached_property
    def steps(self) -> list[HistoryStep]:
        """Every run. A case is compared with the last run that had it, so that a filtered run hides no change."""
        steps, seen, whole = list[HistoryStep](), Fingerprints(), None
        for run in reversed(self.runs):
            steps.append(HistoryStep(run, list(_changes(steps[-1].run, run, whole, seen)) if steps else None))
            seen.cases.update(run.fingerprints.cases)
            seen.checks.update(run.fingerprints.checks)
            whole = whole if run.is_filtered else run
        return steps[::-1]

    def steps_of(self, case_id: str) -> list[HistoryStep]:
        """The runs that had a case, with only the changes that bear on it."""
        runs = [run for run in self.runs if case_id in run.cases]
        changes = (
            [*differences(_of_case(before, case_id), _of_case(run, case_id)), *_other_agents(before, run)]
            for run, before in pairwise(runs)
        )
        return [HistoryStep(run, next(changes, None)) for run in runs]


@dataclass(frozen=True)
class History:
    """The runs that a path means, Skill by Skill."""

    skills: list[SkillHistory]
    damaged: list[str]
    """Why some iterations could not be read."""

    def with_case(self, case_id: str) -> list[SkillHistory]:
        """The Skills that have run a case. Raises `SkilledError` if there is none."""
        if not (found := [skill for skill in self.skills if case_id in skill.cases]):
            raise no_such_case(case_id, [case for skill in self.skills for case in skill.cases])
        return found


def read_history(path: Path | None = None) -> History:
    """The history of a Skill, a repository or an output folder of either; by default, that of the current folder."""
    refuse_optimization(path, "Read it with `skilled report` or `skilled view`")
    found = find_runs(path)
    return History(by_skill(found.iterations), found.damaged)


def by_skill(iterations: Sequence[StoredIteration]) -> list[SkillHistory]:
    """Iterations that are given newest first, as a history for each Skill, in the order of their names."""
    grouped: dict[Path, list[StoredIteration]] = {}
    roots: dict[Path, Path] = {}
    for iteration in iterations:
        if (suite := iteration.suite_file) not in roots:
            # Results that were copied from another machine must not be taken for those of a Skill around them.
            roots[suite] = skill_root(suite) if suite.parent.is_dir() else suite.parent
        grouped.setdefault(roots[suite], []).append(iteration)
    skills = (SkillHistory(root, runs_of(each)) for root, each in grouped.items())
    return sorted(skills, key=lambda skill: (skill.name, skill.folder))


def _changes(before: PastRun, run: PastRun, whole: PastRun | None, seen: Fingerprints) -> Iterator[str]:
    """`whole` is the last run of the whole suite, and `seen` has each case as it was when it last ran."""
    earlier = before.fingerprints.model_copy(update={"cases": seen.cases, "checks": seen.checks})
    yield from differences(earlier, run.fingerprints)
    yield from _other_agents(before, run)
    cases = run.fingerprints.cases  # The suite's, of which a plan may have chosen fewer.
    if whole and (added := [case for case in cases if case not in seen.cases]):
        yield f"Cases were added: {first_few(added)}"
    if whole and not run.is_filtered and (removed := [case for case in whole.fingerprints.cases if case not in cases]):
        yield f"Cases were removed: {first_few(removed)}"


def _of_case(run: PastRun, case_id: str) -> Fingerprints:
    known = run.fingerprints
    cases, checks = known.cases.get(case_id, {}), known.checks.get(case_id, "")
    return known.model_copy(update={"cases": {case_id: cases}, "checks": {case_id: checks}})


def _other_agents(before: PastRun, run: PastRun) -> Iterator[str]:
    """A matrix's fingerprints are those of its first agent alone."""
    then, now = (first_few(each.header.agents) or "a single one" for each in (before, run))
    if then != now:
        yield f"The engines or models changed from {then} to {now}"
