"""Finding a suite's files. This needs none of the plugins or fixtures that the suite names."""

import glob
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from skilled.contract.folders import STORE
from skilled.errors import InvalidInput, Problem
from skilled.plugin import CaseSummary
from skilled.plugin.documents import Document, display_path, refuse, texts_in
from skilled.plugin.skill_md import as_folder
from skilled_plugins.loaders.eval_yaml.place import SuitePlace
from skilled_plugins.settings.judges import SuiteSources

if TYPE_CHECKING:
    from skilled_plugins.loaders.eval_yaml.rows.placeholders import Filled

NAMES = ("eval.yaml", "eval.yml")
_UNSAFE_ID = re.compile(r"[/\\\x00-\x1f\x7f\ud800-\udfff]|^\.|^\s*$")
_TAKEN_ID = re.compile(rf"{STORE}|(result|benchmark|verdict)\.json|report\.\w+", re.IGNORECASE)
_OF_A_LIST = ("cases", "defaults")
MAX_ID_BYTES = 255


def find_suite(path: Path) -> Path:
    """The suite file that a path means: itself, or the one in a Skill's folder or its evals folder."""
    path = as_folder(path)
    if not path.is_dir():
        return path
    names = [f"{folder}{name}" for folder in ("evals/", "") for name in NAMES]
    return next((path / name for name in names if (path / name).exists()), path / names[0])


def suite_sources(place: SuitePlace, within: Path | None) -> SuiteSources:
    root, *others = place.starts
    return SuiteSources(root, within, other_starts=tuple(others), skill=place.tested)


def read_mapping(path: Path) -> Document:
    document = Document.from_yaml(path)
    if not isinstance(document.data, dict):
        raise refuse(path, "should be a mapping of keys to values", 1)
    return document


def summary(case_id: str, data: dict[str, Any], *defaults: dict[str, Any]) -> CaseSummary:
    """The summary of a case as it is written, which has not been checked."""
    return CaseSummary(case_id, tags_in(*defaults, data), str(data.get("title") or ""))


def tags_in(*blocks: dict[str, Any]) -> tuple[str, ...]:
    """The tags in some blocks, each once. A comma separates two, since `tags: a, b` is one text to YAML."""
    texts = [text for block in blocks for key in ("tag", "tags") if key in block for text in texts_in(block[key])]
    return tuple({tag: None for text in texts for part in text.split(",") if (tag := part.strip())})


class FoundCase(NamedTuple):
    """A case as it is written, which has not been checked."""

    summary: CaseSummary
    document: Document
    is_listed: bool = False
    """Whether it is one of a list. Its data then has the list's `defaults`."""
    filled: "Sequence[Filled]" = ()
    """Its texts that have a row's values in them."""

    @classmethod
    def of(cls, document: Document, is_listed: bool, filled: "Sequence[Filled]" = ()) -> "FoundCase":
        data, written = document.data, document.data.get("id")
        case_id = str(written) if isinstance(written, str) else document.path.stem
        return cls(summary(case_id, data, *[data["defaults"]] if is_listed else []), document, is_listed, filled)


def lists_cases(data: dict[str, Any]) -> bool:
    """Whether a file has cases under `cases`, which is also a key of eval.yaml and may be a note in a single case."""
    return isinstance(entries := data.get("cases"), list) and any(isinstance(entry, dict) for entry in entries)


