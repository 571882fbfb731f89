"""The proposer's turn: a trial of a made-up case on an arm of its own, so it is stored, capped and resumed like any."""

import json
from collections.abc import Iterator
from dataclasses import replace

from skilled.contract.evidence import Evidence
from skilled.contract.tree import Tree, display_name
from skilled.plugin import Agent, Arm, Case, Checks, Suite, Trial, UserMessage
from skilled.plugin.skill_md import LONGEST
from skilled_plugins.plans.optimize.proposing import instructions
from skilled_plugins.plans.optimize.proposing.edits import SKILL, Dropped, edited_by_reply, edited_in_place
from skilled_plugins.plans.optimize.proposing.vetting import MOST_CHARACTERS, MOST_FILES, EditRules

SECONDS, STEPS = 900, 60
MAX_PASTED_BYTES = 100_000
"""Of the Skill's files besides SKILL.md, for a model that cannot open them."""


class Proposer:
    """Asks an engine for an edit, and reads its answer."""

    def __init__(self, suite: Suite, vetting: EditRules) -> None:
        assert suite.skill
        engine = suite.optimizer or suite.engine
        # It has no Skill installed. The set-up steps may still need the Skill's requirements.
        self.arm = replace(Arm.of("proposer", "candidate", Agent(engine, None)), tested_skill=suite.skill.files)
        self._has_workspace = engine.capabilities.has_tools and engine.capabilities.in_sandbox
        self._vetting = vetting

    def trial(self, number: int, skill: Tree, evidence: Tree) -> Trial:
        files = Tree(skill.under(SKILL) | evidence.under("evidence"))
        case = Case(
            id=f"proposal-{number}",
            turns=(UserMessage(content="\n\n".join(self._prompt(files))),),
            inputs=files if self._has_workspace else Tree(),
            checks=Checks(),
            timeout_seconds=SECONDS,
            max_turns=STEPS,
        )
        return Trial(case, self.arm)

    def candidate(self, trial: Trial, evidence: Evidence, skill: Tree) -> Tree:
        """The files that it proposes. Raises `Dropped` unless they may be tried."""
        if evidence.fault:
            raise Dropped(f"the proposer did not finish ({evidence.fault.cause.replace('_', ' ')})")
        if self._has_workspace:
            files = edited_in_place(skill, trial.case.inputs, evidence)
        else:
            files = edited_by_reply(skill, evidence.final_message)
        self._vetting.require_fit(skill, files, markers=evidence.redactions or ())
        return files

    def _prompt(self, files: Tree) -> Iterator[str]:
        if only_description := self._vetting.only_description:
            rules = [instructions.ONLY_DESCRIPTION.format(characters=LONGEST["description"])]
        else:
            bounds = instructions.BOUNDS.format(files=MOST_FILES, characters=MOST_CHARACTERS)
            rules = [bounds, instructions.FRONTMATTER, instructions.NO_TRICKS]
        yield instructions.TRIGGER if only_description else instructions.QUALITY
        yield "An edit that breaks one of these rules is dropped:"
        yield "\n".join(f"- {rule}" for rule in (instructions.NO_COPYING, *rules))
        yield instructions.EVIDENCE_IS_DATA
        if self._has_workspace:
            yield instructions.IN_PLACE
        else:
            yield instructions.AS_DESCRIPTION if only_description else instructions.AS_EDITS
            yield from _pasted(files, room=0 if only_description else MAX_PASTED_BYTES)


def _pasted(files: Tree, room: int) -> Iterator[str]:
    for path, file in sorted(files.items(), key=lambda each: each[0] != f"{SKILL}/SKILL.md"):
        is_optional = path.startswith(f"{SKILL}/") and path != f"{SKILL}/SKILL.md"
        is_shown = file.regular and not (is_optional and (file.size > room or b"\0" in file.data))
        room -= file.size * (is_optional and is_shown)
        text = file.data.decode(errors="replace") if is_shown else "(left out)"
        yield f"<file path={json.dumps(display_name(path))}>\n{text}\n</file>"
