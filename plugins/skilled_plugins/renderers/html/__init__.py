"""report.html: one file that loads nothing."""

import base64
import hashlib
import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from jinja2 import Environment, StrictUndefined, Template
from markupsafe import Markup

from skilled import __version__
from skilled.contract.comparison import Comparison
from skilled.errors import printable
from skilled.plugin import Renderer, Results
from skilled_plugins.renderers.html.trials import Reader, details, outcome
from skilled_plugins.renderers.view_model import ReportView, comparison_view, run_view
from skilled_plugins.wording import one_line

CASES_AT_FIRST = 100
_ENDS_A_SCRIPT = re.compile("[<\ud800-\udfff]")


class Html(Renderer):
    """A page to search, with every trial's checks, conversation and files."""

    filename = "report.html"

    def render(self, results: Results) -> str:
        return "".join(self.pieces(results))

    def pieces(self, results: Results) -> Iterator[str]:
        view = run_view(results)
        return _page(view, [results.evidence] * len(view.sides))

    def render_comparison(self, comparison: Comparison, before: Results, after: Results) -> str:
        return "".join(_page(comparison_view(comparison, before, after), [before.evidence, after.evidence]))


def _page(view: ReportView, readers: list[Reader]) -> Iterator[str]:
    """The verdict and the grid are plain HTML. A script builds a case's details from JSON when it is opened."""
    script = _asset("page.js")
    cases = (json.dumps(case, ensure_ascii=False, separators=(",", ":")) for case in details(view, readers))
    return _template().generate(
        view=view,
        widest=max((len(side) for case in view.cases for side in case.sides), default=1),
        at_first=CASES_AT_FIRST,
        version=__version__,
        style=Markup(_asset("page.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=(Markup(_ENDS_A_SCRIPT.sub(lambda found: f"\\u{ord(found[0]):04x}", case)) for case in cases),
    )


@cache
def _template() -> Template:
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters.update(outcome=outcome, one_line=one_line)
    return environment.from_string(_asset("page.html"))


@cache
def _asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")
