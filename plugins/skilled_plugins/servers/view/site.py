"""What every request shares: the runs, the reports that are open, and the templates."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import ChoiceLoader, FileSystemLoader
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from skilled import api
from skilled.contract.report import Report
from skilled.contract.tree import Tree
from skilled.errors import SkilledError
from skilled.plugin import Manifest
from skilled_plugins.history import wording
from skilled_plugins.history.runs import PastRun
from skilled_plugins.pages import formatting, templating
from skilled_plugins.pages.neighbours import Neighbours
from skilled_plugins.servers.view.catalog import Catalog
from skilled_plugins.servers.view.folder import ViewedFolder
from skilled_plugins.servers.view.open_report import OpenReports

_HERE = Path(__file__).parent
Scripts = Sequence[str | Path]


def own_script(name: str) -> Path:
    """A script of the app's. Those of the report go by their bare names."""
    return _HERE / "static" / name


LIST_SCRIPTS: Scripts = ("common.js", own_script("app.js"), own_script("lists.js"))


class Site:
    """The state of the app."""

    def __init__(self, folder: ViewedFolder, files_address: str) -> None:
        self.folder, self.files_address = folder, files_address
        self.catalog = Catalog(folder)
        self.reports = OpenReports(self.catalog)
        shared = templating.environment()
        loaders = [FileSystemLoader(_HERE / "templates"), *filter(None, [shared.loader])]
        self._templates = shared.overlay(loader=ChoiceLoader(loaders))
        self._templates.globals = shared.globals | {
            "app_style": templating.static(own_script("app.css")),
            "link": link,
            "name_of": folder.name_of,
            "run_name": self.run_name,
            "wording": wording,
        }

    def run_name(self, run: PastRun) -> str:
        """That of its first iteration, which it has from its start."""
        return self.folder.name_of(run.iterations[0].folder)

    def page(self, template: str, scripts: Scripts = LIST_SCRIPTS, status: int = 200, **values: Any) -> Response:
        pieces = templating.page(self._templates.get_template(template), tuple(scripts), **values)
        return HTMLResponse("".join(pieces).encode(errors="replace"), status)

    def prepare(self) -> None:
        """Do now, while the browser starts, what the first request would otherwise wait for."""
        for name in self._templates.list_templates():
            self._templates.get_template(name)
        for name in ("trial.html", "files.html"):
            templating.environment().get_template(name)
        for record in (Manifest, Report, api.JournalEntry):
            record.model_rebuild()
        formatting.markdown("", Neighbours(Tree(), ""), lambda _: None)

    def part(self, template: str, **values: Any) -> str:
        return templating.part(self._templates.get_template(template), **values)


def link(page: str, /, **query: object) -> str:
    """The address of a page, from any other."""
    given = {key: value for key, value in query.items() if value}
    return f"{page}?{urlencode(given, safe='/', errors='replace', quote_via=quote)}"


def as_json(value: object) -> Response:
    """Unlike Starlette's own, it takes text that is not valid Unicode."""
    return Response(json.dumps(value, separators=(",", ":")), media_type="application/json")


def text_in(request: Request, key: str) -> str:
    if key not in request.query_params:
        raise SkilledError(f"the address lacks '{key}'")
    return request.query_params[key]


def number_in(request: Request, key: str) -> int:
    return as_number(request.query_params.get(key, "0"), key)


def as_number(text: str, key: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 16):
        raise SkilledError(f"'{key}' in the address should be a whole number")
    return int(text)
