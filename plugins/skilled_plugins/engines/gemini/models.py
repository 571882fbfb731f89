"""Which model did a turn's work. Gemini CLI has aliases, a router, and other models to fall back on."""

from collections.abc import Mapping, Sequence

_SIZES = ("flash-lite", "flash", "pro")


def is_routed(model: str | None) -> bool:
    return not model or model == "auto" or model.startswith("auto-")


def is_fallback(named: str | None, asked: str) -> bool:
    """Whether the CLI asked for a model of another size than the one named. A newer one of that size is an alias."""
    return not is_routed(named) and _size(named or "") != _size(asked)


def served(asked: str, all_asked: Sequence[str], tokens: Mapping[str, int]) -> str:
    """The provider's name for the model that the CLI asked for. `tokens` are by the names that the provider gave."""
    unexplained = [name for name, count in tokens.items() if count and name not in all_asked]
    return asked if tokens.get(asked) else max(unexplained, key=tokens.__getitem__, default=asked)


def _size(model: str) -> str | None:
    return next((size for size in _SIZES if size in model), None)
