"""What a plan refuses when it chooses its own arms and repeats."""

from skilled.errors import SkilledError
from skilled.plugin import Request


def refuse_other_trials(who: str, request: Request, has_unknown_kwargs: bool = False) -> None:
    others = {
        "--baseline": request.baseline,
        "--iteration": (request.iterations or 1) > 1,
        "more than one --engine or --model": len(request.each_agent()) > 1,
        "--plan-kwarg": has_unknown_kwargs,
    }
    if other := next((name for name, is_given in others.items() if is_given), None):
        raise SkilledError(f"{who} chooses its own trials, so it cannot be combined with {other}")
