"""Following a run, trial by trial and call by call."""

import time

from starlette.requests import Request
from starlette.responses import Response

from skilled.contract.report import ArmRecord
from skilled.errors import printable
from skilled.plugin import StoredIteration
from skilled_plugins.history.activity import ActivityEvent, read_activity
from skilled_plugins.history.optimizations import holds_optimization
from skilled_plugins.history.runs import PastRun
from skilled_plugins.servers.view.catalog import NotFound
from skilled_plugins.servers.view.site import LIST_SCRIPTS, Site, as_json, as_number, own_script, text_in

_ROLES = {
    "candidate": "with the Skill",
    "baseline": "without the Skill",
    "reference": "with the earlier Skill",
    "mixture": "with a mixture of the two",
}


def page(site: Site, request: Request) -> Response:
    run = PastRun(_iterations(site, request)[0])
    folder = run.folder.parent
    skill = None if holds_optimization(folder) else site.folder.skill_name(run.iterations[0])
    return site.page("live.html", (*LIST_SCRIPTS, own_script("live.js")), run=run, skill=skill)


def activity(site: Site, request: Request) -> Response:
    """The events since the cursors in `after`, of which there is one for each iteration."""
    iterations, is_running = _iterations(site, request)  # Asked first, so that a run's last events are not missed.
    cursors = [as_number(each, "after") for each in request.query_params.get("after", "0").split(",")]
    cursors += [0] * (len(iterations) - len(cursors))
    found = [read_activity(each.folder, cursor) for each, cursor in zip(iterations, cursors, strict=False)]
    manifest = iterations[0].manifest
    # An optimization, or a run against an earlier Skill, goes on until it has a verdict.
    has_size = not holds_optimization(iterations[0].folder.parent) and all(
        arm.role != "reference" for arm in manifest.header.arms
    )
    return as_json(
        {
            "events": [_event(event, number) for number, each in enumerate(found, 1) for event in each.events],
            "after": ",".join(str(each.cursor) for each in found),
            "state": "running" if is_running else PastRun(iterations).state,
            "planned": len(manifest.reported) * manifest.iterations * has_size,
            "iterations": manifest.iterations,
            "arms": {arm.id: _arm_name(arm) for each in iterations for arm in each.manifest.header.arms},
            "now": time.time(),
        }
    )


def _iterations(site: Site, request: Request) -> tuple[list[StoredIteration], bool]:
    """Those of the run that the address names, and whether it is running."""
    found = site.catalog.run(text_in(request, "name"))
    if not (iterations := [each.stored for each in found if each.stored]):
        raise NotFound("this report has no record of its run")
    return iterations, any(each.is_running for each in found)


def _event(event: ActivityEvent, iteration: int) -> dict[str, object]:
    fields = event.model_dump(exclude_defaults=True) | {"iteration": iteration}
    return {name: printable(value) if isinstance(value, str) else value for name, value in fields.items()}


def _arm_name(arm: ArmRecord) -> str:
    return printable(f"{arm.agent} {_ROLES[arm.role]}".lstrip())
