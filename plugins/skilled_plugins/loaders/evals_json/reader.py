"""evals.json and trigger sets, as skill-creator and its many followers write them."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skilled.errors import InvalidInput, Problem
from skilled.plugin.documents import Document, Place, refuse
from skilled.plugin.files import MIB
from skilled.plugin.skill_finder import SkillFinder
from skilled.plugin.skill_md import repository_top
from skilled_plugins.loaders.eval_yaml.place import SuitePlace, plugin_name
from skilled_plugins.loaders.evals_json.checks import add_check, brief
from skilled_plugins.loaders.evals_json.draft import CaseData, CaseDraft
from skilled_plugins.loaders.evals_json.inputs import Inputs
from skilled_plugins.loaders.evals_json.source import ForeignTests
from skilled_plugins.settings.undecidable import why_undecidable

MAX_BYTES = 32 * MIB
WORDS_IN_A_NAME = 6
_LISTS = ("evals", "cases", "queries", "tasks")
_TRIGGER_LISTS = {"should_trigger": True, "should_not_trigger": False}
_SKILL_KEYS = ("skill_name", "skill")
_FILE_NOTES = ("description", "notes")
_ABOUT_THE_FILE = (*_SKILL_KEYS, *_FILE_NOTES, "version", "schema_version", "$schema")
_PROMPTS = ("prompt", "question", "query", "task")
_TITLES = ("name", "eval_name", "title")
_OUTCOMES = ("expected_output", "ground_truth", "expected_signal")
_CHECKS = ("expectations", "assertions", "expected_behavior", "tests")
_TAGS = ("tags", "category", "scenario_type", "case_set", "split", "type")
_NOTES = ("description", "notes", "persona", "source")
_TRIGGER_TYPES = {"positive-trigger": True, "negative-trigger": False}
_ANSWERS = {"true": True, "yes": True, "false": False, "no": False}


@dataclass(frozen=True)
class EvalsFile:
    """An evals.json whose cases have been found sound, and not yet converted."""

    path: Path
    top: CaseData
    """Its keys besides the cases."""
    entries: list[CaseData]

    @classmethod
    def read(cls, file: Path) -> "EvalsFile":
        document = Document.from_json(file, MAX_BYTES)
        top = dict(document.data) if isinstance(document.data, dict) else {}
        if not (entries := list(_entries(document.data, top))):
            raise refuse(file, f"holds no case. It should be a list of them, or have one under '{_LISTS[0]}'")
        if problems := [document.problem(place, fault) for place, entry in entries if (fault := _fault(entry))]:
            raise InvalidInput(_first(problems))
        return cls(file, top, [entry for _, entry in entries])

    @property
    def declared(self) -> str | None:
        """The Skill that it names: at its top, or in every case that names one."""
        of_cases = {_skill_named(entry) for entry in self.entries} - {None}
        return _skill_named(self.top) or (of_cases.pop() if len(of_cases) == 1 else None)

    def place(self, skills: SkillFinder) -> SuitePlace:
        """With the Skill that it names. If there is none by that name, it has the one that it lies in or beside."""
        place, folder = SuitePlace.of(self.path, skills), self.path.parent.resolve()
        plugin = place.tested and plugin_name(place.tested, skills)
        own = plugin or (place.tested and skills.name_of(place.tested))
        if not (declared := self.declared):
            expected = [skill for name in self._expected if not own and (skill := skills.named(name, folder))]
            return place.testing(expected[0]) if len(expected) == 1 else place.or_only_skill(skills)
        if own and not plugin and _bare(own) == _bare(declared):
            return place
        if named := skills.named(_bare(declared), folder):
            return place.testing(named)
        return place.testing(None) if plugin and _bare(plugin) != _bare(declared) else place

    @property
    def _expected(self) -> set[str]:
        return {_bare(name) for entry in self.entries if isinstance(name := entry.get("expected_skill"), str) and name}

    def converted(self, skill: Path | None, skills: SkillFinder) -> ForeignTests:
        """Its tests, for the Skill or plugin in a folder."""
        name = skills.name_of(skill) if skill and (skill / "SKILL.md").is_file() else None
        declared, expected = self.declared, self._expected
        known = {_bare(each) for each in (name, declared) if each}
        names = known & expected if known or len(expected) > 1 else expected
        inputs = self._inputs(skills)
        converter = _Converter(
            inputs, names, declared or name, known | ({_bare(skill.name)} if skill and name else set())
        )
        losses = [f"the key {brief(key)} is not understood" for key in self.top if key not in _ABOUT_THE_FILE]
        if name and declared and _bare(declared) not in (_bare(name), skill and _bare(skill.name)):
            losses.append(f"the file is about the Skill {brief(declared)}, but will test '{name}'")
        notes = [f"{key.capitalize()}: {text}" for key in _FILE_NOTES if (text := self.top.get(key))]
        return ForeignTests([converter.draft(dict(entry)) for entry in self.entries], losses, inputs.answers, notes)

    def _inputs(self, skills: SkillFinder) -> Inputs:
        place, folder = self.place(skills), self.path.parent.resolve()
        answers = [self.path.resolve()]
        if not place.tested or folder.is_relative_to(place.tested):
            return Inputs(place.tested or place.root, folder, answers)
        tests = skills.test_folder(folder)
        is_at_top = tests == folder and (repository_top(folder) == place.root or plugin_name(place.root, skills))
        return Inputs(place.tested, folder, answers, place.root if is_at_top else tests or folder)


def _skill_named(data: CaseData) -> str | None:
    return next((name for key in _SKILL_KEYS if isinstance(name := data.get(key), str) and name.strip()), None)


def _bare(skill: str) -> str:
    """A Skill's name, less the plugin that it comes in or the folders above it."""
    return re.split("[:/]", skill.strip().removesuffix("SKILL.md").rstrip("/"))[-1].strip().lower()


