"""What the goal `shorter` found out about each part of a Skill, and that in words."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from skilled.contract.fingerprints import first_few
from skilled.contract.usage import Count, Record
from skilled_plugins.wording import count

Finding = Literal["needed", "in_doubt", "mentioned", "not_needed", "read_but_not_needed", "never_read", "not_checked"]
FINDINGS: dict[Finding, str] = {
    "needed": "needed by",
    "in_doubt": "may be needed by",
    "mentioned": "text that stays refers to it",
    "not_needed": "no case was seen to need it (untested, or dead weight)",
    "read_but_not_needed": "opened, but no case was seen to need it (no check tests it, or dead weight)",
    "never_read": "no trial opened it (untested)",
    "not_checked": "no case was seen to need it, but that is not confirmed",
}


class PartFinding(Record):
    """A section of SKILL.md or a reference file, and whether the cases need it."""

    name: str
    kind: Literal["section", "file"]
    line: int | None = None
    """Where a section's text starts in SKILL.md."""
    tokens: Count
    """An estimate."""
    is_cut: bool = False
    finding: Finding
    cases: list[str] = Field(default_factory=list)
    """Those that need it, or with `in_doubt` the one that may."""
    likely_cases: list[str] = Field(default_factory=list)
    """Others that probably need it."""


class Saving(Record):
    """Estimated tokens before and after a cut."""

    before: Count
    after: Count


class Shortening(Record):
    """The parts of a Skill and, if a cut is proposed, what that saves and may lose."""

    parts: list[PartFinding] = Field(default_factory=list)
    loaded_tokens: Saving | None = None
    """Of SKILL.md, which the agent reads whenever it uses the Skill."""
    on_demand_tokens: Saving | None = None
    """Of the reference files."""
    largest_loss: float | None = None
    """With 95% confidence, the cut loses no more than this of the pass rate on the suite's cases."""
    untraced_cases: list[str] = Field(default_factory=list)
    """They may need kept parts that do not list them."""


def part_table(shortening: Shortening) -> list[list[str]]:
    """The first row is the heading. Empty if nothing is known of the parts."""
    rows = [
        [_title(part), f"{part.tokens:,}", "cut" if part.is_cut else "kept", _why(part)] for part in shortening.parts
    ]
    return [["Part", "Tokens (estimate)", "Fate", "Why"], *rows] if rows else []


def part_lines(shortening: Shortening) -> Iterator[str]:
    """The same as plain lines."""
    for heading, is_cut in (("Cut:", True), ("Kept:", False)):
        if parts := [part for part in shortening.parts if part.is_cut == is_cut]:
            yield heading
            yield from (f"  {_title(part)}, about {count(part.tokens, 'token')}: {_why(part)}" for part in parts)


def _title(part: PartFinding) -> str:
    return part.name if part.line is None else f"{part.name} (line {part.line})"


def _why(part: PartFinding) -> str:
    why = f"{FINDINGS[part.finding]} {first_few(part.cases)}".rstrip()
    return f"{why}; probably by {first_few(part.likely_cases)}" if part.likely_cases else why
