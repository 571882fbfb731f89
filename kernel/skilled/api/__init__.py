"""The Python API. The commands, the MCP server and the Action are built on these names."""

from skilled.api.change import NewSkill, skill_change
from skilled.api.preview import Preview
from skilled.api.running import PreparedRun, prepare, run, run_suite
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
    "NewSkill",
    "Options",
    "Outcome",
    "Overrides",
    "PreparedRun",
    "Preview",
    "Request",
    "SkilledError",
    "compare",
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
    "skill_change",
    "stored_iteration",
    "stored_iterations",
    "validate_skill",
    "validate_suite",
]
