"""What a judge takes from outside its own block: the suite's engine and defaults, and the command line."""

from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationInfo

from skilled.plugin import Engine
from skilled.plugin.sources import Sources, sources


@dataclass
class JudgeSettings:
    """What the judges of one suite inherit. It is filled in as the suite is read."""

    engine_name: str | None = None
    model_name: str | None = None
    """These two come from the command line, and replace those of every judge."""
    engine_block: Any = None
    """The suite's `engine` before the command line changed the agent. None if that changed nothing."""
    engine_problem: str | None = None
    """Why that block cannot be read. It matters only if a judge needs it."""
    default_engine: Engine | None = None
    """That block once it has been read: the engine of judges that name none. The agent's options never change it."""
    agent: Engine | None = None
    """The engine under test."""
    defaults: dict[str, Any] = field(default_factory=dict)
    """A suite-level `judge` that has no criteria."""

    def with_defaults(self, block: Any) -> Any:
        """A judge's block, laid over the suite's defaults for judges of its type."""
        if not (self.defaults and isinstance(block, dict) and block.get("type") == self.defaults["type"]):
            return block
        defaults = {key: value for key, value in self.defaults.items() if key != "id"}
        if block.get("engine"):  # A model's name means nothing to another engine.
            defaults |= {"engine": None, "model": None}
        if block.get("model"):
            defaults["model"] = None
        return _merged(defaults, block)


def _merged(defaults: Any, own: Any) -> Any:
    if isinstance(defaults, dict) and isinstance(own, dict):
        return defaults | {key: _merged(defaults.get(key), value) for key, value in own.items()}
    return defaults if own is None else own


@dataclass
class SuiteSources(Sources):
    """A suite's files, with what its judges inherit."""

    judges: JudgeSettings = field(default_factory=JudgeSettings)


def judge_settings(info: ValidationInfo) -> JudgeSettings:
    suite = sources(info)
    return suite.judges if isinstance(suite, SuiteSources) else JudgeSettings()
