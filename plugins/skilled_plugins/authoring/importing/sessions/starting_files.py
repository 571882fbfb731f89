"""The files that a session started with, as far as it and the disk still show them."""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from skilled.contract.tree import File, is_inside
from skilled.plugin.files import MIB
from skilled.plugin.sources import read_file
from skilled_plugins.authoring.importing.sessions.recording import Recording, SessionStep
from skilled_plugins.skills.excluded_files import is_secret

MAX_FILES = 200
MAX_FILE_BYTES = MIB
_PATH_IN_TEXT = re.compile(r"""[`"']([^`"'\n]{1,200})[`"']|(?<![\w./~-])([\w./~-]{0,200}\w)""")
_FILE_NAME = re.compile(r"(?<![\w.@-])(?<!//)[\w-][\w.-]{0,100}\.(?!com|org|net|io\b)[A-Za-z]\w{1,7}(?![\w(/-]|\.\w)")
_OF_A_SKILL = ("SKILL.md", "evals", "references", "scripts", "assets")
_NO_INPUT = re.compile(r"^/(dev|proc|tmp/claude[^/]*)/|/(\.(git|claude|agents|codex|venv)|node_modules)/|/SKILL\.md$")
_OF_LOGINS = re.compile(r"(^|/)(\.(git-credentials|pgpass|htpasswd|claude\.json|\w+_history)|auth\.json)$")


@dataclass
class StartingFiles:
    """What became of each file that a session touched. Paths start at its folder, unless they lie outside it."""

    brought: dict[str, str] = field(default_factory=dict)
    doubtful: list[str] = field(default_factory=list)
    """Those of `brought` that a command of the agent's may have made or changed before it read them."""
    missing: list[str] = field(default_factory=list)
    unclear: list[str] = field(default_factory=list)
    """Those that a message and a command name, and that may have been that command's input or its output."""
    private: list[str] = field(default_factory=list)
    outside: list[str] = field(default_factory=list)
    created: list[str] = field(default_factory=list)


def starting_files(session: Recording, skill: Path | None) -> StartingFiles:
    """The Skill's own files are left out, since each trial installs it."""
    files, seen, has_run = StartingFiles(), set[str](), False
    for step in _file_steps(session):
        has_run |= step.kind == "ran"
        path = posixpath.normpath(step.subject)
        name = posixpath.relpath(path, session.folder) if path.startswith("/") else path
        if step.kind == "removed" and name in files.created:
            files.created.remove(name)
        if step.kind == "ran" or path in seen or name == "." or _is_no_input(path, session.folder, skill):
            continue
        is_within = is_inside(name) and "~" not in path.split("/")
        old = _unchanged_file(session, name) if is_within else None
        if step.kind in ("named", "removed") and not old:
            continue
        seen.add(path)
        if not path.startswith("/"):  # As on Windows.
            files.missing += [path] * (step.kind != "created")
        elif step.kind == "created":
            files.created += [name] * is_within
        elif not is_within:
            files.outside.append(path)
        else:
            _add(files, name, _text(old) if old else step.content, is_doubtful=has_run and not old)
    placed = {posixpath.basename(path) for path in seen}
    commands, said = ("\n".join(session.subjects(kind)) for kind in ("ran", "said"))
    names = dict.fromkeys(_FILE_NAME.findall(said))
    files.unclear = [name for name in names if name not in placed and name in commands]
    return files


def _file_steps(session: Recording) -> Iterator[SessionStep]:
    for step in session.steps:
        if step.kind == "said":
            words = (quoted or bare for quoted, bare in _PATH_IN_TEXT.findall(step.subject))
            yield from (
                SessionStep("named", posixpath.join(session.folder, word)) for word in words if {*word} & {*"./"}
            )
        elif step.kind in ("read", "named", "edited", "created", "removed", "ran"):
            yield step


def _is_no_input(path: str, folder: str, skill: Path | None) -> bool:
    if _NO_INPUT.search(path.removeprefix(folder) if path.startswith(f"{folder}/") else path) or "\0" in path:
        return True
    real, start = (Path(os.path.realpath(each)) for each in (path, folder))
    if not (skill and real.is_relative_to(skill)) or real == skill:
        return False
    return not start.is_relative_to(skill) or real.relative_to(skill).parts[0] in _OF_A_SKILL


def _unchanged_file(session: Recording, name: str) -> Path | None:
    """The file, if it is on this machine, in the session's folder, and older than the session."""
    with suppress(OSError, ValueError):
        start = datetime.fromisoformat(next((step.time for step in session.steps if step.time), "")).timestamp()
        folder = Path(session.folder).resolve()
        real = (folder / name).resolve()
        # Unlike the time of the last edit, this one cannot be carried over by a copy or a move.
        if real == folder / name and real.is_file() and real.stat().st_ctime < start:
            return real
    return None


def _text(file: Path) -> str | None:
    with suppress(ValueError):
        return read_file(file, MAX_FILE_BYTES).decode()
    return None


def _add(files: StartingFiles, name: str, text: str | None, is_doubtful: bool) -> None:
    """Only text is brought, since nothing else can be searched for credentials."""
    in_hidden_folder = any(part.startswith(".") and part != ".github" for part in name.split("/")[:-1])
    if in_hidden_folder or is_secret(name, File((text or "").encode())) or _OF_LOGINS.search(name):
        files.private.append(name)
    elif text is None or "\0" in text or len(text) > MAX_FILE_BYTES or len(files.brought) >= MAX_FILES:
        files.missing.append(name)
    else:
        files.brought[name] = text
        files.doubtful += [name] * is_doubtful
