"""Putting every trial and its files into the page itself, within a size that browsers open quickly."""

import base64
import json
import re
from collections.abc import Iterator, Sequence

from markupsafe import Markup

from skilled.contract.report import Row
from skilled.contract.tree import File
from skilled.errors import printable
from skilled.plugin import Results
from skilled.plugin.files import MIB
from skilled_plugins.pages.room import LARGEST_ROOM, Publish, Room
from skilled_plugins.pages.skill_change import SkillChange
from skilled_plugins.pages.templating import SCRIPTS, page
from skilled_plugins.pages.trials import Trials
from skilled_plugins.view_model import ReportView

PAGE_CHARACTERS, SKILL_CHARACTERS = 20_000_000, 1_000_000
LEAST_CHARACTERS = 3000
"""Kept back for each trial that is still to come."""
PAGE_FILE_BYTES, TRIAL_FILE_BYTES = 24 * MIB, 8 * MIB
FAILURE_WEIGHT = 4
_ENDS_A_SCRIPT = re.compile("<(?=/?script|!--)", re.IGNORECASE)
_SURROGATE = re.compile("[\ud800-\udfff]")


class EmbeddedFiles:
    """The pictures and downloads of a page. Each content is in it once."""

    def __init__(self) -> None:
        self._contents: dict[str, bytes] = {}
        self._left = PAGE_FILE_BYTES

    def for_one_trial(self) -> Publish:
        floor = max(self._left - TRIAL_FILE_BYTES, 0)

        def publish(file: File) -> str | None:
            if file.size > TRIAL_FILE_BYTES:
                return None
            if (name := f"file-{file.sha256[:24]}") not in self._contents:
                if self._left - file.size < floor:
                    return None
                self._contents[name], self._left = file.data, self._left - file.size
            return name

        return publish

    def __iter__(self) -> Iterator[tuple[str, Markup]]:
        return ((name, Markup(base64.b64encode(data).decode())) for name, data in self._contents.items())


def report_page(view: ReportView, sides: Sequence[Results], change: SkillChange | None) -> Iterator[str]:
    """The verdict and the list of cases are plain HTML. A trial's HTML waits in JSON until its case is opened."""
    files = EmbeddedFiles()
    return page(
        "one_file.html",
        ("embedded.js", *SCRIPTS),
        view=view,
        skill_change=change and change.as_html(Room(SKILL_CHARACTERS, files.for_one_trial())),
        data=map(_for_a_script, _cases(view, sides, files)),
        files=files,
    )


def _cases(view: ReportView, sides: Sequence[Results], files: EmbeddedFiles) -> Iterator[object]:
    """Each trial gets a share of what is left of the page, and one that did not pass gets more."""
    rows = [row for case in view.cases for side in case.sides for row in side if row]
    left, weights, to_come = PAGE_CHARACTERS, sum(map(_weight, rows)), len(rows)
    trials = {id(results): Trials(results) for results in {id(each): each for each in sides}.values()}

    def trial(row: Row, results: Results) -> str:
        nonlocal left, weights, to_come
        # Few trials fill their share, and the cases that matter most come first, so each is offered twice as much.
        extra = max(left - LEAST_CHARACTERS * to_come, 0) * min(2 * _weight(row), weights) // weights
        room = Room(min(LEAST_CHARACTERS + extra, LARGEST_ROOM) if left > 0 else 0, files.for_one_trial())
        html = trials[id(results)].as_html(row, room)
        left, weights, to_come = left - max(len(html), room.spent), weights - _weight(row), to_come - 1
        return html

    for case in view.cases:
        pairs = zip(case.sides, sides, strict=True)
        yield [printable(case.id), [[row and trial(row, results) for row in side] for side, results in pairs]]


def _weight(row: Row) -> int:
    return 1 if row.status == "PASS" else FAILURE_WEIGHT


def _for_a_script(value: object) -> Markup:
    text = _ENDS_A_SCRIPT.sub(r"\\u003c", json.dumps(value, ensure_ascii=False, separators=(",", ":")))
    return Markup(text if text.isascii() else _SURROGATE.sub("\ufffd", text))