@dataclass
class CaseFinder:
    """Reads the suite's case files one at a time, gathering what is wrong with their names and ids."""

    suite: Document
    sources: SuiteSources
    folder: str
    """Where the cases are by default, from `sources.root`."""
    given: Sequence[Document] | None = None
    """Cases that are not read from the suite's own files."""
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    row_files: dict[bytes, Path] = field(default_factory=dict)
    """The files that rows were read from, by their content."""
    _ids: dict[str, Document] = field(default_factory=dict)

    def __iter__(self) -> Iterator[FoundCase]:
        for file in self._documents() if self.given is None else self.given:
            for case in self._cases_in(file):
                if fault := self._id_fault(case.summary.id, case.document):
                    self.problems.append(case.document.problem(["id"], fault))
                yield case

    def _cases_in(self, file: Document) -> Iterator[FoundCase]:
        documents: Iterable[Document] = [file]
        if is_listed := lists_cases(file.data) if "input" in file.data else bool(file.data.keys() & _OF_A_LIST):
            from skilled_plugins.loaders.eval_yaml.case_lists import listed_cases

            documents = listed_cases(file, self.problems, self.warnings)
        for document in documents:
            if document.data.get("for_each") is None:
                yield FoundCase.of(document, is_listed)
                continue
            from skilled_plugins.loaders.eval_yaml.rows.cases import row_cases

            rows = row_cases(document, self.sources, self.problems, self.row_files)
            yield from (FoundCase.of(row, is_listed, row.texts) for row in rows)

    def _documents(self) -> Iterator[Document]:
        for path in dict.fromkeys(self._paths()):
            self.sources.owned.add(path)
            try:
                yield read_mapping(path)
            except InvalidInput as invalid:
                self.problems += invalid.problems

    def _paths(self) -> list[Path]:
        cases: Any = self.suite.data.get("cases")
        listed = cases.get("files") if isinstance(cases, dict) else None
        usual = [f"{glob.escape(self.folder)}/*.{ending}" for ending in ("yaml", "yml")]
        entries = usual if listed is None else listed if isinstance(listed, list) else [listed]
        paths: list[Path] = []
        for index, entry in enumerate(entries):
            try:
                if not (names := self._names(entry, is_usual=listed is None)) and listed is not None:
                    raise ValueError(f"'{entry}' matches no file under {self.sources.root}")
                paths += map(self.sources.locate, names)
            except ValueError as error:
                self.problems.append(self.suite.problem(["cases", "files", index], str(error)))
        if not (paths or self.problems):
            message = f"names no case. By default they are {self.folder}/*.yaml under {self.sources.root}"
            self.problems.append(self.suite.problem(["cases", "files"], message))
        return paths

    def _names(self, entry: object, is_usual: bool) -> list[str]:
        """The files that an entry of `cases.files` means. It is a shell pattern: no braces, and no hidden files."""
        if not isinstance(entry, str):
            raise ValueError("should be a path or a glob")
        if not glob.has_magic(entry) or os.path.exists(self.sources.root / entry):
            return [entry]
        parts = Path(entry).parts
        first = next(index for index, part in enumerate(parts) if glob.has_magic(part))
        start = self.sources.start_of(os.path.join(*parts[:first])) if first and not is_usual else self.sources.root
        if self.sources.within:
            self._keep_inside(start, parts, first)
        return [self._spelled(start, name) for name in sorted(glob.glob(entry, root_dir=start, recursive=True))]

    def _spelled(self, start: Path, name: str) -> str:
        """A name that a pattern matched, such that it is looked for nowhere else."""
        return os.path.join(start, name) if self.sources.other_starts else name

    def _keep_inside(self, start: Path, parts: Sequence[str], first: int) -> None:
        """Check each folder before the glob lists it. `first` is the index of the first part that is a pattern."""
        for depth in range(first, len(parts) + (parts[-1] == "**")):
            for folder in glob.iglob(os.path.join(".", *parts[:depth], ""), root_dir=start, recursive=True):
                self.sources.locate(self._spelled(start, folder))

    def _id_fault(self, case_id: str, document: Document) -> str | None:
        if _UNSAFE_ID.search(case_id) or _TAKEN_ID.fullmatch(case_id) or len(os.fsencode(case_id)) > MAX_ID_BYTES:
            rules = f"UTF-8, no slash, no leading dot, at most {MAX_ID_BYTES} bytes, and not one of skilled's own files"
            return f"{case_id[:80]!r} cannot be the name of the case's output folder: {rules}"
        # Some file systems would give these the same folder.
        if first := self._ids.get(folded := unicodedata.normalize("NFC", case_id).casefold()):
            file, line, _ = first.problem(["id"], "")
            where = f"the case at {file}:{line}" if line and first.path == document.path else display_path(first.path)
            return f"'{case_id}' is already the id of {where} (letter case aside). Give each an 'id' of its own"
        self._ids[folded] = document
        return None
