"""The renderer interface: results or a comparison in, text out."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from skilled.contract.compare import Comparison
from skilled.contract.evidence import Evidence
from skilled.contract.report import Report, Row
from skilled.contract.verdict import Verdict
from skilled.errors import SkilledError

MARK = "<!-- skilled report -->"
"""Near the start or the end of a report, it keeps a stray copy from being installed with the Skill."""


@dataclass(frozen=True)
class Results:
    """The iterations of one run, oldest first. A format that holds one iteration shows `report`."""

    reports: Sequence[Report]
    evidence: Callable[[Row], Evidence | None] = lambda row: None
    """Reads a row's transcript and changed files from disk, if they were stored. They can be large."""
    verdict: Verdict | None = None
    old_rows: Sequence[Row] = ()
    new_rows: Sequence[Row] = ()
    """With a verdict: every trial of each side, the first round first."""

    @property
    def report(self) -> Report:
        return self.reports[-1]

    @property
    def rows(self) -> list[Row]:
        return [row for report in self.reports for row in report.case_results]


class Renderer(ABC):
    """Text from users and agents must stay text in what it writes."""

    filename: ClassVar[str]

    def __init__(self, colour: bool = False) -> None:
        """`colour` is set when the text is for standard output rather than a file."""
        self.colour = colour

    @abstractmethod
    def render(self, results: Results) -> str: ...

    def pieces(self, results: Results) -> Iterable[str]:
        """What `render` returns, for a file. A format that can be large may give it in parts."""
        return [self.render(results)]

    def render_comparison(self, comparison: Comparison, before: Results, after: Results) -> str:
        raise SkilledError(f"{self.filename} cannot show a comparison")
