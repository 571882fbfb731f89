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
    max_trials: int | None = None
    max_cost: float | None = None
    keep_workspaces: bool = False
    executor: str | None = None
    """By default trials run in this process."""
    executor_kwargs: Mapping[str, str] = field(default_factory=dict)
    event_log: Path | None = None
    verbose: bool = False
