"""The Python API. The command line and the MCP server are built on these names."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from skilled.contract.compare import Comparison, compare_runs
from skilled.errors import InvalidInput, SkilledError
from skilled.plugin.renderer import Results
from skilled.run.hooks import Observers, hook
from skilled.run.options import Options
from skilled.run.outcome import Outcome
from skilled.run.plan import EveryCase, Plan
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
    "hook",
    "load_suite",
    "read_results",
    "run_suite",
    "validate_skill",
]


def run_suite(
    suite: Suite | Plan,
    options: Options | None = None,
    *,
    iterations: int = 1,
    observers: Sequence[object] | Literal["installed"] = (),
) -> Outcome:
    """Run every case, or what a plan chooses, then store the results and return them.

    Nothing is printed, unless by the "installed" observers, which are those of the command line.
    """
    options = options or Options()
    if iterations < 1 or (isinstance(suite, Plan) and iterations != 1):
        raise SkilledError("iterations should be at least 1, and a plan chooses its own")
    if options.event_log and not observers:
        raise SkilledError("event_log is written by an observer, and none was given")
    plan = suite if isinstance(suite, Plan) else EveryCase(suite, iterations)
    options = replace(options, output_dir=Path(options.output_dir) if options.output_dir else None)
    run = Run(plan, options)
    return run.execute(Observers.installed(options) if observers == "installed" else Observers(observers))


def compare(before: Results, after: Results) -> Comparison:
    """Compare two runs, allowing for chance if they have several iterations. No agent is called."""
    return compare_runs(before.reports, after.reports)
