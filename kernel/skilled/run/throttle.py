"""How many trials run at once under `parallelism: auto`. It is told the time and all else, and reads nothing itself."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from skilled.plugin.files import MIB
from skilled.plugin.parallelism import MOST_WHEN_AUTO, PLANNED_WHEN_AUTO

Reason = Literal["room", "rate_limit", "machine", "timeout"]

USUAL = PLANNED_WHEN_AUTO
"""Agents mostly wait, so a busy processor is no reason to run fewer. Past this it widens only as trials finish."""
QUIET, SATURATED = 0.8, 0.95
SMOOTHING_SECONDS = 2
SETTLING_SECONDS = 5
MEMORY_KEPT_SECONDS = 600
FIRST_HOLD_SECONDS, LONGEST_HOLD_SECONDS = 30, 240
"""How long it does not widen after a rate limit. That doubles each time, as every try may cost an attempt."""
SLOW_SHARE = 1 / 3
"""A server that queues takes twice as long for twice as many, so this much of a time-out leaves no room to widen."""
SPARE_MEMORY, LEAST_TRIAL_MEMORY = 256 * MIB, 256 * MIB


class Load(NamedTuple):
    """A reading of the machines in use. Where there are several, the worst of each figure."""

    busy: float = 0
    """The share of the processors' time that was used since the last reading."""
    free_memory: float = math.inf
    taken_memory: float = 0
    """How much more was free at best, since the run began."""

    @property
    def is_overloaded(self) -> bool:
        return self.busy >= SATURATED or self.free_memory < SPARE_MEMORY


@dataclass
class Throttle:
    """Widens by one for each trial that ends well, which doubles each round, and narrows by a share on trouble."""

    parallelism: int = 1
    reason: Reason = "room"
    """Of the last change."""
    _ceiling: int = MOST_WHEN_AUTO
    _busy: float = 0
    _under_way: float = 0
    _readings: int = 0
    _read_at: float = -math.inf
    _most_free: float = math.inf
    _free: float = math.inf
    _trial_memory: float = LEAST_TRIAL_MEMORY
    _narrowed_at: float = -math.inf
    _halved_at: float = -math.inf
    _held_until: float = -math.inf
    _hold: float = 0
    _credit: float = 0
    _is_slow: bool = False

    @property
    def machine_has_room(self) -> bool:
        return self._busy < QUIET and self.memory_has_room

    @property
    def memory_has_room(self) -> bool:
        return self._free >= SPARE_MEMORY + self._trial_memory

    def measured(self, now: float, load: Load, under_way: int) -> None:
        """Hear a reading. They come about twice a second."""
        self._readings, since = self._readings + 1, now - self._read_at
        weight = max(1 / self._readings, 1 - math.exp(-since / SMOOTHING_SECONDS))
        self._busy += weight * (load.busy - self._busy)
        self._under_way += weight * (under_way - self._under_way)
        self._read_at, self._free, self._most_free = now, load.free_memory, load.free_memory + load.taken_memory
        peak = self._trial_memory * math.exp(-since / MEMORY_KEPT_SECONDS)
        self._trial_memory = max(LEAST_TRIAL_MEMORY, peak, load.taken_memory / max(under_way, self._under_way, 1))
        least = 1 if self._free < SPARE_MEMORY or self._is_slow else USUAL
        if self.parallelism > least and (self._busy >= SATURATED or self._free < SPARE_MEMORY):
            # Until enough trials have ended for the last narrowing to take effect, the reading says nothing new.
            if under_way <= self.parallelism and now - self._narrowed_at >= SMOOTHING_SECONDS:
                self._narrow(now, max(under_way * 3 // 4, least), "machine")
        elif self.parallelism < USUAL and not self._hold and self._may_widen(now, under_way):
            self._widen()

    def finished(self, now: float, share_of_timeout: float, under_way: int) -> None:
        """Hear that an agent ended in time, and was refused nothing. `under_way` includes it."""
        self._is_slow = share_of_timeout > SLOW_SHARE
        if self._readings and self._may_widen(now, under_way):
            # Once the provider's limit is known to be near, by one a round.
            self._credit += 1 / self.parallelism if self._hold else 1
            if self._credit > 0.999:
                self._widen()

    def refused(self, now: float, began: float, under_way: int) -> None:
        """Hear that a provider refused a call, of an attempt that began at that time."""
        is_news = began > self._halved_at or (
            under_way <= self.parallelism and now - self._halved_at >= SETTLING_SECONDS
        )
        if is_news:
            if now >= self._held_until:
                self._hold = min(2 * self._hold, LONGEST_HOLD_SECONDS) or FIRST_HOLD_SECONDS
            self._halve(now, under_way, "rate_limit")
        self._held_until = now + self._hold

    def lacked_resources(self, now: float, began: float) -> None:
        """Hear that other trials may have cost one its result. The run is never as wide again."""
        if began > self._halved_at:
            self._halve(now, self.parallelism, "timeout")
        self._ceiling = self.parallelism

    def _may_widen(self, now: float, under_way: int) -> bool:
        wider = self.parallelism + 1
        # Readings lag behind the trials that have just begun, so it goes by what each has taken so far.
        fits_processors = wider <= USUAL or (self._busy < QUIET and self._busy * wider <= max(self._under_way, 1))
        fits_memory = self.memory_has_room and SPARE_MEMORY + wider * self._trial_memory <= self._most_free
        is_allowed = wider <= self._ceiling and now >= self._held_until and not self._is_slow
        is_in_use = 2 * under_way > self.parallelism
        return is_allowed and is_in_use and fits_processors and fits_memory

    def _widen(self) -> None:
        self.parallelism, self.reason, self._credit = self.parallelism + 1, "room", 0

    def _halve(self, now: float, under_way: int, reason: Reason) -> None:
        self._narrow(now, min(under_way, self.parallelism) // 2, reason)
        self._halved_at = now

    def _narrow(self, now: float, parallelism: int, reason: Reason) -> None:
        self._narrowed_at, self._credit = now, 0
        if max(parallelism, 1) < self.parallelism:
            self.parallelism, self.reason = max(parallelism, 1), reason
