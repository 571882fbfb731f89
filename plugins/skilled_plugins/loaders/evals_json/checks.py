"""One check of an evals.json: a sentence for a judge, or an object in one of several dialects."""

import json
from typing import Any

from skilled.contract.tree import is_inside
from skilled_plugins.loaders.evals_json.draft import CaseData, CaseDraft
from skilled_plugins.wording import one_line

_SENTENCES = ("text", "criteria", "description", "assertion", "expectation", "check")
_LABELS = ("id", "name")
_JUDGED = (None, "llm", "judge", "llm_judge", "external_judgment", "qualitative", "semantic")
_PATTERNS = {"contains_pattern": True, "regex": True, "not_contains_pattern": False, "not_regex": False}
_LITERALS = {"contains": "all", "not_contains": "not"}
_FILES = {"file_exists": "files_exist", "file_not_exists": "files_not_exist"}
_TRIGGERS = {"should-trigger": True, "should-not-trigger": False}


def add_check(draft: CaseDraft, check: Any) -> None:
    if isinstance(check, str):
        draft.criteria += [check.strip()] if check.strip() else []
    elif not isinstance(check, dict):
        draft.lose_check(f"the check {brief(check)} is neither text nor an object")
    elif not _add_exactly(draft, check):
        _add_in_words(draft, check)


def brief(value: Any) -> str:
    return one_line(json.dumps(value, ensure_ascii=False), 160)


def _text(check: CaseData, *keys: str) -> str | None:
    return next((value for key in keys if isinstance(value := check.get(key), str) and value.strip()), None)


def _add_exactly(draft: CaseDraft, check: CaseData) -> bool:
    """Add a check as a rule, if it has an equal here. Any further key might change what it means."""
    kind, name = _text(check, "type") or "", _text(check, "name") or ""
    if name in _TRIGGERS and check.get("expect", "yes") == "yes":
        draft.should_trigger = _TRIGGERS[name]
        return True
    operands = check.keys() - {"type", *_LABELS, *_SENTENCES}
    if len(operands) != 1 or not (value := _text(check, "pattern", "value", "path")):
        return False
    if kind in _PATTERNS and "path" not in check:
        try:
            draft.match(value, _PATTERNS[kind])
        except ValueError:
            return False
    elif kind in _LITERALS and "value" in check:
        draft.success.append({"output_contains": {_LITERALS[kind]: [value]}})
    elif kind in _FILES and "pattern" not in check and is_plain_path(value):
        draft.success.append({_FILES[kind]: [value]})
    else:
        return False
    return True


def is_plain_path(path: str) -> bool:
    return is_inside(path) and not set(path) & set("*?[{")


def _add_in_words(draft: CaseDraft, check: CaseData) -> None:
    sentence = _text(check, *_SENTENCES)
    if check.get("method") not in _JUDGED:
        found = "a check with a 'method' is about the Skill's files and not the agent's work, so it is left out"
        return draft.lose_check(f"{found}. Write it as a sentence about the work, or delete it")
    if not sentence:
        return draft.lose_check(f"the check {brief(check)} has no counterpart. Write it as a sentence for a judge")
    draft.criteria.append(sentence.strip())
    rest = {key: value for key, value in check.items() if key not in _LABELS and value != sentence}
    if rest := {key: value for key, value in rest.items() if key not in ("type", "method") or value not in _JUDGED}:
        draft.losses.append(f"{brief(rest)} has no counterpart, so a judge decides {brief(sentence)}")
    return None
