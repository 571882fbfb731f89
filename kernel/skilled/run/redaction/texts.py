"""Replacing texts wherever they occur in a model."""

import copy
import json
import re
from collections.abc import Mapping
from itertools import takewhile
from operator import eq
from typing import Any, Self, TypeVar, cast

from pydantic import BaseModel

from skilled.contract.tree import Tree
from skilled.run.redaction.markers import marker_of_piece
from skilled.run.redaction.wrapped import pieces_in, signs_of

M = TypeVar("M", bound=BaseModel)
FRAGMENT = 8
_MESSAGES = {"message", "error", "error_reason", "fail_reason", "reason", "stderr", "warnings", "evidence"}
# A weak password, such as "timeout", must not rename a case or garble a verdict.
_STRUCTURE = {
    *("case_id", "configuration", "status", "usage_status", "role", "cause", "error_cause", "error_kind", "type"),
    *("skill_activation", "sample_id", "rubric_id", "scoring_version", "skip_reason"),
    *("arm", "arms", "plan", "loader", "source", "reported", "fingerprints", "suite", "formats", "workspace_path"),
    *("checksums", "redactions"),
}


class TextReplacer:
    """A set of texts to replace with others. `found` has each that it has put in so far, with what that stands for."""

    def __init__(self, replacements: Mapping[str, str]) -> None:
        self.replacements = dict(replacements)
        self._pattern = re.compile("|".join(map(re.escape, sorted(self.replacements, key=len, reverse=True))) or "(?!)")
        self._in_json = [json.dumps(old, ensure_ascii=False)[1:-1] for old in self.replacements]
        self.found: dict[str, str] = {}

    def afresh(self) -> Self:
        """The same replacements, with nothing found yet."""
        fresh = copy.copy(self)
        fresh.found = {}
        return fresh

    def text(self, text: str) -> str:
        return self._pattern.sub(self._replace, text)

    def _replace(self, match: re.Match[str]) -> str:
        self.found[new := self.replacements[match[0]]] = match[0]
        return new

    def message(self, text: str) -> str:
        """A text that no check reads, and that may have been cut short."""
        return self.text(text)

    def model(self, model: M) -> M:
        # Most models hold no credential, and this is the quick way to find out.
        if not self.replacements or not any(map(model.model_dump_json().__contains__, self._in_json)):
            return model
        return cast(M, self._data(model))

    def _data(self, data: Any, is_message: bool = False) -> Any:
        if isinstance(data, BaseModel):
            texts = {name: value for name, value in data if name not in _STRUCTURE and not isinstance(value, Tree)}
            return data.model_copy(update={name: self._data(value, name in _MESSAGES) for name, value in texts.items()})
        if isinstance(data, dict):
            return {self._data(key): self._data(value) for key, value in data.items()}
        if isinstance(data, list):
            return [self._data(item, is_message) for item in data]
        return (self.message if is_message else self.text)(data) if isinstance(data, str) else data


class FragmentReplacer(TextReplacer):
    """A replacer that also hides a credential that is broken over lines, and in messages what a cut leaves of one."""

    def __init__(self, replacements: Mapping[str, str]) -> None:
        super().__init__(replacements)
        self._long = [secret for secret in self.replacements if len(secret) >= 2 * FRAGMENT]
        ends = (end for secret in self._long for end in (secret[:FRAGMENT], secret[-FRAGMENT:]))
        self._signs = signs_of(self.replacements)
        parts = dict.fromkeys([*ends, *(sign for signs in self._signs.values() for sign in signs)])
        self._in_json += [json.dumps(part, ensure_ascii=False)[1:-1] for part in parts]

    def text(self, text: str) -> str:
        text, kept, done = super().text(text), [], 0
        if "\n" not in text and "\\n" not in text:
            return text
        likely = [secret for secret, signs in self._signs.items() if any(map(text.__contains__, signs))]
        for start, secret, first, last in pieces_in(text, likely):
            self.found[marker := marker_of_piece(self.replacements[secret], first, last)] = secret
            kept += [text[done:start], marker]
            done = start + last - first
        return "".join([*kept, text[done:]])

    def message(self, text: str) -> str:
        text = self.text(text)
        for secret in self._long:
            text = _without_starts(_without_starts(text, secret)[::-1], secret[::-1])[::-1]
        return text


def _without_starts(text: str, secret: str) -> str:
    first, *others = text.split(secret[:FRAGMENT])
    lengths = (len(list(takewhile(bool, map(eq, rest, secret[FRAGMENT:])))) for rest in others)
    return "…".join([first, *(rest[length:] for rest, length in zip(others, lengths, strict=True))])
