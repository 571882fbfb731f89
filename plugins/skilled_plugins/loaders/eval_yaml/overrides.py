"""Settings from the command line, laid over eval.yaml before it is validated."""

from copy import deepcopy
from typing import Any

from skilled import entry_points
from skilled.errors import InvalidInput, Problem, SkilledError
from skilled.plugin import Overrides, registry
from skilled.plugin.block import UnquotedScalar
from skilled_plugins.settings.fields import engine_plugin_keys
from skilled_plugins.settings.judges import JudgeSettings

SANDBOXES_OWN = ("kwargs", "image", "entrypoint")
"""The keys of `environment` that mean nothing to another kind of sandbox."""


def _replaces(overrides: Overrides, engine: dict[str, Any]) -> bool:
    plugin = next(iter(engine_plugin_keys(engine)), engine.get("name"))
    is_label = overrides.engine == engine.get("name") and overrides.engine not in entry_points.names("engines")
    if not isinstance(overrides.engine, str) or is_label:
        return False
    return entry_points.real_name("engines", overrides.engine) != entry_points.real_name("engines", str(plugin))


def settings_for_judges(overrides: Overrides, data: dict[str, Any]) -> JudgeSettings:
    """What the judges inherit. Call it before `apply`.

    Judges keep the engine and model as written, so that no model marks its own work.
    """
    written = data.get("engine")
    is_named = isinstance(written, dict) and bool(written.get("name") or engine_plugin_keys(written))
    kwargs = {} if is_named and _replaces(overrides, data["engine"]) else overrides.engine_kwargs
    apply(Overrides(engine=None if is_named else overrides.engine, engine_kwargs=kwargs), kept := {"engine": written})
    differs = any(
        option is not None for option in (overrides.engine, overrides.model, overrides.provider, overrides.effort)
    )
    return JudgeSettings(overrides.judge_engine, overrides.judge_model, kept["engine"] if differs else None)


def apply(overrides: Overrides, data: dict[str, Any], keeps_model: bool = True) -> None:
    """Change the data of an eval.yaml in place. Unless it `keeps_model`, its model goes with its engine."""
    if "engine" in data:  # A judge may share the block through a YAML alias.
        data["engine"] = deepcopy(data["engine"])
    engine, environment = data.get("engine"), data.get("environment")
    # Settings that belong to the plugin being replaced go with it.
    if isinstance(engine, dict) and _replaces(overrides, engine):
        _require_installed("engines", str(overrides.engine), "--engine")
        data["engine"] = {"model": engine.get("model")} if keeps_model else {}
    if isinstance(environment, dict) and overrides.sandbox not in (None, environment.get("type")):
        _require_installed("sandboxes", str(overrides.sandbox), "--sandbox")
        for key in SANDBOXES_OWN:
            environment.pop(key, None)
    if isinstance(engine, dict) and isinstance(model := data["engine"].get("model"), str):
        data["engine"]["model"] = {"name": model}
    settings: dict[tuple[str, ...], object] = {
        ("engine", "name"): overrides.engine,
        ("engine", "model", "name"): overrides.model,
        ("engine", "model", "provider"): overrides.provider,
        ("engine", "model", "effort"): overrides.effort,
        ("environment", "type"): overrides.sandbox,
        ("environment", "image"): overrides.image,
        ("cases", "parallelism"): overrides.parallelism,
        ("benchmark", "enabled"): overrides.baseline,
    }
    for block, kwargs in (("engine", overrides.engine_kwargs), ("environment", overrides.sandbox_kwargs)):
        settings |= {(block, "kwargs", key): UnquotedScalar(value) for key, value in kwargs.items()}
    for keys, value in settings.items():
        if value is not None:
            _set(data, keys, value)


def _require_installed(kind: str, name: str, option: str) -> None:
    """Once it is laid over the file, a mistyped option would be blamed on a line there."""
    try:
        registry.load(kind, name)
    except SkilledError as error:
        raise InvalidInput([Problem(option, None, str(error))]) from error


def _set(data: Any, keys: tuple[str, ...], value: object) -> None:
    if not isinstance(data, dict):
        return  # Validation will point at it.
    if len(keys) == 1:
        data[keys[0]] = value
    else:
        data[keys[0]] = data.get(keys[0]) or {}
        _set(data[keys[0]], keys[1:], value)
