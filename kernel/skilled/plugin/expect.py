"""A case's gates: what must hold before any judge is asked."""

from collections.abc import Collection
from typing import Protocol, Self

from pydantic import model_validator

from skilled import entry_points
from skilled.contract.file import File
from skilled.plugin.block import Block, Many, Text, WorkspacePath
from skilled.plugin.sources import SuiteFile


class DocumentReader(Protocol):
    """What searches the files of one format. It is the `skilled.documents` entry point named after their extension."""

    def require_reader(self, name: str) -> None:
        """Raise ValueError if such a file could not be read here."""

    def mismatch(self, name: str, file: File, wanted: str) -> str | None:
        """What is wrong, or None if the file has the text. Raise `SkilledError` if there is no telling."""

    def shows_any(self, name: str, file: File, texts: Collection[str]) -> bool:
        """Whether one of the texts can be read in the file, even across lines. False if the file cannot be read."""


def document_reader(path: str) -> DocumentReader | None:
    """None for a file that is read as plain text."""
    points = entry_points.points("documents")
    return next((point.load() for point in points if path.lower().endswith(f".{point.name}")), None)


class FileContains(Block):
    """A text that a file in the workspace must have."""

    path: WorkspacePath
    content: Text

    @model_validator(mode="after")
    def _can_be_read(self) -> Self:
        if reader := document_reader(self.path):
            reader.require_reader(self.path)
        return self


class Expect(Block):
    """The `expect` block: a case's gates. If one fails, the case fails with no credit."""

    must_contain: Many[Text] = ()
    must_not_contain: Many[Text] = ()
    must_contain_any: Many[Text] = ()
    exit_code: int | None = None
    files_exist: Many[WorkspacePath] = ()
    files_not_exist: Many[WorkspacePath] = ()
    file_contains: tuple[FileContains, ...] = ()
    golden_file: SuiteFile | None = None

    @property
    def rules(self) -> list[str]:
        return [name for name, value in vars(self).items() if value not in ((), None)]

    @property
    def needs_tools(self) -> bool:
        """Whether it asks about files, which an agent with no tools cannot make."""
        return bool(self.files_exist or self.files_not_exist or self.file_contains)

    def over(self, defaults: "Expect") -> "Expect":
        """Lists add to the defaults; single values replace them. Two lists of alternatives cannot be pooled."""
        own = {name: getattr(self, name) for name in self.rules}
        merged = {
            name: tuple(dict.fromkeys(getattr(defaults, name) + value))
            if isinstance(value, tuple) and name != "must_contain_any"
            else value
            for name, value in own.items()
        }
        return defaults.model_copy(update=merged) if merged else defaults


NO_GATES = Expect()
