"""What a case's gates and rules require and forbid, as far as their settings tell."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from skilled.contract.text_checks import contains
from skilled.plugin import Case, Grader
from skilled.plugin.block import search

_ANCHOR = re.compile(r"(?<!\[)\^|\$|\\[AzbB]")
_PROHIBITING = re.compile(r"(?:^|_)(?:not|no|never|max|most|limits?|exit)(?:_|$)")
_ON_A_FILE = {"file_contains", "file_matches", "file_json"}
_LIMITS = ("tokens", "output_tokens", "seconds", "cost_usd")


@dataclass
class Demands:
    """The texts that the final reply must and must not have, and the paths that must and must not exist."""

    texts: list[Sequence[str]] = field(default_factory=list)
    """Of each of these, one is enough."""
    patterns: list[Sequence[str]] = field(default_factory=list)
    forbidden_texts: list[str] = field(default_factory=list)
    forbidden_patterns: list[str] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    forbidden_paths: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, case: Case) -> "Demands":
        expect, found = case.checks.expect, cls()
        found.texts += [*([text] for text in expect.must_contain), expect.must_contain_any, case.checks.also_any]
        found.forbidden_texts += expect.must_not_contain
        found.paths += [*expect.files_exist, *(each.path for each in expect.file_contains)]
        found.forbidden_paths += expect.files_not_exist
        for judge in case.checks.judges:
            for rule in rules_of(judge, "success"):
                found._require(settings_of(rule))
            for rule in rules_of(judge, "failure"):
                found._forbid(settings_of(rule))
        found.texts, found.patterns = [*filter(None, found.texts)], [*filter(None, found.patterns)]
        return found

    def met_by(self, text: str) -> set[str]:
        """The required texts and patterns that are in a text."""
        met = {each for options in self.texts for each in options if contains(text, each)}
        return met | {each for options in self.patterns for each in options if search(each, text)}

    def _searches(self, rule: dict[str, Any]) -> Iterator[tuple[dict[str, list[str]], list[Sequence[str]], list[str]]]:
        lists = {
            "output_contains": (self.texts, self.forbidden_texts),
            "output_matches": (self.patterns, self.forbidden_patterns),
        }
        for key in lists.keys() & rule.keys():
            if rule[key].keys() <= {"all", "any", "not"}:  # Any other setting may change what these mean.
                yield rule[key], *lists[key]

    def _require(self, rule: dict[str, Any]) -> None:
        for wanted, required, forbidden in self._searches(rule):
            required += [*([each] for each in wanted.get("all", ())), wanted.get("any", ())]
            forbidden += wanted.get("not", ())
        self.paths += [*rule.get("files_exist", ()), *(rule[key]["path"] for key in rule.keys() & _ON_A_FILE)]
        self.forbidden_paths += rule.get("files_not_exist", ())

    def _forbid(self, rule: dict[str, Any]) -> None:
        for unwanted, _, forbidden in self._searches(rule):
            if unwanted.keys() == {"any"} or (unwanted.keys() == {"all"} and len(unwanted["all"]) == 1):
                forbidden += next(iter(unwanted.values()))
        if len(paths := rule.get("files_exist", ())) == 1:
            self.forbidden_paths += paths


def rules_of(judge: Grader, key: str) -> Sequence[Any]:
    """The `success` or `failure` rules of a judge that needs all of its rules met."""
    return getattr(judge, key) if judge.type == "rule_based" and judge.threshold == 1 else ()


def settings_of(rule: Any) -> dict[str, Any]:
    """A rule as it is written."""
    return dict(rule.model_dump(mode="json", by_alias=True, exclude_defaults=True))


def matches_all_that_holds(pattern: str, text: str) -> bool:
    """Whether a pattern is sure to match whatever has this text in it."""
    return not _ANCHOR.search(pattern) and bool(search(pattern, text))


def only_forbids(settings: dict[str, Any]) -> bool:
    """Whether a gate or a rule, as it is written, is one that doing nothing should meet."""

    def has_prohibition(value: Any) -> bool:
        if not isinstance(value, dict):
            return False
        return not value["count"].get("min") if "count" in value else any(map(_PROHIBITING.search, value))

    def asks_for_more(value: Any) -> bool:
        return bool(value.keys() & {"all", "any"})

    return all(
        _PROHIBITING.search(key) or (has_prohibition(value) and not asks_for_more(value))
        for key, value in settings.items()
    )


def without_unknown_limits(judge: Grader) -> Grader:
    """For made-up work, which takes no tokens or time: less the limits that a real agent's same work might not meet.

    Those are the ones on the length of its output, and any that requires a minimum.
    """

    def is_unknown(rule: Any, key: str) -> bool:
        limits = {name: value for name, value in settings_of(rule).items() if name in _LIMITS}
        return "output_tokens" in limits or (key == "success" and any("min" in each for each in limits.values()))

    kept = {
        key: tuple(rule for rule in rules_of(judge, key) if not is_unknown(rule, key)) for key in ("success", "failure")
    }
    is_whole = all(len(rules) == len(rules_of(judge, key)) for key, rules in kept.items())
    return judge if is_whole else judge.model_copy(update=kept)
