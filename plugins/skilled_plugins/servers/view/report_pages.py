"""The page of a run or a comparison, and what its script asks for."""

from itertools import pairwise
from typing import Any

from pydantic import ValidationError
from starlette.background import BackgroundTask, BackgroundTasks
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response, StreamingResponse

from skilled.errors import SkilledError, printable
from skilled.plugin.documents import dotted, explain
from skilled_plugins.history.runs import PastRun
from skilled_plugins.pages.neighbours import PICTURES
from skilled_plugins.pages.templating import SCRIPTS
from skilled_plugins.servers.view.catalog import NotFound
from skilled_plugins.servers.view.labelling import NewLabel, checks_to_label, labels_of, save_label, why_no_labels
from skilled_plugins.servers.view.open_report import OpenReport, TrialAddress
from skilled_plugins.servers.view.site import Site, as_json, as_number, link, number_in, own_script, text_in
from skilled_plugins.view_model import CaseView, ReportView
from skilled_plugins.wording import one_line

MOST_WORDS = 20
CASES_AT_FIRST = 100
"""As many as cases.js shows."""
_SCRIPTS = (own_script("served.js"), *SCRIPTS, own_script("app.js"), own_script("labels.js"))
_INERT = {
    "Content-Disposition": "attachment",
    "Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:",
}
"""What an agent made is saved when its address is opened, and could do nothing even if a browser showed it."""


def run(site: Site, request: Request) -> Response:
    report = site.reports.get([text_in(request, "name")])
    iterations = report.runs[0].iterations
    past = PastRun(iterations) if iterations else None
    return _page(site, report, "run.html", past=past, optimization=report.runs[0].optimization)


def compare(site: Site, request: Request) -> Response:
    """Without `before`, it is the Skill's run before `after`."""
    listing, after, before = site.catalog.listing(), text_in(request, "after"), request.query_params.get("before")
    if before:
        report = site.reports.get([before, after])
        return _page(site, report, "comparison.html", listing=listing)
    pairs = (map(site.run_name, pair) for skill in listing.skills for pair in pairwise(skill.runs))
    if before := next((older for newer, older in pairs if newer == after), None):
        return RedirectResponse(link("compare", before=before, after=after))
    return site.page("choose.html", listing=listing, after=after)


def _page(site: Site, report: OpenReport, template: str, **values: Any) -> Response:
    view = report.view
    later = (
        (printable(case.id), ",".join(view.filters_of(case)), f"{case.id} {one_line(case.title)} {case.detail}")
        for case in view.cases[CASES_AT_FIRST:]
    )
    response = site.page(
        template,
        _SCRIPTS,
        report=report,
        view=view,
        first_cases=view.cases[:CASES_AT_FIRST],
        later_cases=list(later),
        skill=report.runs[-1].skill_name,
        skill_change=report.skill_change_html(),
        label_section=_label_section(site, report),
        files_address=site.files_address,
        **values,
    )
    response.background = BackgroundTasks([BackgroundTask(run.find_work) for run in report.runs])
    return response


async def summaries(site: Site, request: Request) -> Response:
    """The lines of some cases."""
    body = await request.body()

    def write() -> Response:
        view = _report(site, request).view
        return as_json(site.part("summaries.html", view=view, cases=_cases_at(body, view)))

    return await run_in_threadpool(write)


async def excerpts(site: Site, request: Request) -> Response:
    """The text around a search's first hit in each of some cases."""
    body = await request.body()

    def write() -> Response:
        report = _report(site, request)
        cases = [printable(case.id) for case in _cases_at(body, report.view)]
        return as_json(report.index.excerpts(_words(request), cases))

    return await run_in_threadpool(write)


def _cases_at(body: bytes, view: ReportView) -> list[CaseView]:
    """Their places in the list are in a request's body, since there may be thousands."""
    places = [as_number(each, "cases") for each in body.decode(errors="replace").split(",")]
    if max(places) >= len(view.cases):
        raise NotFound("there is no such case")
    return [view.cases[place] for place in places]


def _label_section(site: Site, report: OpenReport) -> str:
    obstacles = dict.fromkeys(filter(None, map(why_no_labels, report.runs)))
    return site.part("labels.html", runs=labels_of(report), obstacles=obstacles)


def trial(site: Site, request: Request) -> Response:
    report, address = _report(site, request), _trial_address(request)
    run, row = report.trial(address)
    return as_json(
        {
            "html": report.trial_html(address, with_work="checks-only" not in request.query_params),
            "checks": checks_to_label(run, row),
            "history": run.skill_name and link("skill", name=run.skill_name, case=row.case_id),
        }
    )


def search(site: Site, request: Request) -> Response:
    found = _report(site, request).index
    return as_json({"progress": found.progress, "hits": list(found.search(_words(request), CASES_AT_FIRST))})


def _words(request: Request) -> list[str]:
    if len(words := [*dict.fromkeys(request.query_params.getlist("word"))]) > MOST_WORDS:
        raise SkilledError(f"a search may have {MOST_WORDS} words")
    return words


def index(site: Site, request: Request) -> Response:
    (found := _report(site, request).index).read_more()
    return as_json(found.progress)


async def label(site: Site, request: Request) -> Response:
    try:
        new = NewLabel.model_validate_json(await request.body())
    except ValidationError as invalid:
        error = invalid.errors()[0]
        raise SkilledError(f"that is not a label: {dotted(error['loc'])} {explain(error)}") from None

    def save() -> Response:
        report = _report(site, request)
        save_label(*report.trial(_trial_address(request)), new)
        return as_json({"section": _label_section(site, report)})

    return await run_in_threadpool(save)


def file(site: Site, request: Request) -> Response:
    address = _trial_address(request) if "case" in request.query_params else None
    found, wanted = _report(site, request).file(address, text_in(request, "file")), request.query_params.get("type")
    media_type = wanted if wanted in PICTURES.values() else "application/octet-stream"
    return StreamingResponse(found.chunks(), 200, _INERT | {"Content-Length": str(found.size)}, media_type)


def _report(site: Site, request: Request) -> OpenReport:
    if len(names := request.query_params.getlist("run")) not in (1, 2):
        raise SkilledError("the address should name one run or two")
    return site.reports.get(names, request.query_params.get("version"))


def _trial_address(request: Request) -> TrialAddress:
    return TrialAddress(text_in(request, "case"), number_in(request, "side"), number_in(request, "number"))
