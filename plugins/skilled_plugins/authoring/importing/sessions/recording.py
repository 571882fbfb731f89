"""A session as a list of steps, whichever agent recorded it."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from skilled.plugin.documents import refuse
from skilled.plugin.files import MIB
from skilled.plugin.sources import read_file

MAX_BYTES = 512 * MIB
SessionRecord = dict[str, Any]
SessionStepKind = Literal[
    "said", "replied", "called", "chose", "read", "named", "edited", "created", "removed", "ran", "lost", "needed"
]


class SessionStep(NamedTuple):
    """One thing that happened. What `subject` is depends on its `kind`.

    - `said`, `replied`: the person's message, or the agent's.
    - `called`, `chose`: the Skill or command that the person called by name, or the Skill that the agent chose.
    - `read`, `edited`, `created`, `removed`: an absolute path. `named` is a word of a command that may be one.
    - `ran`: the command, if it was one. Something happened that may have changed any file.
    - `lost`: what a case cannot repeat, in words. `needed` is the same for what the task depends on.
    """

    kind: SessionStepKind
    subject: str = ""
    content: str | None = None
    """All of the file before this step, if the session has it."""
    time: str = ""


@dataclass(frozen=True)
class Recording:
    """The steps of a session and of its subagents, in order."""

    engine: str
    folder: str
    """Where the session started."""
    steps: Sequence[SessionStep]

    def subjects(self, kind: SessionStepKind) -> list[str]:
        return [step.subject for step in self.steps if step.kind == kind]

    def steps_of_first(self, turns: int) -> Sequence[SessionStep]:
        starts = [index for index, step in enumerate(self.steps) if step.kind == "said"]
        return self.steps[: starts[turns]] if turns < len(starts) else self.steps


def records_in(file: Path) -> Iterator[SessionRecord]:
    """The object on each line. One that cannot be read has the type `damaged`. Raises `InvalidInput`."""
    try:
        source = read_file(file, MAX_BYTES)
    except ValueError as error:
        raise refuse(file, str(error)) from None
    for number, line in enumerate(io.BytesIO(source), 1):
        if not line.strip():
            continue
        is_ended = line.endswith(b"\n")  # The last line of a running session is not.
        try:
            record = json.loads(line.decode("utf-8-sig"))
        except (ValueError, RecursionError) as error:
            if is_ended and isinstance(error, UnicodeDecodeError):
                raise refuse(file, "is not UTF-8. Name the file as the agent wrote it", number) from None
            record = None
        yield record if isinstance(record, dict) else {"type": "damaged", "line": number, "is_ended": is_ended}


def damage(record: SessionRecord) -> SessionStep:
    """A line within the session may have been a message, without which the task is another."""
    if record.get("is_ended"):
        return SessionStep("needed", f"something on line {record.get('line')} of its file that cannot be read")
    return SessionStep("lost", f"line {record.get('line')} of the session's file, which is not a whole record")


def text_of(value: Any) -> str:
    """A text that can be written to a file. An agent may have cut a character in half."""
    return re.sub("[\ud800-\udfff]", "\N{REPLACEMENT CHARACTER}", value) if isinstance(value, str) else ""


def blocks_of(content: Any) -> list[SessionRecord]:
    """The parts of a message, which may be written as one text."""
    listed = content if isinstance(content, list) else [{"type": "text", "text": content}]
    return [block for block in listed if isinstance(block, dict)]
