"""A case on its way from another tool's format to ours."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from skilled.contract.fingerprints import first_few
from skilled.plugin.block import regex

CaseData = dict[str, Any]
LONGEST_ID_BYTES = 160  # A file name has 255, and needs room for a number and an extension.
_RESERVED = re.compile(r"(result|benchmark|verdict|report)\.\w+", re.IGNORECASE)


@dataclass
class CaseDraft:
    """A case while its keys are being converted."""

    name: str
    prompt: str
    title: str = ""
    notes: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    copied: dict[str, Path] = field(default_factory=dict)
    inline: dict[str, str] = field(default_factory=dict)
    constraints: CaseData = field(default_factory=dict)
    criteria: list[str] = field(default_factory=list)
    success: list[CaseData] = field(default_factory=list)
    failure: list[CaseData] = field(default_factory=list)
    should_trigger: bool | None = None
    losses: list[str] = field(default_factory=list)
    """What was not carried over as it was."""
    remarks: list[str] = field(default_factory=list)
    """Smaller losses, which the tests' own tool has too or which `validate` reports. Only `import` lists them."""
    obstacles: list[str] = field(default_factory=list)
    """Why running the case would not test what its author meant."""
    lost_a_check: bool = False

    @property
    def is_judged(self) -> bool:
        return bool(self.criteria or self.success or self.failure)

    def lose_check(self, message: str) -> None:
        self.lost_a_check = True
        self.losses.append(message)

    def match(self, pattern: str, wanted: bool) -> None:
        """Add a rule that the reply matches a pattern, or does not. Raises ValueError if RE2 does not take it."""
        regex(pattern)
        self.success.append({"output_matches": {"all" if wanted else "not": [pattern]}})


class ConvertedCase(NamedTuple):
    """A case as the data of a case file, with what was lost and what keeps it from running."""

    id: str
    data: CaseData
    losses: Sequence[str]
    obstacles: Sequence[str]
    remarks: Sequence[str] = ()


def finish(drafts: Sequence[CaseDraft], path_of: Callable[[Path], str]) -> list[ConvertedCase]:
    """The cases that drafts become, with distinct ids.

    `path_of` spells an input file's path as the suite will name it.
    """
    cases = [case for draft in drafts for case in _cases(draft, path_of)]
    ids = _distinct([case.id for case in cases])
    return [case._replace(id=name, data={"id": name, **case.data}) for name, case in zip(ids, cases, strict=True)]


def _cases(draft: CaseDraft, path_of: Callable[[Path], str]) -> Iterator[ConvertedCase]:
    """One case, or two for a draft with both checks and a trigger, since a trigger test takes no judge."""
    name, trigger = _folder_name(draft.name), {"should_trigger": draft.should_trigger}
    context = {"copy_files": {place: path_of(path) for place, path in draft.copied.items()}, "files": draft.inline}
    title = "" if draft.title == name else draft.title
    about = _filled({"title": title, "description": "\n\n".join(draft.notes), "tag": draft.tags})
    task = _filled({"input": {"prompt": draft.prompt}, "context": _filled(context), "constraints": draft.constraints})
    if draft.is_judged:
        yield ConvertedCase(name, about | task | _judges(draft), draft.losses, draft.obstacles, draft.remarks)
        if draft.should_trigger is not None:
            yield ConvertedCase(f"{name}-trigger", task | trigger, (), draft.obstacles)
    elif draft.should_trigger is not None:
        yield ConvertedCase(name, about | task | trigger, draft.losses, draft.obstacles, draft.remarks)
    else:
        unchecked = ["no check is left, so it would always pass"] if draft.lost_a_check else []
        yield ConvertedCase(name, about | task, draft.losses, [*draft.obstacles, *unchecked], draft.remarks)


def _filled(data: CaseData) -> CaseData:
    return {key: value for key, value in data.items() if value}


def _judges(draft: CaseDraft) -> CaseData:
    rules = _filled({"success": draft.success, "failure": draft.failure})
    judges: CaseData = {"rules": {"type": "rule_based", **rules}} if rules else {}
    if draft.criteria:
        # The default threshold would pass a case that misses one of its author's expectations.
        criteria = list(dict.fromkeys(draft.criteria))
        judges["criteria"] = {"type": "agent_judge", "pass_threshold": 1, "criteria": criteria}
    if len(judges) == 1:
        return {"judge": judges.popitem()[1]}
    return {"judges": [{"id": name, **judge} for name, judge in judges.items()]}


def _folder_name(text: str) -> str:
    """A name that a folder can have. Letters and digits of any script stay."""
    text = unicodedata.normalize("NFC", text[:LONGEST_ID_BYTES])
    kept = "".join(char if char in "._-" or unicodedata.category(char)[0] in "LMN" else " " for char in text)
    name = "-".join(kept.split()).encode()[:LONGEST_ID_BYTES].decode(errors="ignore").strip("._-")
    return f"eval-{name}" if _RESERVED.fullmatch(name) else name or "eval"


def _distinct(names: Sequence[str]) -> Iterator[str]:
    """The names, with repeats numbered around those that others have by right. Some file systems ignore case."""
    taken, uses = {name.casefold() for name in names}, Counter[str]()
    for name in names:
        uses[key := name.casefold()] += 1
        if uses[key] == 1:
            yield name
            continue
        while f"{key}-{uses[key]}" in taken:
            uses[key] += 1
        taken.add(f"{key}-{uses[key]}")
        yield f"{name}-{uses[key]}"


def by_message(found: Iterable[tuple[str, Sequence[str]]]) -> list[str]:
    """Each message once, after the cases that it concerns."""
    return [f"{first_few(ids)}: {message}" for message, ids in cases_by_message(found).items()]


def cases_by_message(found: Iterable[tuple[str, Sequence[str]]]) -> dict[str, list[str]]:
    cases: dict[str, list[str]] = {}
    for case_id, messages in found:
        for message in dict.fromkeys(messages):
            cases.setdefault(message, []).append(case_id)
    return cases
