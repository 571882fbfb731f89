"""The live display. Only a run on a terminal imports it, since rich is slow to load."""

import time
from collections import Counter
from collections.abc import Iterator

from rich.console import Console, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from skilled.errors import loggable
from skilled_plugins.observers.progress.counts import RunCounts
from skilled_plugins.wording import UNKNOWN, duration, one_line

MOST_RUNNING, MOST_ARMS = 8, 12
STYLES = {"passed": "green", "failed": "red", "missing": "yellow", "baseline": "dim", "of the old Skill": "dim"}


class Display:
    """The progress bar and the running trials. It redraws on a thread, so that trials never wait for it."""

    def __init__(self, counts: RunCounts) -> None:
        self._counts = counts
        self._console = Console(stderr=True, highlight=False)
        self._live = Live(self, console=self._console, transient=True, redirect_stdout=False)
        self._live.start(refresh=True)

    def print(self, line: str, crop: bool) -> None:
        text = Text(line)
        if crop:
            text.truncate(self._console.width, overflow="ellipsis")
        text.highlight_regex(r"^\[[\d/]+\] (?:(?P<red>FAIL|ERROR)|(?P<yellow>MISSING)|(?P<green>PASS))")
        self._console.print(text, soft_wrap=True)

    def close(self) -> None:
        self._live.stop()

    def __rich_console__(self, console: Console, options: object) -> Iterator[RenderableType]:
        counts, now = self._counts, time.monotonic()
        line = Table.grid(padding=(0, 1))
        bar = ProgressBar(counts.planned, counts.done, width=20, complete_style="blue", pulse_style="blue")
        line.add_row(bar, Text("  ").join(self._figures(now)))
        yield line
        arms = sorted(each for each in counts.outcomes.copy().items() if each[0])
        for label, outcomes in arms[:MOST_ARMS]:
            parts = [Text(f"  {loggable(one_line(label, 60))}:"), *_outcomes(outcomes)]
            yield Text("  ", no_wrap=True, overflow="ellipsis").join(parts)
        running = list(counts.running.copy().values())
        for name, started in running[:MOST_RUNNING]:
            yield Text(f"  {_whole(now - started):>10}  {loggable(one_line(name))}", no_wrap=True, overflow="ellipsis")
        if len(running) > MOST_RUNNING:
            yield Text(f"  and {len(running) - MOST_RUNNING} more running", "dim")

    def _figures(self, now: float) -> Iterator[Text]:
        counts = self._counts
        yield Text(f"{counts.done}/{counts.planned}" if counts.planned else f"{counts.done} done", "bold")
        yield from _outcomes(counts.outcomes.get("", Counter()))
        if counts.spending.calls:
            cost, tokens = counts.spending.cost_text, counts.spending.tokens_text
            yield Text(cost if cost != UNKNOWN else f"{tokens} tokens" if tokens != UNKNOWN else "cost unknown")
        if counts.is_auto:
            yield Text(f"up to {counts.parallelism} at once", "dim")
        left = counts.seconds_left()
        yield Text(f"{_whole(now - counts.began)} so far" if left is None else f"about {_whole(left)} left", "dim")


def _outcomes(outcomes: Counter[str]) -> Iterator[Text]:
    return (Text(f"{outcomes[name]} {name}", style) for name, style in STYLES.items() if outcomes[name])


def _whole(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 59.5 else duration(round(seconds))
