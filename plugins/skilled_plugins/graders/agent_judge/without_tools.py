"""The material for a judge that cannot open files. It is sent what it needs, or else told what it lacks."""

from collections.abc import Sequence

from skilled.contract.file import SentPicture
from skilled.contract.tree import File
from skilled.contract.workspace import Workspace
from skilled.plugin import Capabilities, GraderError, Work
from skilled_plugins.graders.agent_judge.context import JudgeContext
from skilled_plugins.graders.agent_judge.documents import DocumentOpener
from skilled_plugins.graders.agent_judge.files import NotSent, named_in, quoted_path, require_content, workspace_files
from skilled_plugins.graders.agent_judge.material import MAX_LISTED, Sent, WorkText, bulk_folder, is_text
from skilled_plugins.graders.agent_judge.pictures import add_picture, media_type
from skilled_plugins.previews import is_document
from skilled_plugins.previews.plain import decoded

_OTHER_JUDGE = "or choose a judge that has tools"
_FILE_SUMMARIES = ("changed files", "workspace diff")


def require_sendable(context: JudgeContext, can: Capabilities) -> None:
    """Raise ValueError if the suite asks for something that such a judge could never be sent."""
    if "file_ref" in context.modes.values():
        raise ValueError("this judge has no tools, so it cannot read the files that 'file_ref' gives it")
    packing = _Packing(context.limits.max_bytes, can.takes_pictures, None)
    for each in (each for each in context.attachments if not is_document(each.filename)):
        try:
            packing.add_reference(each.filename, each.title, File(each.path.data))
        except NotSent as reason:
            raise ValueError(f"this judge has no tools, and cannot be sent {each.filename}: {reason}") from None


def with_files(
    parts: Sequence[WorkText],
    seen: Workspace,
    work: Work,
    criteria: Sequence[str],
    context: JudgeContext,
    can: Capabilities,
) -> Sent:
    """The parts, with as many of the workspace's files as fit. Raises `GraderError` if something needed does not."""
    packing = _Packing(context.limits.max_bytes, can.takes_pictures, DocumentOpener(work))
    for each in context.attachments:
        try:
            packing.add_reference(each.filename, each.title, File(each.path.data))
        except NotSent as reason:
            raise GraderError(f"this judge cannot be sent {each.filename}: {reason}") from None
    for part in (part for part in parts if not part.title.startswith("reference: ")):
        packing.add_part(part)
    files, asked = workspace_files(seen), "\n".join(criteria)
    needed = named_in(asked, files, seen)
    in_task = named_in(parts[0].data.decode(errors="replace"), files, seen)
    has_diff = any(part.title == "workspace diff" and len(part.data) <= packing.limit for part in parts)
    not_sent = []
    for path in sorted(
        files, key=lambda path: (path not in needed, path not in seen.evidence.written, path not in in_task)
    ):
        if has_diff and _is_whole_in_diff(path, seen):
            continue
        try:
            if not _is_shown(path, files[path], context, path in needed):
                raise NotSent("the suite leaves it out")
            packing.add_file(path, files[path])
        except NotSent as reason:
            if path in needed:
                message = f"a criterion names {quoted_path(path)}, which this judge cannot be sent: {reason}"
                raise GraderError(f"{message}. Check the file in another way, {_OTHER_JUDGE}") from None
            not_sent.append(f"{quoted_path(path)}: {reason}")
    not_sent += [f"{quoted_path(folder)}: a folder" for folder in sorted({*filter(None, map(bulk_folder, seen.after))})]
    return packing.finish(not_sent)


class _Packing:
    """The making of one `Sent`. The workspace's files share one `limit`, as if they were one part."""

    def __init__(self, limit: int, takes_pictures: bool, opener: DocumentOpener | None) -> None:
        self.limit, self._room, self._takes_pictures = limit, limit, takes_pictures
        self._opener, self._is_whole = opener, True
        self._parts: list[WorkText] = []
        self._pictures: list[SentPicture] = []

    def add_part(self, part: WorkText) -> None:
        if len(part.data) > self.limit:
            self._is_whole = False
            if part.delivery != "truncate" and part.title not in _FILE_SUMMARIES:
                raise GraderError(
                    f"the {part.title} has {len(part.data):,} bytes, and this judge could be sent only {self.limit:,}. "
                    f"Raise context.limits.max_bytes, have the context 'truncate' it, {_OTHER_JUDGE}"
                )
        self._parts.append(part)

    def add_reference(self, filename: str, title: str, file: File) -> None:
        self._add(filename, f"reference: {title}", file, self.limit)

    def add_file(self, path: str, file: File) -> None:
        self._room -= self._add(path, f"file {quoted_path(path)}", file, self._room)

    def finish(self, not_sent: Sequence[str]) -> Sent:
        if not not_sent:
            return Sent(self._parts, self._pictures, self._is_whole)
        more = [f"and {len(not_sent) - MAX_LISTED:,} more"] if len(not_sent) > MAX_LISTED else []
        listing = WorkText(
            "files that are not shown", "", "\n".join([*not_sent[:MAX_LISTED], *more]).encode(), "truncate"
        )
        return Sent([*self._parts, listing], self._pictures, is_whole=False)

    def _add(self, name: str, title: str, file: File, room: int) -> int:
        """How much of the room it took."""
        require_content(file)
        if media_type(file):
            if not self._takes_pictures:
                raise NotSent("it is a picture, and the engine is not set to take pictures")
            add_picture(self._pictures, f"The picture in the {title} (material too):", file)
            return 0
        data = self._text(name, file, room).encode(errors="replace")
        if (size := len(data) + len(title)) > room:
            raise NotSent("it does not fit in context.limits.max_bytes")
        if is_document(name):
            title, self._is_whole = f"{title}, only its text", False
        self._parts.append(WorkText(title, "", data, "include"))
        return size

    def _text(self, name: str, file: File, room: int) -> str:
        if is_document(name) and self._opener:
            return self._opener.open(name, file).text
        if file.size > room:
            raise NotSent("it does not fit in context.limits.max_bytes")
        if (text := decoded(file.data)) is None:
            raise NotSent("it is neither text, a document nor a picture")
        return text


def _is_shown(path: str, file: File, context: JudgeContext, is_named: bool) -> bool:
    if is_document(path) or media_type(file):
        return context.shows("documents" if is_document(path) else "pictures", is_named)
    return is_named or context.shows_files


def _is_whole_in_diff(path: str, seen: Workspace) -> bool:
    file = seen.evidence.written.get(path)
    return bool(file and path not in seen.before and not is_document(path) and is_text(file))
