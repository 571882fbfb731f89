"""Carrying out a search: its batches become trials for the loop, and their rows go back to it."""

from collections import deque
from collections.abc import Callable, Sequence

from skilled.contract.report import Row
from skilled.contract.slots import TrialPlace
from skilled.errors import SkilledError
from skilled.plugin import StoredIteration, Trial
from skilled_plugins.plans.optimize.experiment import is_measured, why_missing
from skilled_plugins.plans.optimize.goal import ORIGINAL, Steps, Unmeasured
from skilled_plugins.plans.optimize.state import SearchState

MOST_MISSING = 3
"""If more of a batch go missing, and they are most of it, something is down."""


class Batches:
    """The search goes on only when a batch is whole, so the order in which trials finish never matters.

    An outage stops it. Nothing has been decided on that batch yet, and a resume runs what is missing.
    """

    def __init__(
        self, search: Steps[None], iteration: StoredIteration, state: SearchState, before_spending: Callable[[], None]
    ) -> None:
        self.rows = {place: trial.row for place, trial in iteration.stored.items() if trial.row}
        self.is_over = False
        self.problem: str | None = None
        """Why the search cannot go on."""
        self._search, self._iteration, self._state, self._before_spending = search, iteration, state, before_spending
        self._batch: Sequence[Trial] | None = None
        self._waiting: deque[Trial] = deque()
        self._open: set[TrialPlace] = set()
        self._missing: list[Row] = []
        self._not_built_on: list[TrialPlace] = []
        """The missing trials since the search last took up a case or an arm, as it does with each proposal and with
        the final test. To run them again cannot undo such a choice."""
        self._taken_up: set[tuple[str, str]] = set()

    def next(self) -> Trial | None:
        while not (self._open or self.is_over or self.problem):
            self._advance()
        return self._waiting.popleft() if self._waiting and not self.problem else None

    def finished(self, trial: Trial, row: Row) -> None:
        self.rows[trial.place] = row
        self._open.remove(trial.place)
        if is_measured(row):
            return
        self._missing.append(row)
        is_down = len(self._missing) > max(MOST_MISSING, len(self._batch or ()) / 2)
        if is_down or row.error_cause in ("outage", "setup", "interrupted", "not_offered"):
            self.problem = self.problem or why_missing(row)

    def _advance(self) -> None:
        try:
            self._begin(next(self._search) if self._batch is None else self._search.send(self._settled(self._batch)))
        except StopIteration:
            self.is_over = True
        except Unmeasured as error:
            self.problem = str(error)
            self._store(passed_over=[place for place in self._state.passed_over if place not in self._not_built_on])
        except SkilledError as error:
            self.problem = str(error)

    def _settled(self, batch: Sequence[Trial]) -> list[Row]:
        rows = [self.rows[trial.place] for trial in batch]
        missing = [trial.place for trial, row in zip(batch, rows, strict=True) if not is_measured(row)]
        measured = (trial for trial in batch if trial.place not in missing)
        used = {each for trial in measured for each in (("case", trial.case.id), ("arm", trial.arm.id))}
        self._not_built_on = self._not_built_on + missing if used <= self._taken_up else missing
        self._taken_up |= used
        self._store(passed_over=list(dict.fromkeys([*self._state.passed_over, *missing])))
        return rows

    def _begin(self, batch: Sequence[Trial]) -> None:
        self._store(is_fixed=self._state.is_fixed or any(trial.arm.id != ORIGINAL for trial in batch))
        self._batch, self._missing = batch, []
        passed_over = self.rows.keys() & self._state.passed_over
        self._waiting = deque(trial for trial in batch if trial.place not in passed_over)
        self._open = {trial.place for trial in self._waiting}
        if self._open - self.rows.keys():
            self._before_spending()

    def _store(self, **fields: object) -> None:
        for name, value in fields.items():
            if getattr(self._state, name) != value:
                setattr(self._state, name, value)
                self._state.save(self._iteration.folder)
