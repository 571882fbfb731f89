"""The Python API. The commands, the MCP server and the Action are built on these names."""

from skilled.api.preview import Preview
from skilled.api.running import PreparedRun, complete, prepare, run, run_suite
from skilled.api.stored import compare, stored_iteration, stored_iterations
from skilled.api.suites import find_suite, list_cases, load_suite, validate_suite
from skilled.errors import InvalidInput, SkilledError
from skilled.plugin.request import Options, Overrides, Request
from skilled.plugin.skill_md import validate_skill
from skilled.run.hooks import hook
from skilled.run.journal import JournalEntry
from skilled.run.outcome import Outcome
from skilled.run.results import load_renderers, read_results, read_runs, render_into

__all__ = [
    "InvalidInput",
    "JournalEntry",
    "Options",
    "Outcome",
    "Overrides",
    "PreparedRun",
    "Preview",
    "Request",
    "SkilledError",
    "compare",
    "complete",
    "find_suite",
    "hook",
    "list_cases",
    "load_renderers",
    "load_suite",
    "prepare",
    "read_results",
    "read_runs",
    "render_into",
    "run",
    "run_suite",
    "stored_iteration",
    "stored_iterations",
    "validate_skill",
    "validate_suite",
]
