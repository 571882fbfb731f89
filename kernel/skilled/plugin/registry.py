"""Loading one plugin by name. Nothing else is imported, so a broken plugin harms only those who use it."""

from collections.abc import Callable
from functools import cache
from importlib.metadata import EntryPoint
from typing import Any, TypeVar, cast

from stevedore import DriverManager
from stevedore.exception import MultipleMatches
from stevedore.extension import error_on_conflict

from skilled import entry_points
from skilled.errors import SkilledError, did_you_mean

T = TypeVar("T")
KINDS = {
    "loaders": "loader",
    "plans": "plan",
    "engines": "engine",
    "sandboxes": "sandbox",
    "graders": "grader",
    "simulators": "simulator protocol",
    "renderers": "format",
    "executors": "executor",
    "observers": "observer",
    "commands": "command",
}


class _Driver(DriverManager[Any]):
    """A driver manager that reads what is installed now. stevedore's cache on disk can be stale after a reinstall."""

    def list_entry_points(self) -> list[EntryPoint]:
        return entry_points.points(self.namespace.removeprefix("skilled."))


def find(kind: str, name: str) -> list[EntryPoint]:
    """The entry points of a plugin, which is not imported. Raises `SkilledError` if it has none."""
    if points := [point for point in entry_points.points(kind) if point.name == name]:
        return points
    advice = next((point.load()() for point in entry_points.points(f"absent.{kind}") if point.name == name), None)
    advice = advice or did_you_mean(name, entry_points.names(kind))
    raise SkilledError(f"no {KINDS[kind]} named '{name}' is installed. {advice}")


@cache
def load(kind: str, name: str) -> Any:
    """The plugin of a kind, such as "engines", that has this name. Raises `SkilledError` if it cannot be imported."""
    name = entry_points.real_name(kind, name)
    group, noun, points = f"skilled.{kind}", KINDS[kind], find(kind, name)
    try:
        return _Driver(group, name, conflict_resolver=error_on_conflict).driver
    except MultipleMatches:
        rivals = " and ".join(point.value for point in points)
        raise SkilledError(f"two {noun} plugins are named '{name}': {rivals}. Uninstall one.") from None
    except (Exception, SystemExit) as error:
        point = points[0]
        if isinstance(error, ModuleNotFoundError) and point.extras and point.dist:
            wanted = f"{point.dist.name}[{','.join(point.extras)}]"
            raise SkilledError(f"the {noun} '{name}' needs an extra: pip install '{wanted}'") from error
        reason = f"{type(error).__name__}: {error}"
        raise SkilledError(f"the {noun} '{name}' ({point.value}) failed to load: {reason}") from error


def load_class(kind: str, name: str, interface: Callable[..., T]) -> type[T]:
    """A plugin that must be a finished subclass of `interface`, which mypy accepts only as a callable."""
    return cast("type[T]", _subclass(kind, name, cast(type, interface)))


@cache
def _subclass(kind: str, name: str, interface: type) -> type:
    plugin = load(kind, name)
    if not (isinstance(plugin, type) and issubclass(plugin, interface)):
        raise SkilledError(f"the {KINDS[kind]} '{name}' is not a subclass of {interface.__name__}")
    if unwritten := sorted(getattr(plugin, "__abstractmethods__", ())):
        raise SkilledError(f"the {KINDS[kind]} '{name}' does not implement {', '.join(unwritten)}")
    return plugin
