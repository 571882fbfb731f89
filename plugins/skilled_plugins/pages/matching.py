"""Finding what two sequences share. difflib alone can take minutes on a long file, so it gets only short stretches."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

SHORT_STRETCH = 60 * 60
"""The product of its two lengths."""
MOST_DEPTH = 4


class Edit(NamedTuple):
    """The places in the old sequence that gave way to those in the new."""

    old: range
    new: range


def edits(old: Sequence[str], new: Sequence[str]) -> list[Edit]:
    """What turns one sequence into the other, in order."""
    return list(_edits(old, new, Edit(range(len(old)), range(len(new))), MOST_DEPTH))


def _edits(old: Sequence[str], new: Sequence[str], stretch: Edit, depth: int) -> Iterator[Edit]:
    before, after = stretch
    start = _shared(old, before, new, after)
    end = _shared(old, before[start:][::-1], new, after[start:][::-1])
    before, after = before[start : len(before) - end], after[start : len(after) - end]
    ours, theirs = old[before.start : before.stop], new[after.start : after.stop]
    if not (ours and theirs and depth):
        yield from [Edit(before, after)] * bool(ours or theirs)
    elif len(ours) * len(theirs) <= SHORT_STRETCH:
        steps = SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes()
        yield from (Edit(before[a:b], after[c:d]) for kind, a, b, c, d in steps if kind != "equal")
    elif anchors := _anchors(ours, theirs):
        for (a, c), (b, d) in zip([(-1, -1), *anchors], [*anchors, (len(ours), len(theirs))], strict=True):
            if b > a + 1 or d > c + 1:
                yield from _edits(old, new, Edit(before[a + 1 : b], after[c + 1 : d]), depth - 1)
    else:
        yield Edit(before, after)


def _shared(old: Sequence[str], before: range, new: Sequence[str], after: range) -> int:
    """How many of these places hold the same on both sides, from the first on."""
    differing = (number for number, (a, b) in enumerate(zip(before, after, strict=False)) if old[a] != new[b])
    return next(differing, min(len(before), len(after)))


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """Places that match, in order. Items that each side has equally often are paired, the unique ones if any."""
    in_old, in_new = Counter(old), Counter(new)
    equally_often = {item for item, times in in_old.items() if in_new[item] == times}
    chosen = {item for item in equally_often if in_old[item] == 1} or equally_often
    if not chosen and len(old) == len(new):
        return [(place, place) for place, item in enumerate(old) if new[place] == item]
    places: dict[str, list[int]] = {item: [] for item in chosen or in_new}
    for place in reversed(range(len(new))):
        places.get(new[place], []).append(place)
    return _longest_rising([(place, places[item].pop()) for place, item in enumerate(old) if places.get(item)])


def _longest_rising(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The most pairs whose second places rise, as their first do."""
    ends: list[int] = []
    lengths = []
    for _, place in pairs:
        lengths.append(length := bisect_left(ends, place))
        ends[length : length + 1] = [place]
    chain: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - len(chain) - 1:
            chain.append(pair)
    return chain[::-1]
