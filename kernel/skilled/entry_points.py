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
