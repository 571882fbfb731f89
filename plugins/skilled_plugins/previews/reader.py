"""The process that reads documents for documents.py, within limits that the operating system holds it to."""

import io
import pickle
import resource
import signal
import sys
import zipfile
from contextlib import suppress
from importlib import import_module

from skilled_plugins.previews.content import DamagedDocument, Part, Picture, UnreadableDocument, within_limits
from skilled_plugins.previews.documents import MOST_BYTES, MOST_MEMORY_BYTES, NEEDS_EXTRA, TOO_LARGE


def main() -> None:
    with suppress(ValueError):  # The system's own limit is lower, or it takes none.
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY_BYTES, MOST_MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    while True:
        try:
            format, data, pictures, seconds = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        signal.setitimer(signal.ITIMER_PROF, seconds)
        pickle.dump(_read(format, data, pictures), answers)
        answers.flush()


def _read(format: str, data: bytes, pictures: bool) -> list[Part] | UnreadableDocument:
    try:
        if format != "pdf":
            _check_archive(data)
        parts = list(within_limits(import_module(f"skilled_plugins.previews.{format}").read(data, pictures)))
    except UnreadableDocument as error:
        return error
    except ImportError:
        return UnreadableDocument(NEEDS_EXTRA)
    except MemoryError:
        raise
    except Exception as error:  # Each library has its own ways to refuse a file.
        return DamagedDocument(f"it is not a valid {format} file ({str(error)[:200] or type(error).__name__})")
    _drop_pictures_past(MOST_BYTES if pictures else 0, parts)
    return parts


def _check_archive(data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
            raise UnreadableDocument(f"{TOO_LARGE} when it is unpacked")


def _drop_pictures_past(room: int, parts: list[Part]) -> None:
    """A document may show one picture any number of times."""
    for block in (block for part in parts for block in part.blocks if isinstance(block, Picture)):
        if (room := room - len(block.data)) < 0:
            block.data = b""


if __name__ == "__main__":
    main()
