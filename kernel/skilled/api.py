"""The Python API. The command line and the MCP server are built on these names."""

from collections.abc import Iterable

from skilled.contract.compare import compare
from skilled.errors import InvalidInput, SkilledError
from skilled.run.hooks import Observers
from skilled.run.options import Options
from skilled.run.outcome import Outcome
from skilled.run.plan import EveryCase
from skilled.run.results import read_results
from skilled.run.run import Run
from skilled.suite.load import load_suite
from skilled.suite.overrides import Overrides
from skilled.suite.skill_md import validate_skill
from skilled.suite.suite import Suite

__all__ = [
    "InvalidInput",
    "Options",
    "Overrides",
    "SkilledError",
    "compare",
    "load_suite",
    "read_results",
    "run_suite",
    "validate_skill",
]


def run_suite(
    suite: Suite, options: Options | None = None, *, iterations: int = 1, observers: Iterable[object] = ()
) -> Outcome:
    """Run every case, store the results and return them. Nothing is printed."""
    return Run(EveryCase(suite, iterations), options or Options()).execute(Observers(observers))
