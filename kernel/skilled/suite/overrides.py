"""Settings from the command line, laid over eval.yaml before it is validated."""

from copy import deepcopy
from fnmatch import fnmatchcase
from typing import Any

from pydantic import Field

from skilled import entry_points
from skilled.contract.usage import Record
from skilled.plugin.block import Bare
from skilled.suite.fields import engine_plugin_keys
from skilled.suite.judge_settings import JudgeSettings


class Overrides(Record):
    engine: str | None = None
    model: str | None = None
    provider: str | None = None
    effort: str | None = None
    engine_kwargs: dict[str, str] = Field(default_factory=dict)
    judge_engine: str | None = None
    judge_model: str | None = None
    sandbox: str | None = None
    image: str | None = None
    parallelism: int | None = None
    baseline: bool | None = None
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    def updated(self, given: "Overrides") -> "Overrides":
        """A stored run's, with what is given anew. A judge's model goes with the engine that it was chosen for."""
        anew = given.model_dump(exclude_defaults=True) | {"engine_kwargs": self.engine_kwargs | given.engine_kwargs}
        if given.judge_engine not in (None, self.judge_engine):
            anew["judge_model"] = given.judge_model
        return self.model_copy(update=anew)

    def selects(self, case_id: str) -> bool:
        included = not self.include or any(matches(case_id, pattern) for pattern in self.include)
        return included and not any(matches(case_id, pattern) for pattern in self.exclude)

    def _replaces(self, engine: dict[str, Any]) -> bool:
        plugin = next(iter(engine_plugin_keys(engine)), engine.get("name"))
        is_label = self.engine == engine.get("name") and self.engine not in entry_points.names("engines")
        return self.engine not in (None, plugin) and not is_label

    def judge_settings(self, data: dict[str, Any]) -> JudgeSettings:
        """Call it before `apply`. Judges keep the engine and model as written, so that no model marks its own work."""
        written = data.get("engine")
        is_named = isinstance(written, dict) and bool(written.get("name") or engine_plugin_keys(written))
        kwargs = {} if is_named and self._replaces(data["engine"]) else self.engine_kwargs
        Overrides(engine=None if is_named else self.engine, engine_kwargs=kwargs).apply(kept := {"engine": written})
        differs = any(option is not None for option in (self.engine, self.model, self.provider, self.effort))
        return JudgeSettings(self.judge_engine, self.judge_model, kept["engine"] if differs else None)

    def apply(self, data: dict[str, Any]) -> None:
        if "engine" in data:  # A judge may share the block through a YAML alias.
            data["engine"] = deepcopy(data["engine"])
        engine, environment = data.get("engine"), data.get("environment")
        # Settings that belong to the plugin being replaced go with it.
        if isinstance(engine, dict) and self._replaces(engine):
            data["engine"] = {"model": engine.get("model")}
        if isinstance(environment, dict) and self.sandbox not in (None, environment.get("type")):
            for key in ("kwargs", "image", "entrypoint"):
                environment.pop(key, None)
        if isinstance(engine, dict) and isinstance(model := data["engine"].get("model"), str):
            data["engine"]["model"] = {"name": model}
        settings = {
            ("engine", "name"): self.engine,
            ("engine", "model", "name"): self.model,
            ("engine", "model", "provider"): self.provider,
            ("engine", "model", "effort"): self.effort,
            ("environment", "type"): self.sandbox,
            ("environment", "image"): self.image,
            ("cases", "parallelism"): self.parallelism,
            ("benchmark", "enabled"): self.baseline,
        } | {("engine", "kwargs", key): Bare(value) for key, value in self.engine_kwargs.items()}
        for keys, value in settings.items():
            if value is not None:
                _set(data, keys, value)


def matches(case_id: str, pattern: str) -> bool:
    return case_id == pattern or fnmatchcase(case_id, pattern)


def _set(data: Any, keys: tuple[str, ...], value: object) -> None:
    if not isinstance(data, dict):
        return  # Validation will point at it.
    if len(keys) == 1:
        data[keys[0]] = value
    else:
        data[keys[0]] = data.get(keys[0]) or {}
        _set(data[keys[0]], keys[1:], value)
