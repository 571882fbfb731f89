"""A run or a comparison that a page shows, and the parts of it that the page asks for later."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple
from urllib.parse import quote, urlencode

from markupsafe import Markup

from skilled import api
from skilled.contract.report import Row
from skilled.contract.tree import File
from skilled.errors import SkilledError, printable
from skilled_plugins.pages.room import LARGEST_ROOM, Room
from skilled_plugins.pages.skill_change import skill_change
from skilled_plugins.pages.trials import Trials
from skilled_plugins.servers.view.catalog import Catalog, NotFound, version_of
from skilled_plugins.servers.view.open_run import OpenRun
from skilled_plugins.servers.view.recent import Recent
from skilled_plugins.servers.view.search import IndexedTrial, SearchIndex
from skilled_plugins.view_model import comparison_view, run_view
from skilled_plugins.view_model.optimization import trials_view

MOST_OPEN = 4
PARTS_WITH_FILES = 12
"""How many parts keep their files at hand. Each holds a file or two open."""


class TrialAddress(NamedTuple):
    """A square in the list of cases. `side` and `number` count from 0."""

    case: str
    side: int
    number: int


class OpenReport:
    """One run, or two that are compared. It does not change, so a page's addresses keep their meaning."""

    def __init__(self, runs: Sequence[OpenRun], version: str) -> None:
        self.runs, (first, *others) = runs, [run.results for run in runs]
        self.query = urlencode({"run": [run.name for run in runs], "version": version}, doseq=True)
        self.view = comparison_view(api.compare(first, *others), first, *others) if others else run_view(first)
        if any(run.optimization for run in runs):
            if others:
                raise SkilledError("the trials of an optimization are of many versions, so they cannot be compared")
            rows = (each.row for each in runs[0].iterations[0].stored.values() if each.row)
            self.view = trials_view(self.view.name, rows)
        self._cases = {printable(case.id): case for case in self.view.cases}
        self._files = Recent[TrialAddress | None, dict[str, File]](PARTS_WITH_FILES)

    def trial(self, address: TrialAddress) -> tuple[OpenRun, Row]:
        sides = self._cases[address.case].sides if address.case in self._cases else []
        rows = sides[address.side][address.number :] if address.side < len(sides) else []
        if not (rows and rows[0]):
            raise NotFound("there is no such trial")
        return self._run_of(address.side), rows[0]

    def trial_html(self, address: TrialAddress, with_work: bool = True) -> Markup:
        """Without the work it has little more than the checks and their labels, and takes no time."""
        run, row = self.trial(address)
        room, files = self._room(address, LARGEST_ROOM * with_work)
        html = Trials(run.with_labels()).as_html(row, room)
        if with_work:
            self._files.add(address, files)
        return html

    def skill_change_html(self) -> Markup | None:
        before, after = self.runs[0].results, self.runs[-1].results
        if before is after and not after.verdict:
            return None
        change = skill_change(before, "reference" if before is after else "candidate", after)
        room, files = self._room(None, LARGEST_ROOM)
        html = change.as_html(room) if change else None
        self._files.add(None, files)
        return html

    def file(self, address: TrialAddress | None, sha256: str) -> File:
        """A file that a trial shows, or without an address one that the change to the Skill shows."""
        if self._files.get(address) is None:
            _ = self.trial_html(address) if address else self.skill_change_html()
        if not (file := (self._files.get(address) or {}).get(sha256)):
            raise NotFound("there is no such file")
        return file

    def address_of(self, row: Row) -> str:
        """What follows `#` in the address that opens a row's trial."""
        if not (found := self._addresses.get(id(row)) or self._addresses.get(row.sample_id)):
            return f"case={quote(printable(row.case_id))}"
        return f"case={quote(found.case)}&trial={',' * found.side}{found.number + 1}"

    @cached_property
    def index(self) -> SearchIndex:
        return SearchIndex(IndexedTrial(*at, row, self._run_of(at.side).results) for at, row in self._trials())

    @cached_property
    def _addresses(self) -> dict[object, TrialAddress]:
        """By row, and by work for a row that the view has a copy of."""
        return {key: address for address, row in self._trials() for key in (id(row), row.sample_id)}

    def _trials(self) -> Iterator[tuple[TrialAddress, Row]]:
        for name, case in self._cases.items():
            for side, rows in enumerate(case.sides):
                yield from ((TrialAddress(name, side, number), row) for number, row in enumerate(rows) if row)

    def _run_of(self, side: int) -> OpenRun:
        return self.runs[min(side, len(self.runs) - 1)]

    def _room(self, address: TrialAddress | None, characters: int) -> tuple[Room, dict[str, File]]:
        files: dict[str, File] = {}

        def publish(file: File) -> str:
            files[file.sha256] = file
            return f"{self.query}&{urlencode((address._asdict() if address else {}) | {'file': file.sha256})}"

        return Room(characters, publish), files


class OpenReports:
    """The few reports that were used last."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._reports = Recent[str, OpenReport](MOST_OPEN)

    def get(self, names: Sequence[str], version: str | None = None) -> OpenReport:
        """The report of one run or of two: as they stand now, or in the version that a page shows."""
        if version and (report := self._reports.get(version)):
            return report
        runs = [self._catalog.run(name) for name in names]
        if version not in (None, newest := version_of(runs)):
            raise SkilledError("this run has changed since the page was loaded. Reload it")
        if not (report := self._reports.get(newest)):
            report = OpenReport([OpenRun(self._catalog.folder, run) for run in runs], newest)
            self._reports.add(newest, report)
        return report
