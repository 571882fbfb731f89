"""How to carry out a run, apart from what it measures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Options:
    output_dir: Path | None = None
    """By default `<skill>-workspace`, beside the Skill."""
    formats: Sequence[str] = ()
    """Renderers to run. By default those of the suite."""
    resume: bool = False
    """Continue the suite's newest unfinished run in `output_dir`, or the run whose iteration's folder that is."""
    max_trials: int | None = None
    max_cost: float | None = None
    """A resume keeps each cap that is not given anew."""
    keep_workspaces: bool = False
    executor: str | None = None
    """By default trials run in this process."""
    executor_kwargs: Mapping[str, str] = field(default_factory=dict)
    event_log: Path | None = None
    verbose: bool = False
    drop_caps: bool = False
    """On a resume, keep none of the run's caps."""
