"""The Python API. The commands, the MCP server and the Action are built on these names."""

from importlib import import_module
from typing import TYPE_CHECKING

from skilled.errors import InvalidInput, NothingToRun, SkilledError

if TYPE_CHECKING:
    from skilled.api.change import NewSkill
    from skilled.api.comparing import compare, read_compared, render_comparison, write_comparison
    from skilled.api.discovery import find_repository
    from skilled.api.listings import SuiteListing, list_repository_cases, validate_repository
    from skilled.api.moves import follow_moves
    from skilled.api.notices import network_notice
    from skilled.api.preview import Preview
    from skilled.api.repository import PreparedRepository
    from skilled.api.running import PreparedRun, prepare, prepare_suite, run, run_suite, skill_change
    from skilled.api.single_use import ObserverChoice
    from skilled.api.skill_validation import validate_skill
    from skilled.api.stored import stored_evidence, stored_iteration, stored_iterations, usual_output_dir
    from skilled.api.suites import find_suite, list_cases, load_suite, validate_suite
    from skilled.plugin.request import Options, Overrides, Request
    from skilled.run.hooks import hook
    from skilled.run.journal import JournalEntry
    from skilled.run.outcome import Outcome, RepositoryOutcome
    from skilled.run.process_variables import env_file, loaded_env_files
    from skilled.run.repository_store import (
        read_repository_results,
        read_summary,
        stored_request,
        write_repository_reports,
    )
    from skilled.run.results import load_renderers, read_results, read_runs, render_into

_NAMES_IN = {
    "skilled.api.change": ["NewSkill"],
    "skilled.api.comparing": ["compare", "read_compared", "render_comparison", "write_comparison"],
    "skilled.api.discovery": ["find_repository"],
    "skilled.api.listings": ["SuiteListing", "list_repository_cases", "validate_repository"],
    "skilled.api.moves": ["follow_moves"],
    "skilled.api.notices": ["network_notice"],
    "skilled.api.preview": ["Preview"],
    "skilled.api.repository": ["PreparedRepository"],
    "skilled.api.running": ["PreparedRun", "prepare", "prepare_suite", "run", "run_suite", "skill_change"],
    "skilled.api.single_use": ["ObserverChoice"],
    "skilled.api.skill_validation": ["validate_skill"],
    "skilled.api.stored": ["stored_evidence", "stored_iteration", "stored_iterations", "usual_output_dir"],
    "skilled.api.suites": ["find_suite", "list_cases", "load_suite", "validate_suite"],
    "skilled.plugin.request": ["Options", "Overrides", "Request"],
    "skilled.run.hooks": ["hook"],
    "skilled.run.journal": ["JournalEntry"],
    "skilled.run.outcome": ["Outcome", "RepositoryOutcome"],
    "skilled.run.process_variables": ["env_file", "loaded_env_files"],
    "skilled.run.repository_store": [
        "read_repository_results",
        "read_summary",
        "stored_request",
        "write_repository_reports",
    ],
    "skilled.run.results": ["load_renderers", "read_results", "read_runs", "render_into"],
}
"""A module is imported when one of its names is first used, so that `validate` and `compare` do not load a run's."""


def __getattr__(name: str) -> object:
    for module, names in _NAMES_IN.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module '{__name__}' has no attribute '{name}'")


__all__ = [
    "InvalidInput",
    "JournalEntry",
    "NewSkill",
    "NothingToRun",
    "ObserverChoice",
    "Options",
    "Outcome",
    "Overrides",
    "PreparedRepository",
    "PreparedRun",
    "Preview",
    "RepositoryOutcome",
    "Request",
    "SkilledError",
    "SuiteListing",
    "compare",
    "env_file",
    "find_repository",
    "find_suite",
    "follow_moves",
    "hook",
    "list_cases",
    "list_repository_cases",
    "load_renderers",
    "load_suite",
    "loaded_env_files",
    "network_notice",
    "prepare",
    "prepare_suite",
    "read_compared",
    "read_repository_results",
    "read_results",
    "read_runs",
    "read_summary",
    "render_comparison",
    "render_into",
    "run",
    "run_suite",
    "skill_change",
    "stored_evidence",
    "stored_iteration",
    "stored_iterations",
    "stored_request",
    "usual_output_dir",
    "validate_repository",
    "validate_skill",
    "validate_suite",
    "write_comparison",
    "write_repository_reports",
]
