"""The material for a judge that has tools. They cannot open a document, and need not be used on a picture."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from skilled.contract.file import SentPicture
from skilled.contract.tree import File, Tree
from skilled.contract.workspace import Workspace
from skilled.plugin import Capabilities, GraderError, Work
from skilled_plugins.graders.agent_judge.context import DOCUMENT_NAME, PICTURE_NAME, JudgeContext
from skilled_plugins.graders.agent_judge.documents import DocumentOpener
from skilled_plugins.graders.agent_judge.files import NotSent, named_in, quoted_path, require_content, workspace_files
from skilled_plugins.graders.agent_judge.material import MAX_LISTED, Sent, WorkText
from skilled_plugins.graders.agent_judge.pictures import add_picture

_WITHHELD = File(b"This document holds a credential, so only its text is given.\n")


def with_documents_and_pictures(
    parts: Sequence[WorkText],
    seen: Workspace,
    work: Work,
    criteria: Sequence[str],
    context: JudgeContext,
    can: Capabilities,
) -> Sent:
    """Raises `GraderError` if a document that a criterion names cannot be read."""
    files = workspace_files(seen)
    named, written = named_in("\n".join(criteria), files, seen), seen.evidence.written
    paths = sorted(files, key=lambda path: (path not in named, path not in written))
    packing = _Packing(DocumentOpener(work), can, can.takes_pictures and context.pictures != "omit", named)
    task, *rest = parts
    references, rest = rest[: len(context.attachments)], rest[len(context.attachments) :]
    references = [new for each in references for new in packing.reference(each)]
    for path in filter(PICTURE_NAME.search, paths):
        if path in named or (path in written and context.shows("pictures")):
            packing.pictures.append((quoted_path(path), files[path]))
    wanted = [path for path in filter(DOCUMENT_NAME.search, paths) if context.shows("documents", path in named)]
    made = packing.documents("documents", {path: files[path] for path in wanted if path in written}, is_work=True)
    given = {path: seen.inputs[path] for path in wanted if path in seen.inputs}
    before = packing.documents("documents that the agent was given", given, is_work=False)
    return packing.finish([task, *references, *before, *made], rest)


class _Packing:
    """The making of one `Sent`."""

    def __init__(self, opener: DocumentOpener, can: Capabilities, takes_pictures: bool, named: set[str]) -> None:
        self._opener, self._reads_files, self._takes_pictures = opener, can.in_sandbox, takes_pictures
        self._named, self._withheld, self._gaps = named, Tree(), list[str]()
        self.pictures: list[tuple[str, File]] = []

    def reference(self, part: WorkText) -> Iterator[WorkText]:
        if PICTURE_NAME.search(part.filename):
            self.pictures.append((f"the {part.title}", File(part.data)))
        if not DOCUMENT_NAME.search(part.filename):
            yield part
            return
        try:
            text = self._opener.open(part.filename, File(part.data)).text
        except NotSent as reason:
            raise GraderError(f"the judge's {part.title} cannot be read: {reason}") from None
        yield WorkText(part.title, f"{part.filename}.txt", text.encode(errors="replace"), "include")
        yield from [replace(part, title=f"original of the {part.title}", delivery="file_ref")] * self._reads_files

    def documents(self, title: str, files: dict[str, File], is_work: bool) -> list[WorkText]:
        """Those that the agent was given stay out of the prompt where they can, as its other inputs do."""
        lines = [line for path, file in files.items() for line in self._lines(path, file, is_work)]
        delivery = "file_ref" if self._reads_files and not is_work else "include"
        filename = "documents.txt" if is_work else "given-documents.txt"
        return [WorkText(f"text of the {title}", filename, _joined(lines), delivery)] if lines else []

    def finish(self, first: list[WorkText], last: Sequence[WorkText]) -> Sent:
        sent: list[SentPicture] = []
        lines = [self._picture(sent, *each) for each in self.pictures] if self._takes_pictures else []
        lines[MAX_LISTED:] = [f"and {len(lines) - MAX_LISTED:,} more"] * (len(lines) > MAX_LISTED)
        title = "the pictures that come with this message, which are material too"
        listing = [WorkText(title, "pictures.txt", _joined(lines), "include")] if lines else []
        return Sent([*first, *listing, *last], sent, not self._gaps, self._withheld, self._gaps[:1])

    def _lines(self, path: str, file: File, is_work: bool) -> Iterator[str]:
        """The text is set off, so that none of it can pass for the name of another document."""
        try:
            opened = self._opener.open(path, file, pictures=is_work and self._takes_pictures)
        except NotSent as reason:
            if path in self._named:
                raise GraderError(f"a criterion names {quoted_path(path)}, which cannot be read: {reason}") from None
            self._gaps.append(f"the judge was not shown {quoted_path(path)}: {reason}")
            yield f"{quoted_path(path)} is not shown: {reason}"
            return
        self._gaps += [f"the judge was shown only the start of {quoted_path(path)}"] * (opened.is_cut and is_work)
        self._withheld |= {path: _WITHHELD} if opened.has_credential else {}
        self.pictures += [(f"in {quoted_path(path)} {place}".rstrip(), each) for place, each in opened.pictures]
        yield f"{quoted_path(path)}:"
        yield from (f"> {line}" for line in opened.text.splitlines())

    @staticmethod
    def _picture(sent: list[SentPicture], title: str, file: File) -> str:
        try:
            require_content(file)
            add_picture(sent, f"Picture {len(sent) + 1}:", file)
        except NotSent as reason:
            return f"Not shown: {title}, since {reason}"
        return f"Picture {len(sent)}: {title}"


def _joined(lines: Iterable[str]) -> bytes:
    return "\n".join(lines).encode(errors="replace")
