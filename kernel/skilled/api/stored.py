"""Stored runs: finding and opening them."""

from pathlib import Path

from skilled.api.discovery import find_repository
from skilled.api.suites import find_suite
from skilled.contract.evidence import Evidence
from skilled.contract.folders import REPOSITORY_OUTPUT, SUMMARY, default_output_dir
from skilled.errors import SkilledError
from skilled.plugin.documents import display_path
from skilled.plugin.files import StrPath
from skilled.plugin.plan import StoredIteration, StoredTrial
from skilled.plugin.skill_finder import skill_root
from skilled.run.journal import JournalEntry
from skilled.run.results import with_display_names
from skilled.run.store import Iteration, iterations_in


def stored_iteration(folder: StrPath) -> StoredIteration:
    """One iteration-N folder, with its manifest and its trials."""
    if not (iteration := Iteration(Path(folder).resolve())).is_stored:
        hint = ". In a repository's output folder, those are <skill>/iteration-N" * Path(folder, SUMMARY).is_file()
        raise SkilledError(f"{display_path(Path(folder))} is not an iteration-N folder that skilled wrote{hint}")
    return iteration


def stored_evidence(folder: StrPath, entry: JournalEntry) -> Evidence | None:
    """The whole evidence, as `Results.evidence` gives it, for a line of an iteration's journal. No other is read."""
    if not entry.evidence:
        return None
    iteration, place = Iteration(Path(folder)), (entry.case_id, entry.slot)
    iteration.stored = {place: StoredTrial(entry.evidence)}
    return with_display_names(iteration.evidence(place))


def stored_iterations(output_dir: StrPath) -> list[StoredIteration]:
    """The iterations in an output folder, newest first."""
    return [*iterations_in(Path(output_dir))]


def usual_output_dir(path: StrPath | None = None) -> Path:
    """Where the results of a suite, a Skill or a repository go by default."""
    if repository := find_repository([Path(path or "")]):
        return repository.root / REPOSITORY_OUTPUT
    return default_output_dir(skill_root(find_suite(path)))
