"""A project's copy of the bundled Skill. A receipt inside it tells what was installed, and so what was edited."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from skilled import entry_points
from skilled.contract.fingerprints import first_few
from skilled.contract.tree import File, Tree
from skilled.errors import SkilledError, did_you_mean
from skilled.plugin.documents import Document, display_path
from skilled.plugin.files import MIB, read_folder, write_folder
from skilled.plugin.locks import locked
from skilled_plugins.authoring.workflow import WORKFLOW
from skilled_plugins.machine import probes
from skilled_plugins.skills.selection import SkillEntry, read_skill

RECEIPT = ".skilled-setup.json"
LEFT_ALONE = "Nothing was changed. Move it away or delete it yourself, then try again"


def install(host: str, project: Path | None) -> str:
    """Put the Skill in a project, by default the current folder, or update it there. Returns what to tell the user."""
    if project is None and Path.cwd() == Path.home().resolve():
        raise SkilledError("a Skill in your home folder would apply to every project. Name one with --project")
    project, place = project or Path(), _place(host)
    files, folder = read_skill(SkillEntry(), WORKFLOW).files, project / place
    hashes = _hashes(files)
    with locked(project):
        installed = _unedited(project, place)
        if installed == hashes:
            return f"{display_path(folder)} is up to date."
        receipt = File(json.dumps({"files": hashes}, indent=2).encode() + b"\n")
        folder.parent.mkdir(parents=True, exist_ok=True)
        _replace(folder, Tree({**files, RECEIPT: receipt}))
    done = "Installed" if installed is None else "Updated"
    return f"{done} {display_path(folder)}. Start a new session of your agent there, and ask it to improve a Skill."


def uninstall(host: str, project: Path | None) -> str:
    """Take an unedited copy out of a project. Returns what to tell the user."""
    project, place = project or Path(), _place(host)
    folder = project / place
    with locked(project):
        if _unedited(project, place) is None:
            return f"{display_path(folder)} is not installed."
        with _scratch(folder) as scratch:
            folder.rename(scratch / "old")
    return f"Removed {display_path(folder)}."


def _place(host: str) -> Path:
    """Where in a project the agent looks for it."""
    engines = probes.each_plain("engines", probes.plain_engine)
    hosts = {engine.name: engine for engine in engines if engine.capabilities.has_tools}
    if not (engine := hosts.get(entry_points.real_name("engines", host))):
        raise SkilledError(f"--host: no agent is named '{host}'. {did_you_mean(host, hosts)}")
    return Path(engine.skill_folder(WORKFLOW.name))


def _unedited(project: Path, place: Path) -> dict[str, str] | None:
    """The hashes of the copy that is there, if one is. Raises unless it is ours to replace."""
    for path in (project / part for part in (*reversed(place.parents[:-1]), place)):
        if path.is_symlink():
            raise SkilledError(f"{display_path(path)} is a symbolic link, and setup never writes through one")
        if not path.exists():
            return None
        if not path.is_dir():
            raise SkilledError(f"{display_path(path)} is not a folder. {LEFT_ALONE}")
    folder = project / place
    installed = _receipt(folder)
    found = _hashes(Tree(read_folder(folder, _is_not_content)).without_implied_folders())
    if edited := sorted({path for path, _ in installed.items() ^ found.items()}):
        raise SkilledError(
            f"{display_path(folder)} was edited after it was installed ({first_few(edited)}). {LEFT_ALONE}"
        )
    return installed


def _receipt(folder: Path) -> dict[str, str]:
    try:
        files = Document.from_json(folder / RECEIPT, MIB).data["files"]
        return {path: str(sha256) for path, sha256 in files.items()}
    except (SkilledError, LookupError, TypeError, AttributeError):
        raise SkilledError(f"{display_path(folder)} was not installed by `skilled setup`. {LEFT_ALONE}") from None


def _is_not_content(path: str) -> bool:
    return path == RECEIPT or os.path.basename(path) == ".DS_Store"


def _hashes(files: Tree) -> dict[str, str]:
    """A checkout may have changed the line endings, which is no edit."""
    return {
        path: File(file.data.replace(b"\r\n", b"\n")).sha256 if file.regular else file.kind
        for path, file in files.items()
    }


def _replace(folder: Path, files: Tree) -> None:
    with _scratch(folder) as scratch:
        write_folder(scratch, files.under("new"))
        if folder.exists():
            folder.rename(scratch / "old")
        (scratch / "new").rename(folder)


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """On the same disk, but outside the folder where the agent looks for Skills."""
    with tempfile.TemporaryDirectory(prefix=".skilled-", dir=folder.parent.parent) as name:
        yield Path(name)
