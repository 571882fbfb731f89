"""The addresses of the app, and what a request that fails is told."""

from collections.abc import Callable
from functools import partial

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from skilled.errors import SkilledError, printable
from skilled.plugin.files import MIB
from skilled_plugins.servers.view import history_pages, live, report_pages
from skilled_plugins.servers.view.catalog import NotFound
from skilled_plugins.servers.view.guard import AccessToken, Guard
from skilled_plugins.servers.view.site import Site

_PAGES: dict[str, Callable[[Site, Request], Response]] = {
    "/": history_pages.home,
    "/skill": history_pages.skill,
    "/repository": history_pages.repository,
    "/optimization": history_pages.optimization,
    "/run": report_pages.run,
    "/compare": report_pages.compare,
    "/live": live.page,
}
_FOR_SCRIPTS: dict[str, Callable[[Site, Request], Response]] = {
    "/version": history_pages.version,
    "/grid": history_pages.grid,
    "/trial": report_pages.trial,
    "/search": report_pages.search,
    "/index": report_pages.index,
    "/activity": live.activity,
}


def make_app(site: Site, access: AccessToken) -> ASGIApp:
    def tell(request: Request, error: Exception) -> Response:
        status = error.status_code if isinstance(error, HTTPException) else 404 if isinstance(error, NotFound) else 400
        message = error.detail if isinstance(error, HTTPException) else str(error)
        # What is answered at a file's address never holds a page, with its links.
        if request.headers.get("sec-fetch-dest") == "document" and request.url.path.startswith(f"/{access.token}/"):
            return site.page("problem.html", status=status, message=message, home=f"/{access.token}/")
        return PlainTextResponse(printable(message).encode(errors="replace"), status)

    routes = [
        *(Route(path, partial(answer, site)) for path, answer in (_PAGES | _FOR_SCRIPTS).items()),
        Route("/summaries", partial(report_pages.summaries, site), methods=["POST"]),
        Route("/excerpts", partial(report_pages.excerpts, site), methods=["POST"]),
        Route("/label", partial(report_pages.label, site), methods=["POST"]),
    ]
    app = Starlette(
        routes=[
            Mount(f"/{access.token}", routes=routes),
            Route(access.files_path, partial(report_pages.file, site)),
        ],
        exception_handlers={SkilledError: tell, OSError: tell, HTTPException: tell},
        max_body_size=MIB,
    )
    return Guard(app, access)
