"""The ways to look at one file: its changes, a preview, its source, and a download."""

from dataclasses import dataclass, field
from functools import lru_cache

from markupsafe import Markup

from skilled.contract.tree import File, Tree
from skilled.plugin.files import MIB
from skilled_plugins.pages.diff import Diff, diff
from skilled_plugins.pages.formatting import code, markdown
from skilled_plugins.pages.neighbours import Neighbours, extension, picture_type
from skilled_plugins.pages.room import FORMATTING_COST, LONGEST_TEXT, Room
from skilled_plugins.pages.templating import part
from skilled_plugins.previews import Part, UnreadableDocument, is_document, read_document
from skilled_plugins.previews.content import Picture, as_text, column_name
from skilled_plugins.previews.documents import MOST_BYTES, TOO_LARGE
from skilled_plugins.previews.plain import decoded, table_of
from skilled_plugins.wording import count, excerpt

LONGEST_READ_BYTES = 4 * MIB
SHORTEST_DIFF = 1500
DOCUMENT_COST = 20_000
"""What reading a document counts as, in characters, since it takes time however little it holds."""
MOST_ROWS, MOST_COLUMNS = 500, 50
NO_PREVIEW = "The page has no room for a preview."


@dataclass
class ShownFile:
    """A file in a list. `views` are by the name of their button, and the first is shown at first."""

    path: str
    state: str
    size: str = ""
    changes: Diff | None = None
    views: dict[str, Markup] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    download: str | None = None


