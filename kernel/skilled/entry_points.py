"""What is installed. Apart from the registry so that `--help` can ask without importing pydantic."""

from functools import cache
from importlib.metadata import EntryPoint, EntryPoints, entry_points


@cache
def _scan() -> EntryPoints:
    found = entry_points()
    return EntryPoints(
        point for group in found.groups if group.startswith("skilled.") for point in found.select(group=group)
    )


@cache
def points(kind: str) -> list[EntryPoint]:
    return sorted(_scan().select(group=f"skilled.{kind}"), key=lambda point: point.name)


@cache
def names(kind: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(point.name for point in points(kind)))
