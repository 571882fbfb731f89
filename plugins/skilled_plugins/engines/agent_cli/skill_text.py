"""Finding the text of a SKILL.md in what a tool printed, where lines may be numbered or escaped for JSON."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from skilled.plugin.frontmatter import split_frontmatter

_ESCAPE = re.compile(r'\\([nrt"\\])')
_UNESCAPED = {"n": "\n", "r": "", "t": "\t"}
OPENING_LINES, OPENING_WIDTH = 3, 80
MAX_PLACES = 100


def printed_lines(output: str) -> list[str]:
    """The lines as they are, and once more without JSON's escapes if there are any."""
    plain = _ESCAPE.sub(lambda escape: _UNESCAPED.get(escape[1], escape[1]), output)
    return [line.rstrip() for line in (output if plain == output else f"{output}\n{plain}").splitlines()]


class SkillText:
    """The lines of one SKILL.md, to be recognised in a tool's output."""

    def __init__(self, data: bytes) -> None:
        text = data.decode("utf-8-sig", errors="replace")
        body = self._body = split_frontmatter(text.lstrip())[1].strip() or text
        self._lines = [line.strip() for line in text.splitlines()]
        self.opening = [line.strip()[:OPENING_WIDTH] for line in body.splitlines() if line.strip()][:OPENING_LINES]
        """The first lines of the instructions."""

    def names(self, skill: str) -> bool:
        """Whether its instructions mention another Skill."""
        return bool(re.search(rf"(?<![\w-]){re.escape(skill)}(?![\w-])", self._body))

    def holds(self, wanted: Sequence[str]) -> bool:
        return _has_all(self._lines, wanted)

    def places_in(self, lines: Sequence[str]) -> Iterator[int]:
        """Where the opening begins among printed lines."""
        if self.opening and _has_all(lines, self.opening):
            yield from _places(lines, self.opening[0])

    def fit(self, lines: Sequence[str], place: int, anchor: str) -> int:
        """How many of its lines were printed where they belong, if its line with `anchor` was printed at `place`."""
        return max(
            sum(
                bool(line) and 0 <= at < len(lines) and lines[at].endswith(line)
                for at, line in enumerate(self._lines, place - start)
            )
            for start in _places(self._lines, anchor)
        )


def _has_all(lines: Sequence[str], wanted: Sequence[str]) -> bool:
    return all(any(each in line for line in lines) for each in wanted)


def _places(lines: Sequence[str], wanted: str) -> Iterator[int]:
    return islice((number for number, line in enumerate(lines) if wanted in line), MAX_PLACES)
