"""The cases that the edit does not seem to reach, and how many trials it takes to rely on that. It only steers."""

from collections.abc import Collection, Iterator

IF_FAILED = 2
"""A trial may have failed because it skipped a file that the case usually reads."""
IF_NONE_REACHED = 2
IF_ERRATIC = 3
"""Some case met the edit in one trial and not in another, so others may do the same."""


class SetAside:
    """The cases in which no trial has met what changed. One spared trial is enough for those in `triggers`."""

    def __init__(self, triggers: Collection[int] = ()) -> None:
        self._triggers = frozenset(triggers)
        self._spared: dict[int, int] = {}
        self._reached: set[int] = set()
        self._met: set[int] = set()
        self._is_erratic, self._spared_tasks = False, 0
        # By their number of trials, so that finding the next takes no search.
        self._waiting: list[dict[int, None]] = [{} for _ in range(IF_ERRATIC)]
        self._failed: dict[int, None] = {}

    def __contains__(self, case: object) -> bool:
        return case in self._spared and case not in self._reached

    @property
    def is_most(self) -> bool:
        """Whether most of the tasks so far have been spared."""
        return self._spared_tasks > len(self._reached)

    def see(self, case: int, spared: bool | None, *, passed: bool) -> None:
        """A trial in doubt counts as one that met the edit."""
        if spared:
            self._spared_tasks += case not in self._spared and case not in self._triggers
            self._spared[case] = self._spared.get(case, 0) + 1
        else:
            self._reached.add(case)
        if case in self._triggers:
            return
        if spared is False:
            self._met.add(case)
        self._is_erratic |= case in self._met and case in self._spared
        for waiting in (*self._waiting, self._failed):
            waiting.pop(case, None)
        if case in self and (looks := self._spared[case]) < IF_ERRATIC:
            self._waiting[looks][case] = None
            if not passed and looks < IF_FAILED:
                self._failed[case] = None

    def in_doubt(self) -> Iterator[int]:
        """The cases that are set aside on too few trials."""
        yield from self._failed
        for waiting in self._waiting[: IF_ERRATIC if self._is_erratic else 1 if self._reached else IF_NONE_REACHED]:
            yield from waiting
