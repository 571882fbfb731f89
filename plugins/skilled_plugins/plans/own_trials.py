"""What a plan refuses when it chooses its own arms and repeats."""

from skilled.errors import SkilledError
from skilled.plugin import Request

_SEVERAL_AGENTS = "more than one --engine or --model"


def refuse_other_trials(who: str, request: Request, has_unknown_kwargs: bool = False) -> None:
    others = {
        "--baseline": request.baseline,
        "--iteration": (request.iterations or 1) > 1,
        _SEVERAL_AGENTS: len(request.each_agent()) > 1,
        "--plan-kwarg": has_unknown_kwargs,
    }
    if other := next((name for name, is_given in others.items() if is_given), None):
        cure = ". Give each a run of its own" * (other == _SEVERAL_AGENTS)
        raise SkilledError(f"{who} chooses its own trials, so it cannot be combined with {other}{cure}")
