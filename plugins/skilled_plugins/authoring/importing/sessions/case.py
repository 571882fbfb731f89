"""The case that a session becomes. Nothing says that the agent's work was right, so no check expects its words."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

from skilled.contract.fingerprints import first_few
from skilled.plugin import Case
from skilled.plugin.documents import refuse
from skilled.plugin.skill_md import skill_name
from skilled_plugins.authoring.importing.sessions.claude_code import read_claude_code
from skilled_plugins.authoring.importing.sessions.codex import read_codex
from skilled_plugins.authoring.importing.sessions.credentials import MARKER, Scrubber
from skilled_plugins.authoring.importing.sessions.recording import Recording, records_in
from skilled_plugins.authoring.importing.sessions.starting_files import StartingFiles, starting_files
from skilled_plugins.loaders.eval_yaml.expansion import made_id
from skilled_plugins.wording import one_line

MAX_TURNS = 50
MOST_REPLY_CHARACTERS = 2000
CRITERION = "The agent does all that the user asks"
_SETTINGS = (".yaml", ".yml", ".ini", ".cfg", ".conf", ".cnf", ".properties")


def read_session(file: Path, turns: int | None) -> Recording:
    """The session in a file, or its first turns. Raises `InvalidInput`."""
    records = records_in(file)
    match first := next(records, {}):
        case {"type": "session_meta", "payload": dict(meta)}:
            session: Recording | None = read_codex(file, meta, records)
        case _:
            session = read_claude_code(file, chain([first], records))
    if not session:
        advice = "Those are in ~/.claude/projects and ~/.codex/sessions. For rows of data, see 'for_each'"
        raise refuse(file, f"is not a session file of Claude Code or Codex. {advice}")
    if not (said := len(session.subjects("said"))):
        raise refuse(file, "has no message that a person typed to the agent")
    if min(said, turns or said) > MAX_TURNS:
        raise refuse(file, f"has {said:,} messages, and the limit is {MAX_TURNS}. Keep the first few with --turns")
    return replace(session, steps=session.steps_of_first(turns or said))


@dataclass(frozen=True)
class SessionCase:
    """All that is kept of a session. No text in it holds a credential that could be recognised."""

    id: str
    turns: Sequence[str]
    files: dict[str, str]
    lacks_files: bool
    asked_for: Sequence[str]
    """The files that the person named and the agent created."""
    chose_the_skill: bool
    """Whether the agent loaded it unasked, on the first message."""
    notes: Sequence[str]
    """Hints for writing better checks."""
    losses: Sequence[str]
    obstacles: Sequence[str]

    @classmethod
    def of(cls, session: Recording, skill: Path | None) -> "SessionCase":
        files, typed = starting_files(session, skill), session.subjects("said")
        replies, contents = session.subjects("replied")[-1:], (step.content or "" for step in session.steps)
        scrub = Scrubber(typed, [*files.brought.values(), *replies, *contents])
        folder = re.compile(rf"(?<![\w./-]){re.escape(session.folder)}(?:/(?=[\w.])|(/?)(?![\w-]|\.\w))")

        def clean(text: str, is_typed: bool = False) -> str:
            moved = folder.sub(lambda found: "" if found[1] is None else ".", text) if session.folder != "/" else text
            return scrub(moved, is_typed)

        turns = [clean(text, is_typed=True) for text in typed]
        brought = {scrub(name): scrub(text, name.endswith(_SETTINGS)) for name, text in files.brought.items()}
        redacted = [f"message {number}" for number, text in enumerate(turns, 1) if MARKER in text]
        redacted += (name for name, text in brought.items() if MARKER in text)
        names = {skill_name(skill), skill.name} if skill else set()
        first = replace(session, steps=session.steps_of_first(1))
        asked_for = [name for name in map(scrub, files.created) if _is_named(name, turns)]
        return cls(
            id=made_id("", turns[0].replace(MARKER, ""), turns),
            turns=turns,
            files=brought,
            lacks_files=bool(files.missing),
            asked_for=asked_for,
            chose_the_skill=_has(first.subjects("chose"), names) and not first.subjects("called"),
            notes=[*_notes([*map(scrub, files.created)], asked_for, [*map(clean, replies)])],
            losses=[*map(scrub, dict.fromkeys(_losses(session, files, names, redacted)))],
            obstacles=[*map(scrub, dict.fromkeys(_obstacles(session, files, names)))],
        )

    def data(self, fixture: str) -> dict[str, Any]:
        """The case. `fixture` is the folder of its files."""
        said = {"turns": [{"content": text} for text in self.turns]} if self.turns[1:] else {"prompt": self.turns[0]}
        blocks = {
            "title": one_line(self.turns[0], 80),
            "input": said,
            "context": self._context(fixture),
            "constraints": self.turns[1:] and {"timeout_seconds": int(Case.timeout_seconds) * len(self.turns)},
            "expect": self.asked_for and {"files_exist": list(self.asked_for)},
            "judge": {"type": "agent_judge", "criteria": [CRITERION]},
        }
        return {key: block for key, block in blocks.items() if block}

    def trigger_test(self, fixture: str) -> dict[str, Any]:
        blocks = {"input": {"prompt": self.turns[0]}, "context": self._context(fixture), "should_trigger": True}
        return {key: block for key, block in blocks.items() if block}

    def _context(self, fixture: str) -> dict[str, str]:
        return {"repo_fixture": fixture} if self.files or self.lacks_files else {}


def _has(used: Sequence[str], names: set[str]) -> bool:
    """A plugin's Skill has the plugin's name in front."""
    return any(part in names for each in used for part in each.split(":"))


def _is_named(path: str, turns: Sequence[str]) -> bool:
    """By its whole path, since an agent that is given only a name may put the file anywhere."""
    pattern = rf"(?<![\w./-])(\./)?{re.escape(path)}(?![\w/-]|\.\w)"
    return not {*path} & {*"*?{\\"} and any(re.search(pattern, text) for text in turns)


def _notes(created: Sequence[str], asked_for: Sequence[str], replies: Sequence[str]) -> Iterator[str]:
    yield "The checks ask only for what you asked for. Add those that tell right work from wrong."
    if others := [name for name in created if name not in asked_for]:
        yield f"The agent also created {first_few(others)}."
    for reply in replies:
        yield "Its last reply, which nobody has checked:"
        yield from (f"  {line}".rstrip() for line in reply[:MOST_REPLY_CHARACTERS].splitlines())


def _losses(session: Recording, files: StartingFiles, names: set[str], redacted: Sequence[str]) -> Iterator[str]:
    if redacted:
        yield f"credentials, which are now {MARKER} in {', '.join(redacted)}"
    if files.private:
        yield f"files that may hold credentials: {', '.join(files.private)}"
    if files.outside:
        yield f"files outside the session's folder: {', '.join(files.outside)}"
    yield from session.subjects("lost")
    yield from (f"the Skill {name}" for name in session.subjects("chose") if not _has([name], names))


def _obstacles(session: Recording, files: StartingFiles, names: set[str]) -> Iterator[str]:
    if files.missing:
        yield f"put these in its repo_fixture folder as they were before the session: {', '.join(files.missing)}"
    if files.unclear:
        yield f"if these were there before the session, give them to the agent: {', '.join(files.unclear)}"
    if files.doubtful:
        doubtful = ", ".join(files.doubtful)
        yield f"these were first read after the agent had run commands, so delete any that it made itself: {doubtful}"
    said = "\n".join(session.subjects("said"))
    if named := [path for path in files.outside if path in said or f"~/{path.rpartition('/~/')[2]}" in said]:
        yield f"a message names a file that a trial will not have: {', '.join(named)}"
    yield from (f"the session had {what}. Give the case that, or reword it" for what in session.subjects("needed"))
    for name in (name for name in session.subjects("called") if not _has([name], names)):
        yield f"a message calls {name}, which is not the Skill under test. Install it with the suite, or reword that"
