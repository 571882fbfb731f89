"""Which cases are held out from the search."""

from collections.abc import Iterable
from hashlib import sha256
from typing import Literal, NamedTuple

HELD_OUT_SHARE = 0.4

Kind = Literal["task", "should_trigger", "should_not_trigger", "sibling"]


class SuiteCase(NamedTuple):
    """A case as the split sees it. One of the kind `sibling` is another Skill's prompt, which this must not take."""

    id: str
    kind: Kind = "task"
    tagged: bool = False
    """Its author has held it out."""


class Split(NamedTuple):
    """The ids of the cases on each side."""

    working: tuple[str, ...]
    held_out: tuple[str, ...]
    must_not_fire: frozenset[str] = frozenset()


def split(cases: Iterable[SuiteCase]) -> Split:
    """Of each kind, hold out the tagged cases, or if there are none the two fifths whose ids have the lowest hashes.

    So the order of the cases does not matter, and adding or removing an untagged case moves at most one other.
    """
    ranked = sorted(cases, key=lambda case: sha256(case.id.encode(errors="surrogatepass")).digest())
    held_out: set[str] = set()
    for kind in {case.kind for case in ranked}:
        alike = [case for case in ranked if case.kind == kind]
        chosen = [case for case in alike if case.tagged] or alike[: round(HELD_OUT_SHARE * len(alike))]
        held_out.update(case.id for case in chosen)
    return Split(
        working=tuple(case.id for case in ranked if case.id not in held_out),
        held_out=tuple(case.id for case in ranked if case.id in held_out),
        must_not_fire=frozenset(case.id for case in ranked if case.kind in ("should_not_trigger", "sibling")),
    )
