"""The pictures that go to a judge with its prompt."""

import re
import struct
from typing import Literal

from skilled.contract.file import SentPicture
from skilled.contract.tree import File
from skilled_plugins.graders.agent_judge.files import NotSent

MAX_PICTURES = 8
MAX_PICTURE_BYTES = 3_000_000  # Eight of these in base64 fit a request to Anthropic.
MAX_SIDE_PIXELS = 8000
MediaType = Literal["image/png", "image/jpeg", "image/gif", "image/webp"]
_SIGNATURES: dict[MediaType, bytes] = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}
_ENDS = {"image/png": b"IEND", "image/jpeg": b"\xff\xd9", "image/gif": b";"}


def media_type(file: File) -> MediaType | None:
    """By its content. None for a file that is no picture which a model takes."""
    with file.open() as stream:
        start = stream.read(16)
    return next((kind for kind, sign in _SIGNATURES.items() if re.match(sign, start)), None)


def add_picture(sent: list[SentPicture], name: str, file: File) -> None:
    """Raises `NotSent` for one over which a provider would refuse the whole request."""
    if not (kind := media_type(file)):
        raise NotSent("it is not a valid PNG, JPEG, GIF or WebP picture")
    if file.size > MAX_PICTURE_BYTES or len(sent) >= MAX_PICTURES:
        raise NotSent(f"the limit is {MAX_PICTURES} pictures of {MAX_PICTURE_BYTES:,} bytes each")
    if _ENDS.get(kind, b"") not in (data := file.data)[24:] or len(data) < 26:
        raise NotSent("it is damaged")
    if kind == "image/png" and max(struct.unpack(">II", data[16:24])) > MAX_SIDE_PIXELS:
        raise NotSent(f"the limit is {MAX_SIDE_PIXELS:,} pixels a side")
    sent.append(SentPicture(name, kind, data))
