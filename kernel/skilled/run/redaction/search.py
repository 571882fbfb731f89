"""Telling whether a file's bytes hold a known credential: as it is, in UTF-16, or broken over lines."""

import os
from collections.abc import Collection

from skilled.contract.file import File, windows
from skilled.plugin.secret_files import LONGEST
from skilled.run.redaction.wrapped import pieces_in, signs_of


class Search:
    """A search for some credentials."""

    def __init__(self, secrets: Collection[str]) -> None:
        self._signs = {secret: [*map(os.fsencode, signs)] for secret, signs in signs_of(secrets).items()}
        self._unbroken = [os.fsencode(secret) for secret in secrets if secret not in self._signs]
        # Less its outer zero, ASCII is the same in both orders of bytes.
        orders = ("utf-16-le", "utf-16-be")
        self._wide = {secret.encode(order, "replace").strip(b"\0") for secret in secrets for order in orders}
        # A delta may copy the start or the end of a credential from a placeholder in another version of the file.
        whole = (os.fsencode(secret) for secret in secrets)
        self._middles = [each[len(each) // 2 :][: max(len(each) // 4, 8)] for each in whole if len(each) >= 16]

    def finds_in(self, file: File) -> bool:
        return any(self.finds(window) for _, window in windows(file.chunks(), LONGEST))

    def finds(self, window: bytes, is_delta: bool = False) -> bool:
        """`is_delta` says that it is only what git added to another version of a file."""
        wanted = [*self._unbroken, *(self._wide if b"\0" in window else ()), *(self._middles if is_delta else ())]
        if any(map(window.__contains__, wanted)):
            return True
        likely = [secret for secret, signs in self._signs.items() if any(map(window.__contains__, signs))]
        if any(os.fsencode(secret) in window for secret in likely):
            return True
        return bool(likely) and any(pieces_in(os.fsdecode(window), likely))
