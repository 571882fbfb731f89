"""Cases as a user would have put them to a Skill that had another name."""

import re
from dataclasses import replace

from skilled.plugin import Case, UserMessage


def with_name(case: Case, name: str | None, old_name: str | None) -> Case:
    """Where a prompt calls the Skill or gives its path, the old version would otherwise fail for that alone."""
    if not (name and old_name) or name == old_name:
        return case
    call = re.compile(rf"((?<![\w/.])[/$](?:[\w-]+:)?|\bskills/){re.escape(name)}(?![\w-])")

    def reworded(turn: UserMessage) -> UserMessage:
        text = call.sub(lambda found: found[1] + old_name, turn.text)
        return turn.model_copy(update={"content" if turn.content else "respond": text})

    return replace(case, turns=tuple(map(reworded, case.turns)))
