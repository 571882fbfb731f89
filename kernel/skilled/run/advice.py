"""What a run that keeps to one trial at a time, though nobody asked it to, would save by going wider."""

from dataclasses import dataclass, field

from skilled.plugin.parallelism import PLANNED_WHEN_AUTO

WORTH_SAYING_SECONDS = 20


@dataclass
class SerialTrials:
    """The trials of one suite that ran, or would run, one after another because of what they share."""

    shared: str
    seconds: list[float] = field(default_factory=list)

    @property
    def saving(self) -> float:
        total = sum(self.seconds)
        return total - max([total / PLANNED_WHEN_AUTO, *self.seconds])


def advice_on_parallelism(suites: list[SerialTrials]) -> str | None:
    """One line for all the suites, if they would save enough."""
    if (saving := sum(suite.saving for suite in suites)) < WORTH_SAYING_SECONDS:
        return None
    shared = max(suites, key=lambda suite: suite.saving).shared
    time = f"{saving:.0f} s" if saving < 120 else f"{saving / 60:,.0f} minutes"
    return (
        f"Trials that share {shared} run one at a time. Running {PLANNED_WHEN_AUTO} at once would save "
        f"about {time}. If they cannot disturb each other, pass --parallelism auto or set cases.parallelism."
    )
