"""The stored state of one drafting, from which the same command goes on after a stop."""

import re
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, count
from pathlib import Path

from pydantic import Field, ValidationError

from skilled.contract.usage import Record
from skilled.errors import SkilledError
from skilled.plugin.documents import display_path, refuse
from skilled.plugin.files import write_atomically
from skilled.plugin.locks import locked
from skilled_plugins.authoring.drafting.report import Draft

STATE = "drafts.json"
_FOLDER = re.compile(r"drafting-([0-9]{1,9})")


class DraftingSession(Record):
    """One drafting. It lies in `drafting-N` of the Skill's output folder, which no agent is shown."""

    folder: Path = Field(Path(), exclude=True)
    skill_digest: str
    wanted: int
    agent: str = ""
    """The engine and model that last wrote drafts."""
    turns_done: int = 0
    """Those that the agent ended itself: the one for writing, and then the one for mending."""
    last_turn_read: str = ""
    """The name of the folder of the newest turn whose drafts have been taken in."""
    drafted_at: str | None = None
    """When the drafts had all been written and checked. Only their trials can be left after that."""
    is_finished: bool = False
    drafts: list[Draft] = Field(default_factory=list)

    @classmethod
    def find(cls, output_dir: Path, skill_digest: str, wanted: int) -> "DraftingSession":
        """The unfinished one that asked for as many. Otherwise a new one, with the drafts that were left unchecked."""
        numbers = [int(found[1]) for path in output_dir.glob("drafting-*") if (found := _FOLDER.fullmatch(path.name))]
        newest = max(numbers, default=0)
        new = cls(folder=output_dir / f"drafting-{newest + 1}", skill_digest=skill_digest, wanted=wanted)
        last = cls._read(output_dir / f"drafting-{newest}")
        if not last or last.is_finished or last.skill_digest != skill_digest:
            return new
        if last.wanted == wanted:  # The user may have deleted some that were kept.
            return last.model_copy(update={"drafts": [each for each in last.drafts if not _is_gone(each)]})
        return new.model_copy(update={"drafts": last.with_status("unchecked"), "agent": last.agent})

    @classmethod
    def _read(cls, folder: Path) -> "DraftingSession | None":
        if not (file := folder / STATE).exists():
            return None
        try:
            return cls.model_validate_json(file.read_bytes()).model_copy(update={"folder": folder})
        except ValidationError:
            raise refuse(file, "is damaged. Delete it to draft anew") from None

    def save(self) -> None:
        self.folder.mkdir(exist_ok=True)
        write_atomically(self.folder / ".gitignore", b"*\n")
        write_atomically(self.folder / STATE, self.model_dump_json(indent=2).encode())

    def with_status(self, status: str) -> list[Draft]:
        return [each for each in self.drafts if each.status == status]

    def free_id(self, name: str, taken: Collection[str] = ()) -> str:
        """The name, with a number after it if a draft has it or it is taken."""
        used = {*taken, *(each.id for each in self.drafts)}
        return next(each for each in chain([name], (f"{name}-{number}" for number in count(2))) if each not in used)

    @property
    def missing(self) -> int:
        """How many more are to be kept."""
        return self.wanted - len(self.with_status("kept"))


def _is_gone(draft: Draft) -> bool:
    return bool(draft.file and not draft.file.exists())


@contextmanager
def only_drafting(output_dir: Path) -> Iterator[None]:
    """Keep a second command from paying for the same work."""
    output_dir.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        try:
            held.enter_context(locked(output_dir, wait=False))
        except BlockingIOError:
            raise SkilledError(f"another command is drafting into {display_path(output_dir)}") from None
        yield
