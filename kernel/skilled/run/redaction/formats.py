"""Telling a packed file, such as an archive or a PDF, by its first bytes."""

import re

from skilled.contract.file import File

HEAD_BYTES = 512
FORMATS = re.compile(
    rb"(?P<gzip>\x1f\x8b\x08)|(?P<bzip2>BZh\d1AY)|(?P<xz>\xfd7zXZ\0)"
    rb"|(?P<zlib>x[\x01\x9c\xda]|x\^.{0,99}?[\0-\x08])"
    rb"|(?P<zip>(#![^\n]*\n)?PK\x03\x04)|(?P<png>\x89PNG\r\n)|(?P<pdf>%PDF-)"
    rb"|(?P<pack>PACK\0\0\0[\2\3])|(?P<bundle># v\d git bundle\n)|(?P<blob>blob \d+\0)"
    rb"|(?P<tar>.{257}ustar[ \0])|(?P<other>\x28\xb5\x2f\xfd|7z\xbc\xaf\x27\x1c|Rar!\x1a\x07|\x04\x22\x4d\x18)",
    re.DOTALL,
)


def is_packed(file: File) -> bool:
    if isinstance(file.content, bytes):
        return bool(FORMATS.match(file.content))
    with file.open() as stream:
        return bool(FORMATS.match(stream.read(HEAD_BYTES)))
