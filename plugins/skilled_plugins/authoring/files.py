"""Writing YAML for people to edit, and adding files without harming any."""

import os
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import yaml

from skilled.contract.fingerprints import first_few
from skilled.errors import SkilledError
from skilled.plugin.block import UnquotedScalar
from skilled.plugin.documents import display_path

WIDTH = 100


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    """Blocks where they are exact. Whatever an editor would hide, or take for a line break, is escaped."""
    if not text.replace("\n", "").isprintable():
        style = '"'
    else:
        style = "|" if "\n" in text else ">" if len(text) > WIDTH and " " in text else ""
    return dumper.represent_scalar("tag:yaml.org,2002:str", str(text), style or None)


_Dumper.add_multi_representer(str, _text)
_Dumper.add_representer(str, _text)


class _Rewriter(_Dumper):
    """For data that was read from YAML: a number or a boolean that had no quotes gets none."""


def _unquoted(dumper: _Rewriter, text: UnquotedScalar) -> yaml.Node:
    tag = dumper.resolve(yaml.ScalarNode, text, (True, False))
    return dumper.represent_scalar(tag, str(text)) if tag.endswith(("bool", "int", "float")) else _text(dumper, text)


_Rewriter.add_representer(UnquotedScalar, _unquoted)


def to_yaml(data: Mapping[str, Any], keeps_unquoted: bool = False) -> str:
    dumper = _Rewriter if keeps_unquoted else _Dumper
    text = yaml.dump(data, Dumper=dumper, allow_unicode=True, sort_keys=False, width=WIDTH)
    # PyYAML leaves those that reorder a line or take no room. `_text` has put them all between double quotes.
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def comments(lines: Iterable[str]) -> str:
    return "".join(f"# {''.join(char if char.isprintable() else ' ' for char in line)}\n" for line in lines)


def require_absent(paths: Iterable[Path], advice: str = "") -> None:
    if there := [display_path(path) for path in paths if os.path.lexists(path)]:
        verb = "exists" if len(there) == 1 else "exist"
        raise SkilledError(f"{first_few(there)} already {verb}, so nothing was written. {advice}".strip())


@contextmanager
def creating(files: Mapping[Path, str]) -> Iterator[None]:
    """Write new files, and take them all back if that or the body fails.

    A kill leaves none half-written and the first absent, and the same call then writes the rest.
    """
    if any(map(is_half_created, files)):
        files = {path: text for path, text in files.items() if not holds(path, text)}
    require_absent(files)
    with ExitStack() as undo:
        for parent in {path.parent for path in files}:
            for folder in reversed([folder for folder in (parent, *parent.parents) if not folder.is_dir()]):
                folder.mkdir()
                undo.callback(folder.rmdir)
        for path, text in files.items():
            _draft_of(path).unlink(missing_ok=True)
            with _draft_of(path).open("xb") as file:
                undo.callback(_draft_of(path).unlink, missing_ok=True)
                file.write(text.encode())
        for path in reversed([*files]):
            require_absent([path])  # Where letter case does not matter, it may be one that was just written.
            undo.callback(path.unlink, missing_ok=True)
            _draft_of(path).rename(path)
        yield
        undo.pop_all()


def is_half_created(path: Path) -> bool:
    """Whether `creating` was killed before it had put this file in its place."""
    return os.path.lexists(_draft_of(path))


def holds(path: Path, text: str) -> bool:
    """Whether a file is there with exactly this text."""
    return os.path.isfile(path) and path.read_bytes() == text.encode()


def _draft_of(path: Path) -> Path:
    return path.with_name(f".skilled-{zlib.crc32(os.fsencode(path.name)):08x}.tmp")
