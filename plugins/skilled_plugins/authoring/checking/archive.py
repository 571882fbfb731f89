"""What is kept on disk of a suite: stored trials, people's labels, and the answers of judges."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from skilled.contract.folders import REPOSITORY_OUTPUT, STORE, default_output_dir
from skilled.errors import SkilledError
from skilled.plugin import Arm, Case, StoredIteration, Suite
from skilled.plugin.documents import display_path
from skilled.plugin.skill_layout import SkillLayout
from skilled_plugins.authoring.checking.probe import Probe
from skilled_plugins.authoring.checking.report import WorkKind
from skilled_plugins.history.folders import find_runs, newest_first
from skilled_plugins.history.trials import FoundTrial, folders_of_labels, newest_trials
from skilled_plugins.labels import Labels, TrialCheck, checks_of, labels_path, read_labels
from skilled_plugins.wording import count

ANSWERS = f"{STORE}/judge-answers.jsonl"
RECENT_ITERATIONS = 10


class Archive:
    """The places where those lie. A server that must stay within a folder replaces its methods."""

    def labels_file(self, suite: Suite) -> Path:
        return labels_path(suite.path)

    def iterations(self, suite: Suite, folders: Sequence[Path]) -> list[StoredIteration]:
        """Those in the suite's usual places, and in these output folders."""
        found = (find_runs(path) for path in (suite.path, *folders) if path.exists())
        return [iteration for each in found for iteration in each.iterations]

    def answer_files(self, suite: Suite) -> list[Path]:
        """New answers go to the first. They quote samples, so they lie only where runs hide them from the agent."""
        repository = [suite.repository.root / REPOSITORY_OUTPUT] if suite.repository else []
        above = [folder / REPOSITORY_OUTPUT for folder in suite.root.parents]
        return [folder / ANSWERS for folder in dict.fromkeys([*repository, default_output_dir(suite.root), *above])]


@dataclass
class StoredWork:
    """The stored trials of one suite whose case still gives the agent what it gave then."""

    suite: Suite
    arm: Arm
    labels: Labels
    iterations: Sequence[StoredIteration]
    """Newest first."""

    @classmethod
    def find(cls, suite: Suite, arm: Arm, archive: Archive, folders: Sequence[Path]) -> "StoredWork":
        labels = read_labels(file := archive.labels_file(suite))
        found = archive.iterations(suite, [*folders, *folders_of_labels(labels, file)])
        ours = {each.folder.resolve(): each for each in found if each.manifest.header.skill_name == suite.name}
        return cls(suite, arm, labels, newest_first(ours.values()))

    def passing(self, case: Case) -> Probe | None:
        """The newest trial of a case that passed, and is whole."""
        for trial in self._recent.get(case.id, ()):
            if trial.row and trial.row.status == "PASS" and not trial.iteration.damage(trial.place):
                with suppress(SkilledError):
                    return self._probe(case, "stored", trial)
        return None

    def labelled(self, case: Case) -> Iterator[Probe | str]:
        """Each trial of a case that has a label, or why it cannot be used."""
        works = self._labelled_work.get(case.id, {})
        for trial in filter(None, map(self._labelled_trials.get, works)):
            try:
                yield self._probe(case, "labelled", trial) if _is_current(case, trial) else _CHANGED
            except SkilledError as error:
                yield f"A labelled trial was left out: {error}."
        if gone := sum(work not in self._labelled_trials for work in works):
            yield f"The work of {count(gone, 'labelled trial')} is not stored here."

    def always_failed(self, case: Case) -> Counter[tuple[str, str | None]]:
        """The checks that no recent trial passed, by `id` and `settings`, with how many trials failed each."""
        rows = {trial.row.sample_id: trial.row for trial in reversed(self._recent.get(case.id, ())) if trial.row}
        checks: list[TrialCheck] = [each for row in rows.values() if not row.is_baseline for each in checks_of(row)]
        passed = {(each.id, each.settings) for each in checks if each.verdict == "pass"}
        failed = ((each.id, each.settings) for each in checks if each.verdict == "fail")
        return Counter(key for key in failed if key not in passed)

    def usd_per_call(self, judge_engine: str, model: str | None) -> float | None:
        """What a judge has cost in recent runs, where it graded alone."""
        rows = (trial.row for trials in self._recent.values() for trial in trials)
        costs = [
            row.judge_usage.cost_usd
            for row in rows
            if row and row.judge_usage and row.judge_usage.cost_usd and row.grading and (by := row.grading.judged_by)
            if by.engine == judge_engine and model in (None, by.model)
        ]
        return sum(costs) / len(costs) if costs else None

    @cached_property
    def _recent(self) -> dict[str, list[FoundTrial]]:
        cases, found = {case.id: case for case in self.suite.cases}, dict[str, list[FoundTrial]]()
        for iteration in self.iterations[:RECENT_ITERATIONS]:
            with suppress(SkilledError, OSError):  # A damaged run hides no other.
                for trial in (FoundTrial(iteration, place) for place in sorted(iteration.stored)):
                    if (case := cases.get(trial.place[0])) and _is_current(case, trial):
                        found.setdefault(case.id, []).append(trial)
        return found

    @cached_property
    def _labelled_work(self) -> dict[str, dict[str, None]]:
        by_case: dict[str, dict[str, None]] = {}
        for label in self.labels:
            by_case.setdefault(label.case_id, {})[label.work] = None
        return by_case

    @cached_property
    def _labelled_trials(self) -> dict[str, FoundTrial]:
        return newest_trials(self.labels, self.iterations)

    @cached_property
    def _layouts(self) -> dict[tuple[Path, str], SkillLayout]:
        return {}

    def _probe(self, case: Case, kind: WorkKind, trial: FoundTrial) -> Probe:
        """A judge is kept blind to the Skill as it was installed then."""
        arm, record = replace(self.arm, skills=SkillLayout()), trial.arm
        if record and record.role != "baseline":
            if (key := (trial.iteration.folder, record.id)) not in self._layouts:
                self._layouts[key] = trial.iteration.skills(record.id)
            layout = self._layouts[key]
            arm = replace(arm, skills=layout, tested_skill=layout.files_of(arm.skill_name) or arm.tested_skill)
        evidence = trial.iteration.export_trial(trial.place).evidence
        return Probe(case, kind, f"the work in {display_path(trial.folder)}", evidence, arm, stored_row=trial.row)


_CHANGED = "A labelled trial was left out, since the case's prompt or files have changed."


def _is_current(case: Case, trial: FoundTrial) -> bool:
    """Limits decide when the agent is stopped, not what it is asked."""
    stored = trial.iteration.manifest.header.fingerprints
    then = stored.cases.get(case.id) if stored else None
    return then is not None and then | {"limits": ""} == case.fingerprint | {"limits": ""}
