"""Which engine and model a judge is."""

from typing import Any

from pydantic import ValidationError, ValidationInfo

from skilled import entry_points
from skilled.plugin import Engine, Model
from skilled.plugin.credentials import access
from skilled.plugin.sources import sources
from skilled_plugins.settings.fields import read_engine
from skilled_plugins.settings.judges import judge_settings


def choose(own_engine: Engine | None, own_model: Model | None, info: ValidationInfo) -> Engine | None:
    """None when the suite's own engine is at fault, which has been reported."""
    suite, settings = sources(info), judge_settings(info)
    engine = own_engine or settings.default_engine
    if (name := settings.engine_name) and not (engine and _is_called(engine, name)):
        # A model that was named for the engine being replaced goes with it.
        engine, own_model = suite.once("--judge-engine", lambda: _named(name, info)), None
    if not engine:
        if settings.engine_problem:
            problem = f"the suite's own engine cannot judge ({settings.engine_problem})"
            raise ValueError(f"{problem}. Choose another with --judge-engine")
        return None
    models = engine.model, own_model, Model(name=settings.model_name) if settings.model_name else None
    model = suite.once(("judge's model", models), lambda: _laid_over(_laid_over(*models[:2]), models[2]))
    return engine.model_copy(update={"model": model})


def _is_called(engine: Engine, name: str) -> bool:
    return engine.name in (name, entry_points.real_name("engines", name))


def _named(name: str, info: ValidationInfo) -> Engine:
    """An engine that this run already has keeps its settings, though never the model under test."""
    written, agent = judge_settings(info).default_engine, judge_settings(info).agent
    if written and _is_called(written, name):
        return written
    if agent and _is_called(agent, name):
        return agent.model_copy(update={"model": Model()})
    try:
        return read_engine({"name": name}, info)
    except ValidationError:
        raise ValueError(f"--judge-engine: '{name}' needs settings, so give it as the judge's 'engine'") from None
    except ValueError as error:
        raise ValueError(f"--judge-engine: {error}") from None


def _laid_over(inherited: Model, own: Model | None) -> Model:
    """A bare name stays with the inherited provider. Another provider must not get its address."""
    if own is None:
        return inherited
    ours, theirs = access(own).provider, access(inherited).provider
    if ours and theirs and ours != theirs:
        return own
    given: dict[str, Any] = own.model_dump(exclude_none=True)
    return inherited.model_copy(update={"provider": inherited.provider or theirs} | given)
