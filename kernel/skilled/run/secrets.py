"""Keeping credentials out of what is stored.

A marker names the credential that it replaces. Checks therefore see what the agent really wrote, now or
in a regrade, and one that forbids a leak still fails.
"""

import json
import os
import re
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import takewhile
from operator import eq
from typing import Any, TypeVar, cast
from urllib.parse import quote

from pydantic import BaseModel

from skilled.contract.evidence import Evidence
from skilled.contract.tree import File, Tree
from skilled.errors import SkilledError
from skilled.plugin.credentials import secrets_in_files
from skilled.plugin.secret_values import SHORTEST as SHORTEST
from skilled.plugin.secret_values import is_placeholder, secrets_among, secrets_handed_in
from skilled.run.trial import Setup

M = TypeVar("M", bound=BaseModel)
SHORTEST_UNRELATED = 16  # A variable that the agent is not given must look the part, too.
FRAGMENT = 8
_MESSAGES = {"message", "error", "error_reason", "fail_reason", "reason", "stderr", "warnings", "evidence"}
# A weak password, such as "postgres" or "timeout", must not rename a case or garble a verdict.
_STRUCTURE = {
    *("case_id", "configuration", "status", "usage_status", "role", "cause", "error_cause", "error_kind", "type"),
    *("skill_activation", "sample_id", "rubric_id", "scoring_version", "skip_reason"),
    *("reported", "fingerprints", "suite", "formats"),
}


class Substitution:
    """Replaces texts wherever they occur in a model or a tree."""

    def __init__(self, replacements: Mapping[str, str]) -> None:
        self._new = dict(replacements)
        self._pattern = re.compile("|".join(map(re.escape, sorted(self._new, key=len, reverse=True))) or "(?!)")
        self._in_json = [json.dumps(old, ensure_ascii=False)[1:-1] for old in self._new]
        self._in_bytes = [old.encode(errors="surrogateescape") for old in self._new]

    def text(self, text: str) -> str:
        return self._pattern.sub(lambda match: self._new[match[0]], text)

    def message(self, text: str) -> str:
        """A text that no check reads, and that may have been cut short."""
        return self.text(text)

    def model(self, model: M) -> M:
        # Most models hold no credential, and this is the quick way to find out.
        if not self._new or not any(map(model.model_dump_json().__contains__, self._in_json)):
            return model
        return cast(M, self._data(model))

    def tree(self, tree: Tree) -> Tree:
        if not self._new or not tree:
            return tree
        return Tree({self.text(path): self._file(file) for path, file in tree.items()})

    def evidence(self, evidence: Evidence) -> Evidence:
        if not self._new:
            return evidence
        trees = {name: self.tree(getattr(evidence, name)) for name in ("written", "prepared", "artifacts")}
        return self.model(evidence).model_copy(update=trees)

    def _file(self, file: File) -> File:
        if not any(old in file.data for old in self._in_bytes):
            return file
        return File(self.text(file.data.decode(errors="surrogateescape")).encode(errors="surrogateescape"), file.kind)

    def _data(self, data: Any, is_message: bool = False) -> Any:
        if isinstance(data, BaseModel):
            texts = {name: value for name, value in data if name not in _STRUCTURE and not isinstance(value, Tree)}
            return data.model_copy(update={name: self._data(value, name in _MESSAGES) for name, value in texts.items()})
        if isinstance(data, dict):
            return {self._data(key): self._data(value) for key, value in data.items()}
        if isinstance(data, list):
            return [self._data(item, is_message) for item in data]
        return (self.message if is_message else self.text)(data) if isinstance(data, str) else data


class Hiding(Substitution):
    """In messages it also hides the start or the end of a credential, which is what a cut leaves."""

    def __init__(self, replacements: Mapping[str, str]) -> None:
        super().__init__(replacements)
        self._long = [secret for secret in self._new if len(secret) >= SHORTEST_UNRELATED]
        ends = (end for secret in self._long for end in (secret[:FRAGMENT], secret[-FRAGMENT:]))
        self._in_json += [json.dumps(end, ensure_ascii=False)[1:-1] for end in ends]

    def message(self, text: str) -> str:
        text = self.text(text)
        for secret in self._long:
            text = _without_starts(_without_starts(text, secret)[::-1], secret[::-1])[::-1]
        return text


def _without_starts(text: str, secret: str) -> str:
    first, *others = text.split(secret[:FRAGMENT])
    lengths = (len(list(takewhile(bool, map(eq, rest, secret[FRAGMENT:])))) for rest in others)
    return "…".join([first, *(rest[length:] for rest, length in zip(others, lengths, strict=True))])


class Secrets:
    def __init__(self, setup: Setup) -> None:
        self._setup, self._markers, self._lock = setup, dict[str, str](), threading.Lock()
        self.hide, self.reveal = Hiding({}), Substitution({})
        self.refresh()
        unrelated = {name: value for name, value in os.environ.items() if len(value) >= SHORTEST_UNRELATED}
        self._learn(server.secrets() for server in setup.mcp_servers)
        passed = {name: os.environ[name] for name in setup.environment.pass_env if name in os.environ}
        self._learn([secrets_handed_in(passed), secrets_in_files(passed)])
        self._learn([secrets_among(setup.environment.variables()), secrets_among(unrelated)])

    def refresh(self) -> None:
        """Logins rotate while an agent runs. The old values stay hidden too."""
        for holder in (*self._setup.engines, self._setup.simulator):
            # A file that cannot be read is for the engine to report, and must not cost a finished trial.
            with suppress(SkilledError, OSError):
                self._learn([holder.secrets()] if holder else [])

    def _learn(self, groups: Iterable[Mapping[str, str]]) -> None:
        markers = self._markers
        for name, value in (spelling for group in groups for item in group.items() for spelling in _spellings(*item)):
            with self._lock:
                if value not in markers:
                    taken = f"[redacted {name}]" in markers.values()
                    markers[value] = f"[redacted {name} {len(markers)}]" if taken else f"[redacted {name}]"
                    self.hide = Hiding(markers)
                    self.reveal = Substitution({marker: value for value, marker in markers.items()})


def _spellings(name: str, value: str) -> list[tuple[str, str]]:
    value = value.strip()  # It is often saved with a line end, and printed without.
    escaped = [(f"{name}, escaped", json.dumps(value)[1:-1]), (f"{name}, in a URL", quote(os.fsencode(value), safe=""))]
    return [(name, value), *escaped] if len(value) >= SHORTEST and not is_placeholder(value) else []
