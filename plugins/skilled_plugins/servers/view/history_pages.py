"""The pages that list Skills and runs."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from skilled.contract.summary import SkillSummary
from skilled.errors import SkilledError
from skilled.plugin import RepositoryResults
from skilled_plugins import repository_wording
from skilled_plugins.headlines import Tone
from skilled_plugins.history.folders import no_such_case
from skilled_plugins.history.runs import PastRun
from skilled_plugins.history.skills import SkillHistory
from skilled_plugins.history.wording import Mark, mark, marks_by_case
from skilled_plugins.optimization.folders import TRIALS
from skilled_plugins.servers.view.catalog import Listing, NotFound
from skilled_plugins.servers.view.chart import chart_of
from skilled_plugins.servers.view.open_run import OpenRun
from skilled_plugins.servers.view.site import Site, as_json, link, number_in, text_in
from skilled_plugins.view_model.parts import LABELS, NOT_RUN
from skilled_plugins.view_model.repository import TONES, repository_view

RUNS_AT_FIRST, CASES_AT_FIRST = 8, 30
RUNS_IN_CHART, RUNS_IN_GRID = 50, 16
_TONES: dict[str, Tone] = {**LABELS, "running": "plain", "unfinished": "warn", "incomplete": "warn"}
_LABELS_OF_MARKS = {"mixed": "flaky", "not-run": NOT_RUN}


def home(site: Site, request: Request) -> Response:
    """The Skills, first those that need attention, or the history of the only one."""
    listing = site.catalog.listing()
    if len(listing.skills) == 1 and not listing.repositories and _all_of(listing.skills[0], listing):
        return _history(site, request, listing, listing.skills[0])
    skills = sorted(listing.skills, key=lambda skill: _outcome(skill.runs[0])[1] not in ("bad", "warn"))
    return site.page(
        "home.html",
        listing=listing,
        folder=site.folder,
        skills=[(skill, chart_of(skill.steps, RUNS_IN_GRID)) for skill in skills],
        outcome=_outcome,
        repository_wording=repository_wording,
        tones=TONES,
    )


def _all_of(skill: SkillHistory, listing: Listing) -> bool:
    return all(each.is_of(skill.folder) for each in listing.optimizations.values())


def optimization(site: Site, request: Request) -> Response:
    listing, name = site.catalog.listing(), text_in(request, "name")
    if not (found := listing.optimizations.get(name)):
        raise NotFound(listing.problems.get(name) or f"there is no optimization '{name}' here")
    return site.page(
        "served_optimization.html",
        view=found.view,
        title=found.folder.name,
        trials=site.folder.name_of(found.folder / TRIALS),
        lists_version=listing.version,
    )


def skill(site: Site, request: Request) -> Response:
    listing = site.catalog.listing()
    return _history(site, request, listing, _named_skill(site, request, listing))


def grid(site: Site, request: Request) -> Response:
    """The cases alone, for each letter of a search. The page has just listed the runs."""
    skill = _named_skill(site, request, site.catalog.last_listing())
    return as_json(
        site.part("case_grid.html", skill=skill, this_page=_this_page(request), **_grid(site, request, skill))
    )


def _named_skill(site: Site, request: Request, listing: Listing) -> SkillHistory:
    name = text_in(request, "name")
    if not (found := [each for each in listing.skills if site.folder.name_of(each.folder) == name]):
        raise NotFound(f"there are no runs of a Skill at '{name}' here")
    return found[0]


def _history(site: Site, request: Request, listing: Listing, skill: SkillHistory) -> Response:
    """Of a Skill, or of one of its cases."""
    case_id, most_runs = request.query_params.get("case"), number_in(request, "runs") or RUNS_AT_FIRST
    if not (steps := skill.steps_of(case_id) if case_id else skill.steps):
        raise NotFound(str(no_such_case(case_id or "", skill.cases)))
    return site.page(
        "history.html",
        listing=listing,
        skill=skill,
        case_id=case_id,
        steps=steps,
        most_runs=most_runs,
        chart=chart_of(steps, max(most_runs, RUNS_IN_CHART), case_id),
        outcome=_outcome,
        this_page=_this_page(request),
        **({} if case_id else _grid(site, request, skill)),
    )


def _grid(site: Site, request: Request, skill: SkillHistory) -> dict[str, Any]:
    runs, words = tuple(reversed(skill.runs[:RUNS_IN_GRID])), request.query_params.get("q", "")
    cases = list(_marks(runs).items())
    for word in words.lower().split():
        cases = [each for each in cases if word in each[0].lower()]
    return {
        "grid_runs": runs,
        "run_links": [link("run", name=site.run_name(run)) for run in runs],
        "cases": cases,
        "most_cases": number_in(request, "cases") or CASES_AT_FIRST,
        "words": words,
    }


def _this_page(request: Request) -> Callable[..., str]:
    """A function from changes to the address that has them."""
    return lambda **changes: link("", **dict(request.query_params) | changes)


@lru_cache(maxsize=4)
def _marks(runs: tuple[PastRun, ...]) -> dict[str, list[Mark]]:
    return marks_by_case(runs)


def _outcome(run: PastRun, case_id: str | None = None) -> tuple[str, Tone]:
    """One word for a run, or for a case in it, and its tone."""
    if case_id:
        word = _LABELS_OF_MARKS.get(found := mark(run, case_id), found)
    elif run.state == "running" or not run.verdict:
        word = _counted_outcome(run) if run.state == "finished" else run.state
    else:
        word = run.verdict.replace("_", " ")
    return word, _TONES.get(word, "plain")


def _counted_outcome(run: PastRun) -> str:
    found = [each for arm in run.arms if arm.role == "candidate" for each in (run.tasks(arm), run.trigger_tests(arm))]
    passed, failed, missing = (any(each[place] for each in found) for place in range(3))
    if failed or missing or not passed or run.never_loaded:
        return "failed" if failed else "incomplete"
    return "filtered" if run.is_filtered else "passed"  # The cases that it left out may be failing.


def repository(site: Site, request: Request) -> Response:
    folder, summary = site.catalog.repository(text_in(request, "name"))
    runs: dict[str, OpenRun] = {}

    def opened(skill: SkillSummary) -> SkillSummary:
        """A Skill whose results cannot be read hides no other."""
        try:
            if skill.results:
                runs[skill.name] = OpenRun(site.folder, site.catalog.run(site.folder.name_of(folder / skill.results)))
        except (SkilledError, OSError) as error:
            return skill.model_copy(update={"results": None, "reason": f"Its results cannot be read: {error}"})
        return skill

    summary = summary.model_copy(update={"skills": [*map(opened, summary.skills)]})
    return site.page(
        "repository_run.html",
        view=repository_view(RepositoryResults(summary, {name: run.with_labels() for name, run in runs.items()})),
        address=lambda skill: link("run", name=runs[skill.name].name),
        running=[run for run in runs.values() if run.is_running],
    )


def version(site: Site, request: Request) -> Response:
    """It changes whenever a list would."""
    return as_json(site.catalog.listing().version)
