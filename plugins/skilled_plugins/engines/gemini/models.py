"""Which model did a turn's work. Gemini CLI has aliases, a router, and other models to fall back on."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

_SIZES = ("flash-lite", "flash", "pro")


def is_routed(model: str | None) -> bool:
    return not model or model == "auto" or model.startswith("auto-")


def fallback(named: str | None, asked: Sequence[str], has_left_planning: bool) -> tuple[str, str] | None:
    """The model that failed and the one that stood in for it, from those that the main agent asked for in turn.

    A newer model of the size that was named is an alias. The router keeps to its choice through a turn, except that it
    takes its largest model to plan and a smaller one to carry the plan out.
    """
    if is_routed(named):
        changes = [] if has_left_planning else pairwise(asked)
        return next(((old, new) for old, new in changes if old != new and _size(new) != "pro"), None)
    return next(((named, model) for model in asked if named and _size(named) not in (None, _size(model))), None)


def vouched_for(recorded: Sequence[str], all_asked: Sequence[str], tokens: Mapping[str, int]) -> list[str]:
    """The recorded models that the CLI's printed result bears out, if it gave one. The agent can edit the records."""
    return [name for name in recorded if not tokens or served(name, all_asked, tokens) in tokens]


def served(asked: str, all_asked: Sequence[str], tokens: Mapping[str, int]) -> str:
    """The provider's name for the model that the CLI asked for. `tokens` are by the names that the provider gave."""
    unexplained = [name for name, count in tokens.items() if count and name not in all_asked]
    return asked if tokens.get(asked) else max(unexplained, key=tokens.__getitem__, default=asked)


def _size(model: str) -> str | None:
    return next((size for size in _SIZES if size in model), None)
