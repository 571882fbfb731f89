"""What a worker must show before it takes a trial: all of a run's trials must measure the same thing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from skilled.errors import SkilledError
from skilled.run.executor import Checked
from skilled_plugins.executors.dask import on_worker
from skilled_plugins.executors.dask.cluster import ClusterWorker
from skilled_plugins.executors.dask.transfer import HashedPickle


@dataclass
class WorkerCheck:
    """The checks of a worker. The first one to pass sets the standard."""

    setup: HashedPickle
    hidden: Sequence[str] | None
    checked: Checked | None = None
    _first: str = ""

    async def examine(self, worker: ClusterWorker) -> None:
        ours, theirs = on_worker.versions(), await worker.begin()
        _require_same(ours | {name: theirs[name] for name in ours if name in theirs}, ours, "this machine")
        checked = await worker.perform("check", [self.setup], self.hidden)
        if not self.checked:
            self.checked, self._first = checked, worker.address
        _require_same(_facts(checked), _facts(self.checked), self._first)


def _facts(checked: Checked) -> dict[str, object]:
    applied = checked.applied
    return {
        "agent version": applied.version,
        "provider": applied.provider,
        "model": applied.model,
        "effort": applied.effort,
        "agent set-up": dict(applied.details),
        "environment": checked.environment_identity,
        **{name: f"a value with the hash {value}" for name, value in checked.variables.items()},
    }


def _require_same(theirs: Mapping[str, object], standard: Mapping[str, object], where: str) -> None:
    for name in {**standard, **theirs}:
        if (value := theirs.get(name, "not set")) != (wanted := standard.get(name, "not set")):
            raise SkilledError(f"its {name} is {value}, but on {where} it is {wanted}")
