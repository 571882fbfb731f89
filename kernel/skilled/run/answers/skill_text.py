"""Telling from a baseline's transcript that it got hold of the Skill, such as by downloading it.

A Skill often quotes manuals that a fair baseline may read too, so a few of its lines prove nothing. It takes the file's
beginning, which is its description and its first instructions, or else nearly all of its instructions.
"""

import posixpath
from collections.abc import Iterable, Iterator
from itertools import chain

from skilled.contract.evidence import Evidence, Message
from skilled.contract.tree import File, Tree, resolve
from skilled.plugin.documents import texts_in
from skilled.plugin.frontmatter import Frontmatter, split_frontmatter
from skilled.plugin.trial import Trial
from skilled.run.answers.words import MIN_PART_CHARACTERS, words_of

OPENING_LINES = 3
DESCRIPTION_CHARACTERS = 40
"""Few enough to lie on one line, since a tool may number the lines."""
MOST_LINES = 500
NEARLY_ALL = 0.8
MIN_CHARACTERS = 100
"""Without the description, less than this could be an honest result that the Skill only spells out."""


def has_read_the_skill(evidence: Evidence, trial: Trial) -> bool:
    """Whether tools showed a SKILL.md under test, in text that the agent was not given and had not written itself."""
    files = trial.arm.tested_skill
    sources = (files.get(resolve(files, path) or "") for path in files if posixpath.basename(path) == "SKILL.md")
    return any(_was_shown(source, evidence, trial) for source in sources if source)


def _was_shown(source: File, evidence: Evidence, trial: Trial) -> bool:
    body = split_frontmatter(source.data.decode("utf-8-sig", errors="replace").lstrip())[1]
    distinct = dict.fromkeys(map(words_of, body.splitlines()))
    lines = [line for line in distinct if len(line.strip()) >= MIN_PART_CHARACTERS][:MOST_LINES]
    description = words_of(Frontmatter(Tree({"SKILL.md": source})).description)[:DESCRIPTION_CHARACTERS]
    shown, new = _shown({*lines, description}, evidence.transcript)
    opening, size = {*lines[:OPENING_LINES]}, sum(map(len, lines))
    has_beginning = bool(description.strip()) and {description, *opening} <= shown
    has_nearly_all = sum(map(len, shown - {description})) >= NEARLY_ALL * size
    if not (has_beginning or has_nearly_all):
        return False
    new = new - {description} - _found(new, _given(evidence, trial))
    return bool(has_beginning and new & opening) or sum(map(len, new)) >= max(MIN_CHARACTERS, size / 2)


def _shown(lines: set[str], transcript: Iterable[Message]) -> tuple[set[str], set[str]]:
    """The lines that tools showed, and those of them that neither the user nor the agent had said before."""
    shown, said = set[str](), set[str]()
    for message in transcript:
        if result := message.tool_result:
            shown |= _found(lines - shown, [*texts_in(result.content), message.content or ""])
        else:
            arguments = texts_in(message.tool_call.arguments) if message.tool_call else ()
            said |= _found(lines - shown - said, [*arguments, message.content or ""])
    return shown, shown - said


def _found(lines: set[str], texts: Iterable[str]) -> set[str]:
    return {line for words in map(words_of, texts) for line in lines if line in words}


def _given(evidence: Evidence, trial: Trial) -> Iterator[str]:
    files = chain(trial.arm.skills.files.values(), trial.case.inputs.values(), evidence.prepared.values())
    return (file.data.decode(errors="replace") for file in files if file.regular)
