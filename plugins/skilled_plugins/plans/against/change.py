"""Whether there is anything to compare, so that CI need not spend on a Skill that is new or unchanged."""

from pathlib import Path
from typing import Literal

from skilled import api
from skilled_plugins.plans.against.earlier import earlier_skills, locate


def skill_change(request: api.Request) -> Literal["new", "changed", "unchanged"]:
    """How the Skill stands to `request.against`, by the files that a trial would get: those of other Skills too."""
    if not (request := api.complete(request)).against:
        raise api.SkilledError("--show-change needs --against")
    outputs = filter(None, [request.output_dir, request.event_log])
    suite = api.load_suite(request.path, request, loader=request.loader, outputs=outputs)
    if skill := suite.skill:
        source = locate(request.against, skill.folder)
        if not (isinstance(source, Path) or source.has(skill.folder)):
            return "new"
    return "unchanged" if earlier_skills(request.against, suite).is_unchanged else "changed"