@dataclass
class FileViews:
    """Shows files within some room. `limit` is the length to which a text is cut, and `files` lie beside them."""

    room: Room
    limit: int
    files: Tree
    place: str = "the trial's folder"

    def of_work(self, path: str, original: File | None, file: File | None) -> ShownFile:
        """A file that an agent wrote or deleted. Older runs have no originals, so none is called new."""
        if not file:
            return ShownFile(path, "deleted")
        return self._shown(path, "edited" if original else "written", original, file)

    def of_versions(self, path: str, before: File | None, after: File | None) -> ShownFile:
        """A file of which at least one version is there."""
        if after:
            return self._shown(path, "edited" if before else "added", before, after)
        shown = ShownFile(path, "deleted")
        if before and before.regular and (old := _text(before)):
            self._add_changes(shown, old, "")
        return shown

    def _shown(self, path: str, state: str, before: File | None, file: File) -> ShownFile:
        if not file.regular:
            text = excerpt(file.data.decode(errors="replace"), 1000)
            notes = {"folder": "An empty folder.", "link": f"A link to {text}", "listed": f"Not kept: {text}"}
            return ShownFile(path, state, notes=[notes[file.kind]])
        shown = ShownFile(path, state, _size(file.size))
        before = before if before and before.regular else None
        if before and before.same_content(file):
            shown.notes.append("Only its permissions changed.")
            before = None
        if is_document(path):
            self._add_document(shown, before, file)
        else:
            self._add_plain(shown, before, file)
        # Downloads of text must not use up the room that pictures need.
        has_source = "Source" in shown.views
        if not has_source or self.room.take(min(file.size, LONGEST_TEXT)):
            shown.download = self.room.publish(file)
        if not shown.download and (not has_source or file.size > self.limit):
            shown.notes.append(f"The page has no room for all of it. It is in {self.place}.")
        return shown

    def _add_plain(self, shown: ShownFile, before: File | None, file: File) -> None:
        text, path = _text(file), shown.path
        if max(file.size, before.size if before else 0) > LONGEST_READ_BYTES and text is not None:
            shown.notes.append(
                f"Only the first {_size(LONGEST_READ_BYTES)} are read{', so there is no diff' * bool(before)}."
            )
        elif before and text is not None and (old := _text(before)) is not None:
            self._add_changes(shown, old, text)
        if picture_type(path):
            versions = {
                "Preview": self._picture(path, file, path),
                "Before": before and self._picture(path, before, path),
            }
            shown.views |= {name: picture for name, picture in versions.items() if picture}
        elif text and text.strip() and (make := _PREVIEWS.get(extension(path))):
            self._add_preview(shown, make(self, shown, text))
        if text:
            source = excerpt(text, self.limit)
            coloured = len(text) <= self.limit and self.room.formatted(source, lambda it: code(it, extension(path)[1:]))
            shown.views["Source"] = _pre(coloured or source)

    def _add_changes(self, shown: ShownFile, old: str, new: str) -> None:
        if old == new:
            shown.notes.append("Its text is the same as before.")
        else:
            shown.changes = diff(old, new, max(self.limit, SHORTEST_DIFF))
            shown.views["Changes"] = part("diff.html", diff=shown.changes)

    def _add_preview(self, shown: ShownFile, preview: Markup | None) -> None:
        if preview:
            shown.views["Preview"] = preview
        else:
            shown.notes.append(NO_PREVIEW)

    def _markdown(self, shown: ShownFile, text: str) -> Markup | None:
        prose = self.room.formatted(
            text, lambda it: markdown(it, Neighbours(self.files, shown.path), self.room.publish)
        )
        return prose and Markup('<div class="prose">{}</div>').format(prose)

    def _table(self, shown: ShownFile, text: str) -> Markup | None:
        """A long table shows its first rows."""
        longest = min(self.limit // 2, self.room.left // (2 * FORMATTING_COST))
        start = text if len(text) <= longest else text[:longest].rpartition("\n")[0]
        table = table_of(start)
        return self.room.formatted(
            start, lambda _: self._document([Part("body", "", [table])], start is text) if table else None
        )

    def _web_page(self, shown: ShownFile, text: str) -> Markup | None:
        from skilled_plugins.pages.web_page import inert_page

        page = self.room.take(min(len(text), DOCUMENT_COST)) and inert_page(text, Neighbours(self.files, shown.path))
        if not (page and (name := self.room.publish(File(page.encode())))):
            return None
        shown.notes.append("The page is shown without its scripts, links or anything from the network.")
        return Markup('<iframe sandbox data-file="{}" title="{}"></iframe>').format(name, shown.path)

    def _add_document(self, shown: ShownFile, before: File | None, file: File) -> None:
        if not self.room.take(DOCUMENT_COST):
            shown.notes.append(NO_PREVIEW)
            return
        # Drawing pages takes time, which is wasted on a page that has no room left even for a small file.
        parts = _read(shown.path, file, pictures=file.size > MIB or bool(self.room.publish(file)))
        if isinstance(parts, str):
            shown.notes.append(f"There is no preview, because {parts}")
            return
        text = as_text(parts)
        if before and not isinstance(old := _read(shown.path, before, pictures=False), str):
            self._add_changes(shown, as_text(old), text)
        preview = self._document(parts)
        self._add_preview(shown, preview if self.room.take(len(preview)) else None)
        shown.views["Text"] = _pre(excerpt(text, self.limit))

    def _document(self, parts: list[Part], is_whole: bool = True) -> Markup:
        def picture(each: Picture) -> Markup | None:
            return self._picture(each.name, File(each.data), each.description or "A picture") if each.data else None

        limits = {"most_rows": MOST_ROWS, "most_columns": MOST_COLUMNS}
        return part("document.html", parts=parts, is_whole=is_whole, picture=picture, column_name=column_name, **limits)

    def _picture(self, name: str, file: File, description: str) -> Markup | None:
        if not ((media_type := picture_type(name)) and (published := self.room.publish(file))):
            return None
        return Markup('<img data-file="{}" data-type="{}" alt="{}">').format(published, media_type, description)


_PREVIEWS = {
    **dict.fromkeys((".md", ".markdown"), FileViews._markdown),
    **dict.fromkeys((".csv", ".tsv"), FileViews._table),
    **dict.fromkeys((".html", ".htm"), FileViews._web_page),
}


def _text(file: File) -> str | None:
    with file.open() as stream:
        start = stream.read(8000)
        return None if decoded(start) is None else decoded(start + stream.read(LONGEST_READ_BYTES - len(start)))


def _read(path: str, file: File, pictures: bool) -> list[Part] | str:
    """A document's parts, or why there are none."""
    return TOO_LARGE if file.size > MOST_BYTES else _read_once(path, File(file.data), pictures)


@lru_cache(maxsize=4)
def _read_once(path: str, file: File, pictures: bool) -> list[Part] | str:
    """A case's trials share the original of a document that they edit."""
    try:
        return read_document(path, file.data, pictures)
    except UnreadableDocument as error:
        return str(error)


def _pre(text: str) -> Markup:
    return Markup("<pre>\n{}</pre>").format(text)


def _size(size: int) -> str:
    return (
        count(size, "byte") if size < 10_000 else f"{size / 1024:,.0f} KiB" if size < MIB else f"{size / MIB:,.1f} MiB"
    )
