"""The plan: a goal's search as trials, and its conclusion as optimize.json and skill.patch."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

from pydantic import JsonValue

from skilled.contract.folders import ITERATION, default_output_dir
from skilled.contract.identity import digest
from skilled.contract.report import Row
from skilled.contract.slots import TrialPlace
from skilled.contract.tree import display_name
from skilled.contract.usage import total
from skilled.errors import SkilledError, did_you_mean
from skilled.plugin import Arm, Manifest, Plan, Request, StoredIteration, Suite, Trial
from skilled.plugin.credentials import SHORTEST, is_placeholder, secrets_handed_in, secrets_in_file
from skilled.plugin.files import write_atomically
from skilled_plugins.optimization.folders import OPTIMIZATION, PATCH, TRIALS, reports_in, save_report
from skilled_plugins.optimization.report import GoalName, OptimizeReport
from skilled_plugins.optimization.wording import FATES
from skilled_plugins.patches import patch_between
from skilled_plugins.plans.optimize.batches import Batches
from skilled_plugins.plans.optimize.experiment import SkillVersions, is_measured
from skilled_plugins.plans.optimize.goal import ORIGINAL, Goal
from skilled_plugins.plans.optimize.proposing.goal import ProposingGoal
from skilled_plugins.plans.optimize.proposing.uses import HeldOutUses
from skilled_plugins.plans.optimize.state import SearchState
from skilled_plugins.plans.own_trials import refuse_other_trials
from skilled_plugins.wording import count, one_line


class Optimize(Plan):
    """Versions of the Skill, each an arm, as a goal asks for them. Its output folder is an optimize-N."""

    def __init__(self, suite: Suite, request: Request) -> None:
        assert request.output_dir
        self._folder = folder = request.output_dir.absolute()
        _require_one_editable_skill(suite)
        self._state = state = SearchState.read(folder / TRIALS)
        state.seed = state.seed or digest([suite.name, folder.name])
        if not state.is_fixed:
            state.max_trials, state.max_cost, state.window = request.max_trials, request.max_cost, suite.at_once.planned
        self._goal_name: GoalName = next(name for name in get_args(GoalName) if name == request.plan_kwargs["goal"])
        self._goal = goal = self._make_goal(suite, request.plan_kwargs.get("within"))
        suite = replace(
            suite,
            cases=tuple(goal.cases),
            notices=(*suite.notices, *goal.outlook()),
            own_paths=(*suite.own_paths, *_other_results(folder)),
            extra_formats=(),
        )
        super().__init__(suite, request)
        self.arms = [Arm.of(ORIGINAL, "candidate", suite.agents[0]), *filter(None, [goal.proposer])]
        self._given: list[TrialPlace] = []
        self._said: set[str] = set()
        self._next_report = 0
        self._patches: dict[str, bytes] = {}

    def _make_goal(self, suite: Suite, within: JsonValue) -> Goal:
        if self._goal_name == "shorter":
            from skilled_plugins.plans.optimize.shorter.goal import Shorter

            return Shorter(suite, self._state.max_trials)
        others = (report for folder, report in reports_in(self._folder.parent) if folder != self._folder)
        earlier = [report for report in others if report.skill_name == suite.name]
        usual = default_output_dir(suite.root)
        is_allowed = not within or usual.resolve().is_relative_to(str(within))
        uses = HeldOutUses([self._folder.parent, *[usual] * is_allowed], suite.name, self._state.id)
        return ProposingGoal(suite, self._state.max_trials, self._goal_name, earlier, uses)

    @classmethod
    def complete(cls, request: Request, stored: Manifest | None) -> Request:
        if not (request.output_dir and OPTIMIZATION.fullmatch(request.output_dir.name) and request.plan_kwargs):
            raise SkilledError("an optimization is started and resumed only by the command `skilled optimize`")
        if (goal := request.plan_kwargs.get("goal")) not in get_args(GoalName):
            raise SkilledError(f"there is no goal '{goal}'. {did_you_mean(str(goal), get_args(GoalName))}")
        refuse_other_trials("optimize", request)
        if stored and not request.drop_caps:
            caps = request.max_trials or stored.max_trials, request.max_cost or stored.max_cost
            request = request.replace(max_trials=caps[0], max_cost=caps[1])
        if not (request.max_trials or request.max_cost):
            raise SkilledError("optimize spends as much as it is allowed, so it needs --max-trials or --max-cost")
        return request.replace(baseline=False)

    def reported(self) -> list[TrialPlace]:
        """The first trial of each case on the original."""
        return self._given

    def first_trials(self) -> list[str]:
        """As many as it may take, since a search uses what it is given."""
        cases = [case.id for case in self.suite.cases]
        return [cases[number % len(cases)] for number in range(self.request.max_trials or len(cases))]

    def choices(self) -> dict[str, JsonValue]:
        """Tags are in no fingerprint, and a resume must not hold out a case that the proposer has seen."""
        return {"goal": self._goal_name, "held-out cases": [*self._goal.held_out]}

    def isolation_needed(self, arm: Arm) -> tuple[str, str] | None:
        if not (self.suite.optimizer_needs_isolation and self._goal.could_cheat(arm)):
            return None
        who = "the proposer" if arm is self._goal.proposer else "an agent that follows the proposer's edits"
        way_out = "if you trust the proposer not to look, set `optimizer.require_isolation: false` in eval.yaml"
        return f"a gain needs proof that {who} cannot find the held-out cases", way_out

    def warnings(self) -> Iterable[str]:
        return self._goal.warnings()

    def begin(self, iterations: Sequence[StoredIteration]) -> None:
        [self._iteration] = iterations
        write_atomically(self._folder / ".gitignore", b"*\n")
        self._state.save(self._iteration.folder)
        self._versions = SkillVersions(self.suite, self.arms[0], self._iteration, self._state)
        search = self._goal.search(self._versions)
        self._batches = Batches(search, self._iteration, self._state, self._note_progress)

    def next(self) -> Trial | None:
        trial = self._batches.next()
        if trial and (trial.arm.id, trial.repeat) == (ORIGINAL, 1):
            self._given.append(trial.place)
        return trial

    def finished(self, trial: Trial, row: Row) -> None:
        self._batches.finished(trial, row)

    def end(self, stop_reason: str | None) -> None:
        self._save(self._report(stop_reason or self._batches.problem))

    def _note_progress(self) -> None:
        """Before each batch, so that a run that is killed leaves a report too."""
        found, trials = self._goal.conclusion(), len(self._batches.rows)
        out = (each for each in found.candidates if each.fate in ("dropped", "lost", "built_on"))
        lines = [f"{each.id}: {FATES[each.fate]}. {each.reason}" for each in out]
        lines += filter(None, [self._goal.phase])
        if (news := [line for line in lines if line not in self._said]) or trials >= self._next_report:
            self._save(self._report("it has not finished"))
            self._next_report = trials + trials // 20  # A report takes a pass over all the trials.
        self._said.update(news)
        for line in news:
            self.say(line)

    def _save(self, report: OptimizeReport) -> None:
        if report.verdict == "improved" and report.finalist:
            write_atomically(self._folder / PATCH, patch := self._patch(report.finalist))
            report.patch = patch.decode(errors="replace")
        save_report(self._folder, report)

    def _report(self, stop_reason: str | None) -> OptimizeReport:
        assert self.suite.skill
        rows, manifest = self._batches.rows.values(), self._iteration.manifest
        proposals = [row for row in rows if self._goal.proposer and row.arm == self._goal.proposer.id]
        agents = [arm.applied_configuration for arm in manifest.header.arms[: len(self.arms)]]
        names = [each.description if each else "" for each in agents]
        report = OptimizeReport(
            **dict(self._goal.conclusion().model_copy(deep=True)),
            goal=self._goal_name,
            run_id=manifest.run_id,
            skill_name=self.suite.name,
            skill_folder=os.path.relpath(self.suite.skill.folder, self._folder.resolve()),
            agent=names[0],
            proposer=next(iter(names[1:]), None),
            start_time=manifest.header.start_time,
            trials=len(rows),
            proposals=len(proposals),
            usage=total(row.paid_usage for row in rows),
            proposer_usage=total(row.paid_usage for row in proposals),
        )
        trials = Counter(row.arm for row in rows)
        for candidate in (each for each in report.candidates if trials[each.id]):
            candidate.trials, candidate.patch = trials[candidate.id], self._patch(candidate.id).decode(errors="replace")
        if not self._batches.is_over:
            report.can_resume, report.stop_reason = True, stop_reason
            why = one_line(stop_reason or "it stopped", 600).rstrip(".")
            if report.verdict == "incomplete":
                report.summary = f"There is no answer yet: {why}."
            else:
                report.notes.append(f"It stopped after it had this answer, so some details are missing: {why}.")
        elif missing := sum(not is_measured(row) for row in rows):
            report.notes.append(f"{count(missing, 'trial')} could not be measured, and counted for neither version.")
        return report

    def _patch(self, version: str) -> bytes:
        if version not in self._patches:
            self._patches[version] = patch_between(*map(self._versions.files, (ORIGINAL, version)))
        return self._patches[version]


def _require_one_editable_skill(suite: Suite) -> None:
    skill = suite.skill
    if not skill or skill.is_plugin or not skill.files.has("SKILL.md"):
        raise SkilledError("optimize edits one Skill, and this suite tests a whole plugin or no Skill at all")
    if not (real := (skill.folder / "SKILL.md").resolve()).is_relative_to(skill.folder.resolve()):
        raise SkilledError(f"SKILL.md is a link to {real}, outside the Skill. Optimize the Skill where that file lies")
    passed = secrets_handed_in({name: os.environ.get(name, "") for name in suite.environment.pass_env})
    for engine in filter(None, (suite.engine, suite.optimizer)):
        passed |= engine.secrets()
    held = {name: os.fsencode(key) for name, key in passed.items() if len(key) >= SHORTEST and not is_placeholder(key)}
    for path, file in skill.files.items():
        if name := next((name for name, key in held.items() if key in file.data), None):
            raise SkilledError(f"{display_name(path)} holds the credential {name}, which a patch could show")
        if b"\0" not in file.data and secrets_in_file(path, file):
            raise SkilledError(
                f"{display_name(path)} holds what looks like a credential, which a patch could show. "
                "Pass it in a variable, or write a placeholder such as YOUR_KEY"
            )


def _other_results(folder: Path) -> list[Path]:
    """They hold trials of the held-out cases, and an output folder that the user chose is not hidden whole."""
    beside = (each for each in folder.parent.resolve().glob("*") if each.name != folder.name)
    return [each for each in beside if ITERATION.fullmatch(each.name) or OPTIMIZATION.fullmatch(each.name)]
