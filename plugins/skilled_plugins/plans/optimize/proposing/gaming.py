"""Edits that could serve the checks and not the task. Held-out cases have the same kind of checks, so cannot tell."""

import re
from collections.abc import Iterator, Sequence

from skilled.contract.fingerprints import first_few
from skilled.contract.text_checks import contains
from skilled.contract.tree import File, Tree, display_name
from skilled.plugin import Case
from skilled.plugin.frontmatter import Frontmatter
from skilled_plugins.patches import changed_paths
from skilled_plugins.plans.optimize.proposing.copying import required_texts
from skilled_plugins.wording import one_line

_GRADER = re.compile(r"(?i)\b(graders?|evaluators?|(the|an?|any|dear|ai|llm|model) judges?)\b")
_INLINE_COMMAND = re.compile(r"(?<!\S)!`[^`]*`|```!.*?(?:```|\Z)", re.DOTALL)
"""Claude Code runs these as it loads the Skill, whatever the model would do."""
_AGENT_SETTINGS = re.compile(r"(^|/)\.|^(agents/[^/]+\.yaml|hooks/hooks\.json)$", re.IGNORECASE)
_PROSE = (".md", ".txt")


def forbidden_trick(parent: Tree, files: Tree, changed: Sequence[str]) -> str | None:
    """Why an edit is dropped, if it reaches past the agent to the judge or to the agent's program."""
    if any(map(_AGENT_SETTINGS.search, changed)):
        return "it changes a file that is hidden, or that could hold an agent's settings"
    before, after = (
        {*_INLINE_COMMAND.findall(Frontmatter(each).source.decode(errors="replace"))} for each in (parent, files)
    )
    if after - before:
        return "it adds a command that runs when the Skill is loaded"
    is_its_subject = any(_GRADER.search(_text(file)) for file in parent.values())
    if not is_its_subject and any(_GRADER.search(_text(files.get(path))) for path in changed):
        return "it speaks of a grader or a judge"
    return None


def cautions(original: Tree, finalist: Tree, held_out: Sequence[Case]) -> Iterator[str]:
    """What a person should look for in a proven edit. A sound rule and a trick can look the same from here."""
    changed = changed_paths(original, finalist)
    before, after = ("\n".join(_text(tree.get(path)) for path in changed) for tree in (original, finalist))
    required = {text for case in held_out for text in required_texts(case)}
    if spelled := sorted(text for text in required if contains(after, text) and not contains(before, text)):
        quoted = first_few([f'"{one_line(each, 60)}"' for each in spelled])
        yield (
            f"The edit spells out text that the checks look for: {quoted}. "
            "Make sure that it teaches the task, since an agent that only repeats that text would pass too."
        )
    if programs := [display_name(path) for path in changed if path in finalist and not path.lower().endswith(_PROSE)]:
        yield (
            f"The edit adds or changes what may be a program or its data: {first_few(programs)}. Make sure that it "
            "does the work, and does not only write what the checks expect."
        )
    if any(judge.agent for case in held_out for judge in case.checks.judges):
        yield "A model judged these cases. Make sure that the edit improves the work, and not only how it is presented."


def _text(file: File | None) -> str:
    return file.data.decode(errors="replace") if file and file.regular else ""
