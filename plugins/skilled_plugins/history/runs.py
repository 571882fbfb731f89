"""One stored run, summed up."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, cast

from pydantic import TypeAdapter

from skilled.contract.benchmark import Tally, tally
from skilled.contract.coverage import skill_went_untested
from skilled.contract.folders import COMMIT, STORE, VERDICT
from skilled.contract.report import ArmRecord, Fingerprints, Report, Row
from skilled.contract.slots import arm_and_repeat
from skilled.contract.verdict import Answer, Verdict
from skilled.errors import SkilledError
from skilled.plugin import Manifest, StoredIteration
from skilled.plugin.documents import Document
from skilled.plugin.files import MAX_TREE_BYTES, MIB
from skilled.plugin.sources import read_file
from skilled_plugins.history.commits import RecordedCommit
from skilled_plugins.history.folders import is_running
from skilled_plugins.history.outcomes import BriefRow, Outcomes, outcomes_of

RunState = Literal["finished", "running", "unfinished"]
_COMMIT = TypeAdapter(RecordedCommit)


@dataclass(eq=False)
class PastRun:
    """A stored run. Its trials are read when they are first asked for."""

    iterations: Sequence[StoredIteration]
    """In order."""
    source: "PastRun | None" = None
    """The run whose trials it took over, as a regrade does, if that is still stored."""

    @property
    def manifest(self) -> Manifest:
        return self.iterations[0].manifest

    @property
    def header(self) -> Report:
        """Its report without the rows: the Skill's name, the start, the engines and the models."""
        return self.manifest.header

    @property
    def fingerprints(self) -> Fingerprints:
        return self.header.fingerprints or Fingerprints()

    @property
    def folder(self) -> Path:
        """That of its last iteration, whose reports cover the whole run."""
        return self.iterations[-1].folder

    @property
    def name(self) -> str:
        first, last = self.iterations[0].folder.name, self.folder.name
        return first if first == last else f"{first} to {last.rpartition('-')[2]}"

    @property
    def is_filtered(self) -> bool:
        """Whether it was asked for only some of the suite's cases."""
        return self.manifest.overrides.has_filter

    @cached_property
    def cases(self) -> Mapping[str, None]:
        """The ids of the cases that it planned, in order."""
        return dict.fromkeys(case for case, _ in self.manifest.reported)

    @cached_property
    def arms(self) -> list[ArmRecord]:
        """Those that its report has trials of."""
        reported = {arm_and_repeat(slot)[0] for slot in {slot for _, slot in self.manifest.reported}}
        return [arm for arm in self.header.arms if arm.id in reported]

    @cached_property
    def state(self) -> RunState:
        if len(self._outcomes) == self.manifest.iterations and all(each.is_complete for each in self._outcomes):
            return "finished"
        return "running" if any(is_running(each.folder) for each in self.iterations) else "unfinished"

    @property
    def is_surely_over(self) -> bool:
        """Whether it is plain without its whole reports that a resume would add nothing to a finished run."""
        if not all(each.is_from_report for each in self._outcomes):
            return False
        if (self.folder / VERDICT).exists():
            return bool((verdict := self._verdict) and not verdict.can_resume)
        return not any(cast(Row, row).is_missing for each in self._outcomes for row in each.rows)

    @cached_property
    def never_loaded(self) -> bool:
        """Whether the Skill loaded in no trial that calls for it, so that the run did not test it."""
        rows = [row for each in self._outcomes for row in each.rows]
        return skill_went_untested([self.header.model_copy(update={"case_results": rows})])

    @cached_property
    def commit(self) -> RecordedCommit | None:
        """Where the Skill stood in git when the agent worked. None if that was not recorded."""
        if self.manifest.source:
            return self.source.commit if self.source else None
        with suppress(ValueError):
            return _COMMIT.validate_json(read_file(self.iterations[0].folder / STORE / COMMIT, MIB))
        return None

    @cached_property
    def verdict(self) -> Answer | None:
        """The answer of a run against an earlier Skill."""
        return verdict.verdict if (verdict := self._verdict) else None

    def tasks(self, arm: ArmRecord) -> Tally:
        """An arm's trials, less those of trigger tests."""
        return _tally(row for row in self._rows.get(arm.id, ()) if row.case_id not in self.header.trigger_tests)

    def trigger_tests(self, arm: ArmRecord) -> Tally:
        return _tally(row for row in self._rows.get(arm.id, ()) if row.case_id in self.header.trigger_tests)

    def case(self, arm: ArmRecord, case_id: str) -> Tally:
        """An arm's trials of one case."""
        return _tally(self._by_case.get((arm.id, case_id), ()))

    @property
    def _verdict(self) -> Verdict | None:
        with suppress(SkilledError):
            return Document.from_json(self.folder / VERDICT, MAX_TREE_BYTES).read(Verdict)
        return None

    @cached_property
    def _outcomes(self) -> list[Outcomes]:
        return [outcomes_of(each) for each in self.iterations]

    @cached_property
    def _rows(self) -> dict[str | None, list[BriefRow]]:
        by_arm: dict[str | None, list[BriefRow]] = {}
        for row in (row for each in self._outcomes for row in each.rows):
            by_arm.setdefault(row.arm, []).append(row)
        return by_arm

    @cached_property
    def _by_case(self) -> dict[tuple[str | None, str], list[BriefRow]]:
        by_case: dict[tuple[str | None, str], list[BriefRow]] = {}
        for row in (row for each in self._outcomes for row in each.rows):
            by_case.setdefault((row.arm, row.case_id), []).append(row)
        return by_case


def _tally(rows: Iterable[BriefRow]) -> Tally:
    return tally(cast(list[Row], list(rows)))


def runs_of(iterations: Sequence[StoredIteration]) -> list[PastRun]:
    """Iterations that are given newest first, as runs in the same order."""
    grouped: dict[tuple[Path, str], list[StoredIteration]] = {}
    for each in reversed(iterations):
        grouped.setdefault((each.folder.parent, each.manifest.run_id), []).append(each)
    runs, earlier = [], dict[Path, PastRun]()
    for its_iterations in grouped.values():
        first = its_iterations[0]
        runs.append(run := PastRun(its_iterations, earlier.get(first.folder.parent / str(first.manifest.source))))
        earlier |= {each.folder: run for each in its_iterations}
    return runs[::-1]
