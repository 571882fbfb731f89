"""Noticing that a Skill's program, which its users have, was kept from the agent by the sandbox."""

import re
from typing import Protocol

from skilled.contract.evidence import Evidence, Fault
from skilled.contract.tree import Tree
from skilled.plugin.documents import texts_in

MOST_NAMES = 20
_NAME = r"(\w[\w.+-]{0,60})"
_NOT_FOUND = re.compile(
    rf"(?:: {_NAME}: (?:command )?not found|env: ['\u2018]?{_NAME}['\u2019]?: No such file"
    rf"|No such file or directory: '{_NAME}'|spawn(?:Sync)? {_NAME} ENOENT|which: no {_NAME} in)"
)
"""As a shell, a script's first line, Python, Node and `which` say it."""


class HidingPrograms(Protocol):
    """A sandbox that runs this machine's programs, and shows only some of them."""

    def how_to_show(self, program: str) -> str | None:
        """A sentence for the user, if the machine has the program and the sandbox does not."""


def stop_if_a_program_was_hidden(evidence: Evidence, skill: Tree, sandbox: HidingPrograms) -> None:
    """Every trial would test the Skill without its program, so this is a fault of the set-up."""
    results = (each.tool_result.content for each in evidence.transcript if each.tool_result)
    texts = [*(text for result in results for text in texts_in(result)), evidence.stderr]
    names = dict.fromkeys("".join(groups) for text in texts for groups in _NOT_FOUND.findall(text))
    for name in list(names)[:MOST_NAMES]:
        word = re.compile(rb"(?<![\w.-])%b(?![\w-])" % re.escape(name.encode()))
        if (advice := sandbox.how_to_show(name)) and any(word.search(file.data) for file in skill.values()):
            message = f"the Skill uses {name}, which this machine has and the sandbox does not show. {advice}"
            evidence.fault = Fault(cause="setup", message=message)
            return