def _entries(data: Any, top: CaseData) -> Iterator[tuple[Place, Any]]:
    """Each case with its place in the file. Takes the keys that it uses out of `top`."""
    if isinstance(data, list):
        yield from (([index], entry) for index, entry in enumerate(data))
    elif top.keys() & _PROMPTS and not any(isinstance(top.get(key), list) for key in _LISTS):
        top.clear()
        yield [], data
    for key in [key for key in (*_LISTS, *_TRIGGER_LISTS) if isinstance(top.get(key), list)]:
        for index, entry in enumerate(top.pop(key)):
            entry = {"prompt": entry} if key in _TRIGGER_LISTS and isinstance(entry, str) else entry
            implied = key in _TRIGGER_LISTS and isinstance(entry, dict)
            yield [key, index], {"should_trigger": _TRIGGER_LISTS[key], **entry} if implied else entry


def _fault(entry: Any) -> str | None:
    if not isinstance(entry, dict):
        return f"should be an object, not {brief(entry)}"
    if not any(isinstance(entry.get(key), str) and entry[key].strip() for key in _PROMPTS):
        return "needs a 'prompt', 'question', 'query' or 'task' that is text"
    if (trigger := entry.get("should_trigger")) is not None and str(trigger).lower() not in _ANSWERS:
        return f"'should_trigger' should be true or false, not {brief(trigger)}"
    return None


def _first(problems: list[Problem], most: int = 20) -> list[Problem]:
    more = [Problem(problems[0].file, None, f"and {len(problems) - most} more")] if problems[most:] else []
    return [*problems[:most], *more]


def _take_texts(entry: CaseData, *keys: str) -> dict[str, str]:
    """Take out those of the keys that hold text. Others stay in the entry, to be reported."""
    return {key: entry.pop(key) for key in keys if isinstance(entry.get(key), str) and entry[key].strip()}


def _take_all(entry: CaseData, *keys: str) -> list[Any]:
    values = (entry.pop(key) for key in keys if entry.get(key) is not None)
    return [item for value in values for item in (value if isinstance(value, list) else [value])]


