"""The material for a judge that cannot open files. It is sent what it needs, or else told what it lacks."""

import json
import posixpath
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from skilled.contract.text_checks import comparable
from skilled.contract.tree import File, resolve
from skilled.contract.workspace import Workspace
from skilled.plugin import Capabilities, GraderError, SentPicture
from skilled_plugins.graders.agent_judge.context import JudgeContext
from skilled_plugins.graders.agent_judge.material import WorkText, _bulk_folder, _is_text
from skilled_plugins.previews import UnreadableDocument, is_document, text_of

MAX_PICTURES = 8
MAX_PICTURE_BYTES = 3_000_000  # Eight of these in base64 fit a request to Anthropic.
MAX_DOCUMENTS = 20
MAX_LISTED = 100
_OTHER_JUDGE = "or choose a judge that has tools"
_FILE_SUMMARIES = ("changed files", "workspace diff")
_SIGNATURES: dict[Literal["image/png", "image/jpeg", "image/gif", "image/webp"], bytes] = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}


class _NotSent(Exception):
    """Why a file cannot go to the judge."""


class Sent(NamedTuple):
    """All that a judge gets. Unless it `is_whole`, the judge may say that it cannot decide."""

    parts: list[WorkText]
    pictures: list[SentPicture]
    is_whole: bool


def require_sendable(context: JudgeContext, can: Capabilities) -> None:
    """Raise ValueError if the suite asks for something that such a judge could never be sent."""
    if "file_ref" in context.modes.values():
        raise ValueError("this judge has no tools, so it cannot read the files that 'file_ref' gives it")
    packing = _Packing(context.limits.max_bytes, can.takes_pictures)
    for each in context.attachments:
        try:
            packing.add_reference(each.filename, each.title, File(each.path.data))
        except _NotSent as reason:
            raise ValueError(f"this judge has no tools, and cannot be sent {each.filename}: {reason}") from None


def with_files(
    parts: Sequence[WorkText], seen: Workspace, criteria: Sequence[str], context: JudgeContext, can: Capabilities
) -> Sent:
    """The parts, with as many of the workspace's files as fit. Raises `GraderError` if something needed does not."""
    packing = _Packing(context.limits.max_bytes, can.takes_pictures)
    for each in context.attachments:
        packing.add_reference(each.filename, each.title, File(each.path.data))
    for part in (part for part in parts if not part.title.startswith("reference: ")):
        packing.add_part(part)
    files, asked = _files(seen), "\n".join(criteria)
    needed = _named_in(asked, files, seen)
    in_task = _named_in(parts[0].data.decode(errors="replace"), files, seen)
    wants_all = (context.modes["generated_files"], context.modes["workspace_diff"]) != ("omit", "omit")
    has_diff = any(part.title == "workspace diff" and len(part.data) <= packing.limit for part in parts)
    not_sent = []
    for path in sorted(
        files, key=lambda path: (path not in needed, path not in seen.evidence.written, path not in in_task)
    ):
        if has_diff and _is_whole_in_diff(path, seen):
            continue
        try:
            if not (wants_all or path in needed):
                raise _NotSent("the suite leaves it out")
            packing.add_file(path, files[path])
        except _NotSent as reason:
            if path in needed:
                message = f"a criterion names {_quoted(path)}, which this judge cannot be sent: {reason}"
                raise GraderError(f"{message}. Check the file in another way, {_OTHER_JUDGE}") from None
            not_sent.append(f"{_quoted(path)}: {reason}")
    not_sent += [f"{_quoted(folder)}: a folder" for folder in sorted({*filter(None, map(_bulk_folder, seen.after))})]
    return packing.finish(not_sent)


