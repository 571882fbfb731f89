"""How a check is carried out."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field

from skilled.errors import SkilledError
from skilled.plugin import Block
from skilled.plugin.block import Text

MOST_REPEATS = 20


class JudgeChoice(Block):
    """An engine and a model for every agent judge. What is left out stays as it is."""

    engine: Text | None = None
    model: Text | None = None

    @classmethod
    def pairs(cls, engines: Sequence[str], models: Sequence[str]) -> "list[JudgeChoice]":
        """Engines and models, paired in order. One that is alone goes with each of the others."""
        size = max(len(engines), len(models), 1)
        if any(1 < len(names) < size for names in (engines, models)):
            raise SkilledError("give one judge engine or one judge model, or as many of the one as of the other")
        columns = ([*names] if names[1:] else [next(iter(names), None)] * size for names in (engines, models))
        pairs = [cls(engine=engine or None, model=model or None) for engine, model in zip(*columns, strict=True)]
        if len(set(pairs)) < size:
            raise SkilledError("two of the judges to compare have the same engine and model")
        return pairs


class CheckOptions(Block):
    """What a check may do and spend."""

    ask_judges: bool = True
    """If false, no model is called and nothing is written."""
    run_programs: bool = True
    """If false, no program is started either: not git, a sandbox or a script."""
    repeats: Annotated[int, Field(ge=1, le=MOST_REPEATS)] = 2
    """How often a judge is asked about each sample and each labelled trial."""
    rivals: tuple[JudgeChoice, ...] = ()
    """Judges to measure beside the suite's. They decide no finding."""
    fresh: bool = False
    """Ask again what an earlier check has asked."""
    runs_from: tuple[Path, ...] = ()
    """Output folders to take stored work from, besides the usual ones."""
    max_trials: Annotated[int, Field(ge=1)] | None = None
    """The most calls to judges."""
    max_cost: Annotated[float, Field(gt=0)] | None = None
    dry_run: bool = False
    """Count the calls to judges, and make none. Nothing is run that needs a sandbox."""

    @property
    def opens_sandboxes(self) -> bool:
        return self.run_programs and not self.dry_run

    @property
    def calls_judges(self) -> bool:
        return self.ask_judges and self.opens_sandboxes
