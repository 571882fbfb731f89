"""The prompt and the files for one drafting turn."""

import json
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from skilled.contract.tree import FOLDER, File, Tree, display_name
from skilled.plugin import Case, Engine
from skilled.plugin.skill_layout import levels_up
from skilled_plugins.authoring.drafting import instructions
from skilled_plugins.authoring.drafting.reading import DRAFTS, REFUSED
from skilled_plugins.authoring.drafting.report import Draft
from skilled_plugins.authoring.drafting.schema import draft_schema
from skilled_plugins.authoring.drafting.target import Target
from skilled_plugins.wording import count, excerpt, listed, one_line

SCHEMA, EXISTING, SIBLINGS = "case.schema.json", "existing-cases.jsonl", "other-skills.jsonl"
MOST_EXISTING = 500
MAX_PASTED_BYTES = 200_000
"""Of the Skill's files, for an agent that cannot open them."""


@dataclass
class Brief:
    """What the agent is asked for: `wanted` cases, among which those that were `refused` may be mended."""

    target: Target
    siblings: Mapping[str, str]
    existing: Sequence[Case]
    wanted: int
    refused: Sequence[Draft] = ()

    @property
    def prompt(self) -> str:
        sections = [instructions.PURPOSE, instructions.TASKS, *[instructions.TRIGGER_TESTS] * self._has_trigger_tests]
        sections += (self._format(), "## What you have\n\n" + _bullets(self._materials()), self._request())
        return "\n\n".join([*sections, *(() if self._has_workspace else self._pasted())])

    @property
    def workspace(self) -> Tree:
        return Tree(self._files | {DRAFTS: FOLDER}) if self._has_workspace else Tree()

    @property
    def _engine(self) -> Engine:
        return self.target.suite.engine

    @property
    def _has_workspace(self) -> bool:
        return self._engine.capabilities.has_tools and self._engine.capabilities.in_sandbox

    @property
    def _has_trigger_tests(self) -> bool:
        return self._engine.capabilities.reports_activation and not self.target.is_manual

    @property
    def _skill_folder(self) -> str:
        """Not where the agent looks for Skills, so that it is never loaded, and none of its hooks runs."""
        return "subject/" * max(levels_up(self.target.skill.shared), 1) + "skill"

    @cached_property
    def _files(self) -> dict[str, File]:
        skill = self.target.skill
        own = sorted((skill.files | skill.shared).items(), key=lambda each: each[0] != "SKILL.md")
        existing = [_without_answers(case) for case in self.existing[-MOST_EXISTING:]]
        siblings = [{"name": name, "description": one_line(text, 1024)} for name, text in self.siblings.items()]
        texts = {
            SCHEMA: draft_schema(),
            EXISTING: _json_lines(existing),
            SIBLINGS: _json_lines(siblings) if self._has_trigger_tests else "",
            **{f"{REFUSED}/{each.id}.yaml": each.text for each in self.refused},
        }
        files = {path: File(text.encode(errors="replace")) for path, text in texts.items() if text}
        return files | {posixpath.normpath(f"{self._skill_folder}/{path}"): file for path, file in own}

    def _format(self) -> str:
        examples = [instructions.TASK_EXAMPLE, *[instructions.TRIGGER_EXAMPLE] * self._has_trigger_tests]
        lead = f"A case is YAML. {SCHEMA} has every key and every kind of check that you may use."
        shown = "\n".join(f"```yaml\n{example}```" for example in examples)
        return f"## Format\n\n{lead}\n\n{_bullets(self._limits())}\n\nFor a Skill about refunds:\n\n{shown}"

    def _limits(self) -> Iterator[str]:
        engine, name = self._engine, self.target.skill.name
        yield "A case stands alone. It cannot name a file outside itself, and has no simulated user."
        if self.target.is_manual and (listing := engine.skill_listing):
            yield f"This Skill loads only when it is called, so start each prompt with {listing.call_sign}{name}"
        else:
            yield "No prompt may name the Skill."
        if not engine.capabilities.has_tools:
            yield "The agent under test has no tools or files, so a case can check only its reply."
            return
        yield (
            "A case's starting files are text under `context.files`. Keep them short, with no answer in them. "
            "It can have no hidden files and no settings for an agent."
        )
        if tools := [tool for names in engine.conventions.tools.values() for tool in names]:
            yield f"The tools of the agent under test include {listed(tools)}."
        if not self.target.why_no_commands:
            yield "Where text will not do, a sample may `run` a shell command. It finds the Skill in $EVAL_SKILL_DIR."
        else:
            yield "No check and no sample may run a command."

    def _materials(self) -> Iterator[str]:
        yield f"{self._skill_folder}/ is the Skill. Start with its SKILL.md, and read the files that it refers to."
        if EXISTING in self._files:
            yield f"{EXISTING} has the prompts of the cases that exist. Repeat none, and cover what they leave out."
        if SIBLINGS in self._files:
            yield (
                f"{SIBLINGS} has the Skills that are installed beside this one. Requests that belong to the most "
                "similar of them make the best tests with `should_trigger: false`."
            )

    def _request(self) -> str:
        lines = [f"## What to write\n\nWrite exactly {count(self.wanted, 'case')}{self._mix()}."]
        if self.refused:
            lines.append(
                f"The drafts in {REFUSED}/ were refused, for the reasons below. Mend them first, each under the same "
                "name. They count among those that you write. Correct whichever is wrong, the check or the sample, and "
                "never weaken a check just to get it accepted. Replace a draft that cannot be mended. This is the last "
                "chance: what is refused again is dropped."
            )
            lines += (f"{each.id}.yaml\n{_bullets(iter(each.problems))}" for each in self.refused)
        if self._has_workspace:
            lines.append(
                f"Put each case in a file of its own, {DRAFTS}/NAME.yaml, as soon as it is ready. NAME is a few words "
                "in lower case with hyphens, which say what it tests. Write nothing else there. Then reply in one line."
            )
        else:
            lines.append(
                "Reply with a ```yaml block for each case. Its first line is `id: NAME`, where NAME is a few words in "
                "lower case with hyphens, which say what it tests."
            )
        return "\n\n".join(lines)

    def _mix(self) -> str:
        if not self._has_trigger_tests:
            return ", all of them tasks"
        if self.refused or self.wanted < 3:
            return ""
        return (
            f": {count(self.wanted - self.wanted // 3, 'task')} and {count(self.wanted // 3, 'trigger test')}, "
            "at least half of the trigger tests with `should_trigger: false`"
        )

    def _pasted(self) -> Iterator[str]:
        yield "## The files\n\nYou cannot open files, so here they are."
        room = MAX_PASTED_BYTES
        for path, file in self._files.items():
            is_optional = path.startswith("subject/") and path != f"{self._skill_folder}/SKILL.md"
            if file.regular and not (is_optional and (file.size > room or b"\0" in file.data)):
                room -= file.size * is_optional
                yield f"<file path={json.dumps(display_name(path))}>\n{file.data.decode(errors='replace')}\n</file>"
            elif file.regular:
                yield f"<file path={json.dumps(display_name(path))}>(left out: too long, or not text)</file>"


def _without_answers(case: Case) -> dict[str, object]:
    """Its id and its title often give the answer away."""
    kind = "task" if case.checks.should_trigger is None else "trigger test"
    return {"kind": kind, "prompt": excerpt(case.prompt, 600)}


def _json_lines(records: Sequence[Mapping[str, object]]) -> str:
    return "".join(f"{json.dumps(record, ensure_ascii=False)}\n" for record in records)


def _bullets(lines: Iterator[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
