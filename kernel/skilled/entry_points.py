"""What is installed. Apart from the registry so that `--help` can ask without importing pydantic."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points

_installed = cache(entry_points)


@cache
def points(kind: str) -> list[EntryPoint]:
    return sorted(_installed().select(group=f"skilled.{kind}"), key=lambda point: point.name)


@cache
def names(kind: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(point.name for point in points(kind)))


def aliases(kind: str) -> dict[str, str]:
    """The other names of installed plugins, each with the real one. A plugin's own name comes before any alias."""
    found, real = points(f"aliases.{kind}"), names(kind)
    return {point.name: point.value for point in found if point.name not in real and point.value in real}


def real_name(kind: str, name: str) -> str:
    return aliases(kind).get(name, name)
