"""The change to a file, in the form that `git apply` takes."""

import re
from collections.abc import Iterator, Sequence

from skilled.contract.tree import File, display_name
from skilled_plugins.pages.matching import Edit, edits

CONTEXT = 3
MODES = {"file": "100644", "executable": "100755", "link": "120000"}
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def lines_of(file: File | None) -> list[str] | None:
    """With their endings, or None if it is not text. A file that is absent has none."""
    try:
        text = file.data.decode() if file else ""
    except UnicodeDecodeError:
        return None
    return None if "\0" in text else _LINE.findall(text)


def unified_diff(path: str, before: File | None, after: File | None) -> str:
    """None is a file that is not there. Of a binary file it says only that it differs."""
    if before and after and before.regular != after.regular:
        return unified_diff(path, before, None) + unified_diff(path, None, after)
    return "".join(_lines(display_name(path), before, after)) if before != after else ""


def _lines(path: str, before: File | None, after: File | None) -> Iterator[str]:
    old_name, new_name = (_quoted(f"{side}/{path}") for side in "ab")
    yield f"diff --git {old_name} {new_name}\n"
    was, now = (file and MODES[file.kind] for file in (before, after))
    if was != now:
        yield f"old mode {was}\nnew mode {now}\n" if was and now else f"{'new' if now else 'deleted'} file mode {was or now}\n"
    old_name, new_name = old_name if before else "/dev/null", new_name if after else "/dev/null"
    old, new = lines_of(before), lines_of(after)
    if old is None or new is None:
        if not (before and after and before.same_content(after)):
            yield f"Binary files {old_name} and {new_name} differ\n"
    elif found := edits(old, new):
        yield f"--- {old_name}\n+++ {new_name}\n"
        for near in _near_each_other(found):
            yield from _hunk(old, new, near)


def _quoted(name: str) -> str:
    escaped = re.sub(r'[\0-\x1f"\\]', lambda found: f"\\{ord(found[0]):03o}", name)
    return name if escaped == name else f'"{escaped}"'


def _near_each_other(found: Sequence[Edit]) -> list[list[Edit]]:
    groups = [[found[0]]]
    for edit in found[1:]:
        if edit.old.start - groups[-1][-1].old.stop > 2 * CONTEXT:
            groups.append([])
        groups[-1].append(edit)
    return groups


def _hunk(old: Sequence[str], new: Sequence[str], near: Sequence[Edit]) -> Iterator[str]:
    above, below = min(near[0].old.start, CONTEXT), min(len(old) - near[-1].old.stop, CONTEXT)
    was, now = (range(near[0][side].start - above, near[-1][side].stop + below) for side in (0, 1))
    yield f"@@ -{was.start + bool(was)},{len(was)} +{now.start + bool(now)},{len(now)} @@\n"
    done = was.start
    for edit in near:
        yield from _marked(" ", old[done : edit.old.start])
        yield from _marked("-", old[edit.old.start : (done := edit.old.stop)])
        yield from _marked("+", new[edit.new.start : edit.new.stop])
    yield from _marked(" ", old[done : was.stop])


def _marked(mark: str, lines: Sequence[str]) -> Iterator[str]:
    return (mark + line + "\n\\ No newline at end of file\n" * (not line.endswith("\n")) for line in lines)
