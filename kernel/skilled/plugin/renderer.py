"""The renderer interface: results or a comparison in, text out."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from skilled.contract.evidence import Evidence
from skilled.contract.report import Report, Row
from skilled.contract.totals import arms_to_keep_apart
from skilled.contract.verdict import Verdict
from skilled.errors import SkilledError
from skilled.plugin.skill_layout import SkillLayout

if TYPE_CHECKING:
    from skilled.contract.comparison import Comparison
    from skilled.contract.matrix import Matrix
    from skilled.contract.summary import RepositorySummary


@dataclass(frozen=True)
class Results:
    """The iterations of one run, oldest first. A format that holds one iteration shows `report`."""

    reports: Sequence[Report]
    evidence: Callable[[Row], Evidence | None] = lambda row: None
    """Reads a row's transcript and changed files from disk, if they were stored. They can be large."""
    verdict: Verdict | None = None
    old_rows: Sequence[Row] = ()
    new_rows: Sequence[Row] = ()
    """With a verdict: every trial of the reference arm and of the candidate, the first round first."""
    skills: Callable[[str], SkillLayout | None] = lambda arm_id: None
    """Reads an arm's Skills from disk, as they were installed, if they were stored."""
    suite_file: Path | None = None
    """Where the run's suite was, if that is known. People's labels lie beside it."""
    mixture_rows: Sequence[Row] = ()
    """With a verdict: the trials of the search for a regression's cause. They add to the cost, and to no rate."""

    @property
    def report(self) -> Report:
        """The newest iteration's report."""
        return self.reports[-1]

    @property
    def rows(self) -> list[Row]:
        """The rows of every iteration. In a matrix, `Row.arm` tells a case's rows apart."""
        return [row for report in self.reports for row in report.case_results]

    @cached_property
    def matrix(self) -> "Matrix | None":
        """The statistics of a run on several arms, worked out once for all formats. None for any other run."""
        if not arms_to_keep_apart(self.reports):
            return None
        from skilled.contract.matrix import analyse_matrix

        return analyse_matrix(self.reports)

    @property
    def can_resume(self) -> bool:
        """Whether a resume could add to them."""
        missing = [row for row in (*self.rows, *self.old_rows, *self.new_rows) if row.is_missing]
        can_be_mended = any(row.error_cause != "not_offered" for row in missing)
        if verdict := self.verdict:
            return verdict.can_resume and (
                can_be_mended or not missing or verdict.incomplete_reason != "missing_trials"
            )
        return can_be_mended or not all(report.complete for report in self.reports)


class RepositoryResults(NamedTuple):
    """A run of a repository: its summary, and by name the results of each Skill that has any."""

    summary: "RepositorySummary"
    skills: Mapping[str, Results]

    @property
    def can_resume(self) -> bool:
        """Whether a resume could add to them."""
        unstarted = (skill.verdict == "incomplete" and not skill.results for skill in self.summary.skills)
        return any(unstarted) or any(results.can_resume for results in self.skills.values())


class Renderer(ABC):
    """A report format.

    A plugin subclasses it, sets `filename` and writes `render`. Text from users and agents must stay text in what it
    writes.
    """

    filename: ClassVar[str]
    one_for_each_run: ClassVar[bool] = False
    """Set for a format whose files are collected and added up. It is left only where it covers the whole run."""
    verbose = False
    """Set when the reader has asked for more, such as the methods behind an answer."""

    def __init__(self, colour: bool = False) -> None:
        """`colour` is set when the text is for standard output rather than a file."""
        self.colour = colour

    @abstractmethod
    def render(self, results: Results) -> str:
        """The report of a run. It writes no file, prints nothing and leaves the results as they are."""

    def pieces(self, results: Results) -> Iterable[str]:
        """What `render` returns, for a file. A format that can be large may give it in parts."""
        return [self.render(results)]

    def trial_files(self, row: Row) -> Mapping[str, bytes]:
        """Files for a trial's own folder, by name. They are written as soon as the trial is graded."""
        return {}

    def render_repository(self, results: RepositoryResults) -> str | None:
        """The one report of a repository's run. Without it, the format is only written in each Skill's folder."""
        return None

    def render_comparison(self, comparison: "Comparison", before: Results, after: Results) -> str:
        """The report of `skilled compare`. Write this if the format can show one."""
        raise SkilledError(f"{self.filename} cannot show a comparison")
