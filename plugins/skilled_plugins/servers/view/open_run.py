"""One run's results, read so that no path in them leads out of its own folders."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from pydantic import ValidationError

from skilled import api
from skilled.contract.evidence import Evidence
from skilled.contract.folders import JOURNAL, RESULT, STORE
from skilled.contract.report import Report, Row
from skilled.errors import SkilledError
from skilled.plugin import Results, StoredIteration
from skilled.plugin.documents import refuse
from skilled.plugin.skill_layout import SkillLayout
from skilled_plugins.history.folders import journal_of
from skilled_plugins.history.optimizations import holds_optimization
from skilled_plugins.history.runs import PastRun
from skilled_plugins.servers.view.catalog import FoundIteration
from skilled_plugins.servers.view.folder import ViewedFolder, require_below

MAX_REPORT_MIB = 1024
_EVIDENCE_OF = re.compile(rb'"evidence":\{"sample_id":"([^"]+)"')
_WITHIN_BYTES = 2000
_TRIAL_FILES = ("outputs/transcript.json", "changes.tar", "workspace.json")


class OpenRun:
    """A run as it stood when it was opened. A trial's work is read when it is asked for, and labels each time."""

    def __init__(self, folder: ViewedFolder, found: Sequence[FoundIteration]) -> None:
        self._folder = folder
        self.name = folder.name_of(found[0].folder)
        self.iterations = [each.stored for each in found if each.stored]
        self.title = PastRun(self.iterations).name if self.iterations else self.name
        self.is_running = any(each.is_running for each in found)
        paths = (each.folder if each.stored else each.folder / RESULT for each in found)
        parts = [api.read_results(path, MAX_REPORT_MIB) for path in paths]
        self._read_skills = parts[-1].skills
        reports = [self._as_it_stands(part.report) for part in parts]
        self.results = replace(
            parts[-1], reports=reports, evidence=self._evidence, skills=self._skills, suite_file=None
        )

    @cached_property
    def optimization(self) -> Path | None:
        """The folder of the optimization that these are the trials of."""
        return next(filter(holds_optimization, (each.folder.parent for each in self.iterations)), None)

    @cached_property
    def skill_name(self) -> str | None:
        """None if the run is in no Skill's history."""
        return self._folder.skill_name(self.iterations[0]) if self.iterations and not self.optimization else None

    def find_work(self) -> None:
        """Search the journals ahead of the first trial that is opened. That trial tells of any error."""
        with suppress(OSError):
            _ = self._work

    def labels_file(self) -> Path:
        """Raises `SkilledError` if its labels are out of reach."""
        if not self.iterations:
            raise SkilledError("this report has no record of its suite, beside which labels are kept")
        return self._folder.labels_file(self.iterations[-1].suite_file)

    def with_labels(self) -> Results:
        """The results, which lead a report to the labels if those are within reach."""
        with suppress(SkilledError):
            self.labels_file()
            return replace(self.results, suite_file=self.iterations[-1].suite_file.resolve())
        return self.results

    def iteration_of(self, row: Row) -> StoredIteration:
        """The iteration that holds a row's work, or else the last."""
        return self._work[row.sample_id][0] if row.sample_id in self._work else self.iterations[-1]

    def _as_it_stands(self, report: Report) -> Report:
        is_waiting = self.is_running and not report.complete
        return report.model_copy(update={"stop_reason": "it is still running"}) if is_waiting else report

    def _skills(self, arm_id: str) -> SkillLayout | None:
        if not self.iterations:
            return None
        require_below(self.iterations[-1].folder, f"{STORE}/skills-{arm_id}.tar", f"{STORE}/skills-{arm_id}.sha256")
        return self._read_skills(arm_id)

    @cached_property
    def _work(self) -> dict[str | None, tuple[StoredIteration, int]]:
        """Where in which journal each `sample_id` has its evidence. Searching is many times quicker than reading."""
        work: dict[str | None, tuple[StoredIteration, int]] = {}
        for iteration in self.iterations:
            with open(journal_of(iteration.folder), "rb") as lines:
                start = 0
                for line in lines:
                    if found := _EVIDENCE_OF.search(line, 0, _WITHIN_BYTES):
                        work[found[1].decode(errors="replace")] = iteration, start
                    start += len(line)
        return work

    def _evidence(self, row: Row) -> Evidence | None:
        if row.sample_id not in self._work:
            return None
        iteration, start = self._work[row.sample_id]
        require_below(iteration.folder, JOURNAL, f"{STORE}/prepared.bin")
        with open(journal := journal_of(iteration.folder), "rb") as lines:
            lines.seek(start)
            try:
                entry = api.JournalEntry.model_validate_json(lines.readline())
            except ValidationError:
                raise refuse(journal, "is damaged where it tells of this trial") from None
        names = (*_TRIAL_FILES, *(entry.evidence.checksums if entry.evidence else ()))
        require_below(iteration.folder, *(f"{entry.case_id}/{entry.slot}/{name}" for name in names))
        return api.stored_evidence(iteration.folder, entry)
