"""An agent's HTML page, made fit for a sandboxed frame.

The frame forbids scripts, and the content security policy forbids requests. This removes what neither stops, such as
a hint to connect or a link to follow, and puts in the page's own pictures and style sheets.
"""

import base64

import nh3

from skilled.plugin.files import MIB
from skilled_plugins.pages.neighbours import Neighbours, picture_type
from skilled_plugins.previews.plain import decoded

MOST_TAGS = 20_000
"""Parsing takes a time that grows with the square of their depth."""
MOST_INCLUDED_BYTES = 4 * MIB
_POLICY = "default-src 'none'; style-src 'unsafe-inline' data:; img-src data:; font-src data:"
_TAGS = nh3.ALLOWED_TAGS | {
    *("address", "button", "canvas", "fieldset", "input", "label", "legend", "main", "meter", "optgroup", "option"),
    *("form", "picture", "progress", "section", "select", "style", "textarea", "tfoot"),
    *("circle", "clipPath", "defs", "ellipse", "g", "line", "linearGradient", "marker", "path", "polygon"),
    *("polyline", "radialGradient", "rect", "stop", "svg", "symbol", "text", "tspan", "use"),
}
_ATTRIBUTES = {
    *("align", "alt", "bgcolor", "border", "cellpadding", "cellspacing", "checked", "class", "cols", "colspan", "dir"),
    *("disabled", "height", "hidden", "id", "lang", "max", "media", "min", "open", "placeholder", "role", "rows"),
    *("rowspan", "selected", "start", "style", "title", "type", "valign", "value", "width"),
    *("clip-path", "cx", "cy", "d", "dominant-baseline", "dx", "dy", "offset", "opacity", "orient", "points", "r"),
    *("preserveAspectRatio", "refX", "refY", "rx", "ry", "transform", "viewBox", "x", "x1", "x2", "y", "y1", "y2"),
}
_PREFIXES = {"aria-", "data-", "fill", "font-", "gradient", "marker", "stop-", "stroke", "text-"}


def inert_page(html: str, neighbours: Neighbours) -> str | None:
    """The page with nothing that runs, fetches or leads anywhere. None if it has too many tags."""
    if html.count("<") > MOST_TAGS:
        return None
    left, sheets = MOST_INCLUDED_BYTES, []

    def own_files_only(tag: str, name: str, value: str) -> str | None:
        nonlocal left
        if name not in ("src", "href") or value.startswith({"img": "data:image/", "use": "#"}.get(tag, ())):
            return value
        if not (found := neighbours.find(value)) or (left := left - found[1].size) < 0:
            return None
        if tag == "img" and (media_type := picture_type(found[0])):
            return _data_address(media_type, found[1].data)
        if tag == "link" and found[0].endswith(".css"):
            sheets.append(_data_address("text/css;charset=utf-8", (decoded(found[1].data) or "").encode()))
        return None

    body = nh3.clean(
        html,
        tags=_TAGS | {"link"},
        clean_content_tags={"script", "title", "iframe", "noembed", "noframes", "template"},
        attributes={"*": _ATTRIBUTES, "img": {"src"}, "link": {"href"}, "use": {"href"}},
        generic_attribute_prefixes=_PREFIXES,
        attribute_filter=own_files_only,
        url_schemes={"data"},
        link_rel=None,
    )
    links = "".join(f'<link rel="stylesheet" href="{address}">' for address in sheets)
    return f'<!doctype html><meta http-equiv="Content-Security-Policy" content="{_POLICY}">{links}{body}'


def _data_address(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
