"""Pass rates from run to run, as points and lines."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from skilled.contract.benchmark import Tally
from skilled_plugins.history.runs import PastRun
from skilled_plugins.history.skills import HistoryStep


class Point(NamedTuple):
    """`x` and `y` are in percent, from the top left."""

    x: float
    y: float
    is_whole: bool
    """Whether it counts all that the others do. If not, no line leads to it."""
    covered: int
    """How many points lie on top of it. It is drawn larger, to show around them."""


@dataclass
class Series:
    """One agent's tasks or trigger tests, with the Skill or without."""

    name: str
    is_baseline: bool
    colour: int
    """A number. An agent has the same with the Skill and without."""
    points: list[Point] = field(default_factory=list)

    @property
    def lines(self) -> list[tuple[Point, Point]]:
        return list(pairwise(point for point in self.points if point.is_whole))


class ChartColumn(NamedTuple):
    """A run's place in the chart."""

    step: HistoryStep
    skill_changed: bool


class Chart(NamedTuple):
    """The oldest run is on the left."""

    columns: list[ChartColumn]
    series: list[Series]

    @property
    def has_gaps(self) -> bool:
        return not all(point.is_whole for each in self.series for point in each.points)


def chart_of(steps: Sequence[HistoryStep], most: int, case_id: str | None = None) -> Chart:
    """Of the newest of some steps, which are given newest first: for one case, or for all."""
    skills = [step.run.fingerprints.skill for step in steps[: most + 1]]
    changed = [now != before for now, before in pairwise([*skills, skills[-1]])]
    columns = [*map(ChartColumn, steps[:most], changed)][::-1]
    series, colours = dict[str, Series](), dict[str, int]()
    taken = Counter[tuple[float, float]]()
    for place, (step, _) in enumerate(columns):
        is_whole = bool(case_id) or (step.run.state == "finished" and not step.run.is_filtered)
        for name, subject, is_baseline, counts in _counts(step.run, case_id):
            if counts.graded:
                x, y = 100 * (place + 0.5) / len(columns), 100 * counts.failed / counts.graded
                point = Point(round(x, 2), round(y, 1), is_whole and not counts.missing, taken[x, y])
                taken[x, y] += 1
                colour = colours.setdefault(subject, len(colours))
                series.setdefault(name, Series(name, is_baseline, colour)).points.append(point)
    return Chart(columns, sorted(series.values(), key=lambda each: each.is_baseline))


def _counts(run: PastRun, case_id: str | None) -> Iterator[tuple[str, str, bool, Tally]]:
    """For each series: its name, what it shares a colour by, whether it is a baseline, and its trials."""
    for arm in run.arms:
        is_baseline, agent = arm.role == "baseline", f"{arm.agent}: " * bool(arm.agent)
        name = agent + ("Without the Skill" if is_baseline else "With the Skill")
        yield name, agent, is_baseline, run.case(arm, case_id) if case_id else run.tasks(arm)
        if not (case_id or is_baseline):
            yield (name := f"{agent}Trigger tests"), name, False, run.trigger_tests(arm)
