"""A case's gates: what must hold before any judge is asked."""

from skilled.plugin.block import Block, Many, Text, WorkspacePath
from skilled.plugin.sources import SuiteFile


class FileContains(Block):
    """A text that a file in the workspace must have."""

    path: WorkspacePath
    content: Text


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
        return [name for name, value in self if value not in ((), None)]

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
