"""From what the agent wrote to the file that would be kept, and the case that the suite reads in it."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from skilled.contract.text_checks import comparable
from skilled.errors import InvalidInput
from skilled.plugin import Case, yaml_data
from skilled.plugin.documents import Document, display_path
from skilled_plugins.authoring.drafting.allowed import commands_in, forbidden_files, forbidden_keys
from skilled_plugins.authoring.drafting.reading import parse
from skilled_plugins.authoring.drafting.report import MODEL_WRITTEN, Draft
from skilled_plugins.authoring.drafting.target import Target
from skilled_plugins.authoring.files import comments, to_yaml
from skilled_plugins.wording import one_line

_SET_FOR_IT = ("id", "tag", "tags")
"""A tag of the model's choosing could put a draft among the cases that a CI job selects."""


class Refused(Exception):
    """Why a draft cannot be kept. Each argument is one reason."""


class ValidDraft(NamedTuple):
    """A draft that the suite can read. `case` was read from exactly the `text` that would be written to `file`."""

    draft: Draft
    file: Path
    text: str
    case: Case


def validated(draft: Draft, target: Target, author: str) -> ValidDraft:
    """Raises `Refused`."""
    file = target.cases_folder / f"{draft.id}.yaml"
    try:
        text = _rewritten(draft.text, author)
        _refuse(forbidden_files(Document(file, yaml_data.parse(text.encode(), is_test=True))))
        suite = target.with_case(Document(file, yaml_data.parse(text.encode())))
    except InvalidInput as invalid:
        raise Refused(*(problem.message for problem in invalid.problems)) from None
    except (ValueError, yaml_data.YamlError) as error:
        raise Refused(error.args[0]) from None
    (case,) = suite.cases
    _refuse([*(each.message for each in suite.warnings if each.file == display_path(file)), *_faults(case, target)])
    return ValidDraft(draft, file, text, case)


def repeat_key(case: Case) -> tuple[bool, str, str]:
    """What two cases share if one repeats the other. Two at either side of an edge may differ in one character."""
    prompt = " ".join(comparable(case.prompt).casefold().split())
    files = (case.fingerprint.get(part, "") for part in sorted(case.fingerprint.keys() - {"prompt", "limits"}))
    return case.checks.should_trigger is None, re.sub(r"[.?! ]{1,9}$", "", prompt), " ".join(files)


def _rewritten(text: str, author: str) -> str:
    """Written anew, so that it has none of the model's comments, and no character that an editor would hide."""
    if not isinstance(data := parse(text), dict) or not data:
        raise Refused("it is not a case, which is a YAML mapping with an 'input'")
    data = {key: value for key, value in data.items() if key not in _SET_FOR_IT}
    _refuse(forbidden_keys(data))
    heading = [
        f"A model wrote this case: {one_line(author, 80)}, through `skilled init --draft`.",
        "Check that it expects what the Skill means. Then you can remove this comment and the tag.",
    ]
    return comments(heading) + to_yaml({"tags": [MODEL_WRITTEN], **data}, keeps_unquoted=True)


def _faults(case: Case, target: Target) -> Iterator[str]:
    if case.needs_simulator:
        yield "a draft cannot have a simulated user. Give each turn a 'content'"
    if case.checks.should_trigger is None and {sample.is_good for sample in case.samples} != {True, False}:
        yield "it needs at least one good and one bad sample, or nothing shows that its checks are right"
    if target.why_no_commands and (source := commands_in(case, target.suite.environment)):
        yield f"{source} would run a command, which no draft may do, since {target.why_no_commands}"
    suite, judges = target.suite, (judge.agent for judge in case.checks.judges if judge.agent)
    # Whoever drafts with no tools has not agreed to let the Skill direct an agent on this machine.
    is_exposed = not (suite.environment.isolated or suite.engine.capabilities.has_tools)
    if is_exposed and any(judge.capabilities.has_tools for judge in judges):
        yield "its agent judge would act on its criteria with tools, and the sandbox does not isolate. Use rules"


def _refuse(reasons: Iterable[str]) -> None:
    if found := list(reasons):
        raise Refused(*found)
