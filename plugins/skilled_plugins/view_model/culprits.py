"""The edits that caused a regression, as every format shows them."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from skilled.contract.folders import VERDICT
from skilled.contract.verdict import Culprit, Verdict
from skilled_plugins.wording import count, excerpt

MOST_LINES, LONGEST_LINE = 40, 1000
_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")

Kind = Literal["same", "removed", "added", "gap"]
SIGNS: dict[Kind, str] = {"same": " ", "removed": "-", "added": "+", "gap": "#"}


class CulpritLine(NamedTuple):
    """A line of an edit, or a remark. Only one that is in the file now has a number."""

    kind: Kind
    number: int
    text: str

    @property
    def pieces(self) -> list[tuple[str, bool]]:
        """Its text as a page shows a line of a diff, with no word marked."""
        return [(self.text, False)]

    def __str__(self) -> str:
        return f"{SIGNS[self.kind]} {self.text}".rstrip()


class CulpritView(NamedTuple):
    """One edit: where it is, what the trials showed, and its first lines."""

    title: str
    confirmed: bool
    summary: str
    lines: list[CulpritLine]

    @property
    def diff(self) -> str:
        return "\n".join(map(str, self.lines))


def culprit_views(verdict: Verdict | None) -> list[CulpritView]:
    return [*map(culprit_view, verdict.culprits if verdict else ())]


def culprit_view(culprit: Culprit) -> CulpritView:
    lines = first_lines(culprit.diff, MOST_LINES, VERDICT, names_files=bool(culprit.other_files))
    title = f"{'Cause' if culprit.confirmed else 'Possible cause, not confirmed'}: {culprit.place}"
    return CulpritView(title, culprit.confirmed, culprit.summary, lines)


def first_lines(patch: str, most: int, whole_in: str, names_files: bool = True) -> list[CulpritLine]:
    """The start of a patch. If there is more, the last line names the file that has it all."""
    lines = list(_patch_lines(patch, names_files))
    if rest := len(lines[most:]):
        lines[most:] = [CulpritLine("gap", 0, f"and {count(rest, 'more line')}, in {whole_in}")]
    return lines


def _patch_lines(patch: str, names_files: bool) -> Iterator[CulpritLine]:
    """A hunk's header says how many lines it has, so a line of the file cannot pass for a header."""
    old_left = new_left = number = 0
    follows_hunk, names = False, list[str]()
    for line in patch.split("\n")[:-1]:
        sign, text = line[:1], excerpt(line[1:].removesuffix("\r"), LONGEST_LINE)
        if sign in ("#", "\\"):
            yield CulpritLine("gap", 0, text.strip())
        elif old_left > 0 or new_left > 0:
            yield CulpritLine(
                "removed" if sign == "-" else "added" if sign == "+" else "same", number * (sign != "-"), text
            )
            old_left, new_left, number = old_left - (sign != "+"), new_left - (sign != "-"), number + (sign != "-")
        elif hunk := _HUNK.match(line):
            old_left, number, new_left = (int(hunk[group] or 1) for group in (2, 3, 4))
            if label := names[-1] if names and names_files else "…" * follows_hunk:
                yield CulpritLine("gap", 0, label)
            follows_hunk, names = True, []
        elif line[4:] != "/dev/null":
            names.append(re.sub(r"^(\"?)[ab]/", r"\1", line[4:].strip()))
