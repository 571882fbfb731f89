"""Which agent of one run is to be compared with which of another."""

from collections.abc import Mapping, Sequence

from skilled.contract.fingerprints import first_few
from skilled.contract.report import Report
from skilled.contract.totals import by_agent
from skilled.errors import SkilledError

RunByAgent = Mapping[str, Sequence[Report]]


def split_run(run: Sequence[Report]) -> RunByAgent:
    """The iterations of each agent of a matrix. Those of any other run are under ''."""
    parts: dict[str, list[Report]] = {}
    for report in run:
        for agent, part in by_agent(report).items():
            parts.setdefault(agent, []).append(part)
    return parts


def pair_agents(before: RunByAgent, after: RunByAgent) -> list[tuple[str | None, str | None]]:
    """Each agent's name in the two runs, with None for a run that lacks it. Raises if they share none.

    An agent is known first by its engine and model, since its name holds only what varies in its own matrix.
    """
    old, new = _distinct_agents(before), _distinct_agents(after)
    earlier = {name: old[agent] for agent, name in new.items() if agent in old}
    earlier |= {name: name for name in (after.keys() & before.keys()) - earlier.keys() - {*earlier.values()}}
    if not earlier:
        first, second = (first_few([_described(name, run) for name, run in side.items()]) for side in (before, after))
        raise SkilledError(
            f"a matrix is compared agent by agent, and no agent is on both sides: {first} before; {second} after"
        )
    return [
        *((earlier.get(name), name) for name in after),
        *((name, None) for name in before if name not in earlier.values()),
    ]


def _distinct_agents(side: RunByAgent) -> dict[str, str]:
    """The names, by engine and model. Variants of a Skill on one model are known only by their names."""
    agents = [_engine_and_model(run) for run in side.values()]
    return {agent: name for agent, name in zip(agents, side, strict=True) if agents.count(agent) == 1}


def _engine_and_model(run: Sequence[Report]) -> str:
    return f"{run[-1].engine_name or 'an unnamed engine'} with {run[-1].model_name or 'its default model'}"


def _described(name: str, run: Sequence[Report]) -> str:
    agent = _engine_and_model(run)
    return agent if all(word in agent.split() for word in name.split()) else f"{name} ({agent})"