@dataclass(frozen=True)
class _Converter:
    inputs: Inputs
    names: Collection[str]
    """What `expected_skill` calls the Skill under test. Empty if it never seems to."""
    skill: str | None
    own_names: Collection[str]
    """All that the Skill under test is called. Empty if it is not known."""

    def draft(self, entry: CaseData) -> CaseDraft:
        """An entry as a draft. Each key is taken out as it is used, so that what is left was not understood."""
        key, prompt = next(iter(_take_texts(dict(entry), *_PROMPTS).items()))
        del entry[key]
        title, *subtitles = [text.strip() for text in _take_texts(entry, *_TITLES).values()] or [""]
        draft = CaseDraft(_name(entry.pop("id", None), title, prompt), prompt, title, subtitles)
        self._subject(draft, entry)
        self._trigger(draft, entry)
        draft.tags = list(dict.fromkeys(str(tag) for tag in _take_all(entry, *_TAGS) if tag != ""))
        self.inputs.add(draft, _take_all(entry, "files"))
        self._checks(draft, entry)
        draft.notes += [f"{key.capitalize()}: {text}" for key, text in _take_texts(entry, *_NOTES).items()]
        for key in (key for key, value in entry.items() if value not in (None, "", [], {})):
            draft.lose_check(f"the key {brief(key)} is not understood")
        return draft

    def _subject(self, draft: CaseDraft, entry: CaseData) -> None:
        for named in _take_texts(entry, *_SKILL_KEYS).values():
            if _bare(named) not in self.own_names:
                draft.obstacles.append(
                    f"it is about another Skill, {brief(named)}. Import it into that one with --output"
                )

    def _trigger(self, draft: CaseDraft, entry: CaseData) -> None:
        draft.should_trigger = _TRIGGER_TYPES.get(str(entry.get("type")))
        if "expected_skill" in entry:
            expected = entry.pop("expected_skill")
            if not expected or (self.names and isinstance(expected, str)):
                draft.should_trigger = bool(expected) and _bare(expected) in self.names
                if expected and not draft.should_trigger:
                    draft.remarks.append(f"it checks that this Skill stays out, not that {brief(expected)} is chosen")
            else:
                draft.lose_check(f"expected_skill {brief(expected)} does not seem to be the Skill under test")
        if (given := entry.pop("should_trigger", None)) is not None:
            draft.should_trigger = _ANSWERS[str(given).lower()]
        if _take_texts(entry, "expected_script"):
            draft.lose_check("expected_script is not checked. Say in a criterion that the agent must run the script")

    def _checks(self, draft: CaseDraft, entry: CaseData) -> None:
        for check in _take_all(entry, *_CHECKS):
            add_check(draft, check)
        outcomes = _take_texts(entry, *_OUTCOMES)
        # Beside checks, an outcome is a note for people. So is the reason why a Skill should trigger.
        if draft.is_judged or (draft.should_trigger is not None and outcomes.keys() <= {"expected_signal"}):
            draft.notes += [f"Expected: {text}" for text in outcomes.values()]
            draft.remarks += [f"{key} is kept in 'description', and is not checked" for key in outcomes]
        else:
            draft.criteria += [f"The result is as described here: {text.strip()}" for text in outcomes.values()]
        if not (draft.is_judged or draft.lost_a_check) and draft.should_trigger is None:
            draft.remarks.append("it has no check, so it passes whenever the agent finishes")
        reasons = (why_undecidable(criterion, self.skill or "") for criterion in draft.criteria)
        draft.losses += [f"a criterion {why}" for why in reasons if why]


def _name(given: Any, title: str, prompt: str) -> str:
    """A case's id. It is never the position, so that adding a case renames no other."""
    text = "" if given is None else str(given).strip()
    if text and not text.lstrip("-").replace(".", "").isdecimal():
        return text
    return title or (
        f"eval-{text.removesuffix('.0')}" if text else " ".join(prompt[:50].lower().split()[:WORDS_IN_A_NAME])
    )