class _Packing:
    """The making of one `Sent`. The workspace's files share one `limit`, as if they were one part."""

    def __init__(self, limit: int, takes_pictures: bool) -> None:
        self.limit, self._room, self._takes_pictures = limit, limit, takes_pictures
        self._sent, self._is_whole, self._documents = Sent([], [], True), True, 0

    def add_part(self, part: WorkText) -> None:
        if len(part.data) > self.limit:
            self._is_whole = False
            if part.delivery != "truncate" and part.title not in _FILE_SUMMARIES:
                raise GraderError(
                    f"the {part.title} has {len(part.data):,} bytes, and this judge could be sent only {self.limit:,}. "
                    f"Raise context.limits.max_bytes, have the context 'truncate' it, {_OTHER_JUDGE}"
                )
        self._sent.parts.append(part)

    def add_reference(self, filename: str, title: str, file: File) -> None:
        self._add(filename, f"reference: {title}", file, self.limit)

    def add_file(self, path: str, file: File) -> None:
        self._room -= self._add(path, f"file {_quoted(path)}", file, self._room)

    def finish(self, not_sent: Sequence[str]) -> Sent:
        if not not_sent:
            return self._sent._replace(is_whole=self._is_whole)
        more = [f"and {len(not_sent) - MAX_LISTED:,} more"] if len(not_sent) > MAX_LISTED else []
        listing = WorkText(
            "files that are not shown", "", "\n".join([*not_sent[:MAX_LISTED], *more]).encode(), "truncate"
        )
        return self._sent._replace(parts=[*self._sent.parts, listing], is_whole=False)

    def _add(self, name: str, title: str, file: File, room: int) -> int:
        """How much of the room it took."""
        if not file.regular:
            raise _NotSent("it was not kept" if file.kind == "listed" else "it is a link that leads to no file")
        start = file.open().read(16)
        if media_type := next((kind for kind, sign in _SIGNATURES.items() if re.match(sign, start)), None):
            self._require_room_for_picture(file)
            self._sent.pictures.append(
                SentPicture(f"The picture in the {title} (material too):", media_type, file.data)
            )
            return 0
        data = self._text(name, file, room).encode(errors="replace")
        if (size := len(data) + len(title)) > room:
            raise _NotSent("it does not fit in context.limits.max_bytes")
        if is_document(name):
            title, self._is_whole = f"{title}, only its text", False
        self._sent.parts.append(WorkText(title, "", data, "include"))
        return size

    def _require_room_for_picture(self, file: File) -> None:
        if not self._takes_pictures:
            raise _NotSent("it is a picture, and the engine is not set to take pictures")
        if file.size > MAX_PICTURE_BYTES or len(self._sent.pictures) >= MAX_PICTURES:
            raise _NotSent(f"the limit is {MAX_PICTURES} pictures of {MAX_PICTURE_BYTES:,} bytes each")

    def _text(self, name: str, file: File, room: int) -> str:
        self._documents += is_document(name)
        if is_document(name) and self._documents > MAX_DOCUMENTS:
            raise _NotSent(f"the limit is {MAX_DOCUMENTS} documents")
        if not is_document(name) and file.size > room:
            raise _NotSent("it does not fit in context.limits.max_bytes")
        try:
            text = text_of(name, file.data)
        except UnreadableDocument as error:
            raise _NotSent(str(error)) from None
        if text is None:
            raise _NotSent("it is neither text, a document nor a picture")
        return text


def _files(seen: Workspace) -> dict[str, File]:
    """By path. A link stands for the file that it leads to."""
    after, root = seen.after, seen.evidence.workspace_path
    paths = (path for path in sorted(after) if not _bulk_folder(f"{path}/x" if after[path].kind == "folder" else path))
    found = {path: after.get(resolve(after, path, root) or "", after[path]) for path in paths}
    return {path: file for path, file in found.items() if file.kind != "folder"}


def _named_in(text: str, files: dict[str, File], seen: Workspace) -> set[str]:
    """The files whose path a text has. For one that the agent wrote, its name alone is enough."""
    text = comparable(text)

    def has(name: str) -> bool:
        looks_like_a_path = "." in name or "/" in name
        return (
            looks_like_a_path
            and name in text
            and bool(re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)", text, re.A))
        )

    return {
        path for path in files if has(comparable(posixpath.basename(path) if path in seen.evidence.written else path))
    }


def _is_whole_in_diff(path: str, seen: Workspace) -> bool:
    file = seen.evidence.written.get(path)
    return bool(file and path not in seen.before and not is_document(path) and _is_text(file))


def _quoted(path: str) -> str:
    return json.dumps(path, ensure_ascii=not path.isprintable())
