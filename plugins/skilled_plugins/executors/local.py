"""Trials in this process. The work is waiting on agents, so threads are enough."""

from skilled.plugin import Say
from skilled.run.executor import Bench, Executor, Runner, Setup


class LocalExecutor(Executor):
    """Runs trials on this machine."""

    def start(self, setup: Setup, say: Say) -> Runner:
        return Bench(setup, say)
