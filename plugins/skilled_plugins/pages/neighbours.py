"""The pictures and style sheets that a file refers to."""

import posixpath
from typing import NamedTuple
from urllib.parse import unquote

from skilled.contract.tree import File, Tree

PICTURES = {
    **{f".{name}": f"image/{name}" for name in ("avif", "bmp", "gif", "jpeg", "png", "webp")},
    ".ico": "image/x-icon",
    ".jpg": "image/jpeg",
    ".svg": "image/svg+xml",
}


def extension(name: str) -> str:
    return posixpath.splitext(name)[1].lower()


def picture_type(name: str) -> str | None:
    """The media type of a file that is named as a picture which browsers show."""
    return PICTURES.get(extension(name))


class Neighbours(NamedTuple):
    """The files that the one at `path` may refer to. Nothing is looked for anywhere else."""

    files: Tree
    path: str

    def find(self, address: str) -> tuple[str, File] | None:
        name = unquote(address.partition("#")[0].partition("?")[0])
        path = posixpath.normpath(posixpath.join(posixpath.dirname(self.path), name)).lstrip("/")
        return (path, file) if (file := self.files.get(path)) and file.regular else None
