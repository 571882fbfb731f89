"""What a page needs to show labels, and to make one."""

from typing import NamedTuple

from pydantic import BaseModel, NonNegativeInt

from skilled.contract.report import Row
from skilled.errors import SkilledError, printable
from skilled.plugin.documents import display_path
from skilled_plugins.label_review import label_review
from skilled_plugins.labels import LabelReview, Opinion, add_label, checks_of, read_labels
from skilled_plugins.servers.view.catalog import NotFound
from skilled_plugins.servers.view.open_report import OpenReport
from skilled_plugins.servers.view.open_run import OpenRun


class NewLabel(BaseModel):
    """What a person says of one of a trial's checks."""

    check: NonNegativeInt
    """Its place in `checks_of(row)`."""
    opinion: Opinion
    note: str = ""


class RunLabels(NamedTuple):
    """The labels on one run of a report."""

    side: str
    """Empty unless two runs are compared."""
    review: LabelReview
    addresses: list[str]
    """For each of the review's checks, the part of an address that opens its trial."""


def save_label(run: OpenRun, row: Row, new: NewLabel) -> None:
    run.labels_file()
    if new.check >= len(checks := checks_of(row)):
        raise NotFound("there is no such check")
    add_label(run.iteration_of(row), row, checks[new.check], new.opinion, new.note, run.iterations[-1].suite_file)


def checks_to_label(run: OpenRun, row: Row) -> list[dict[str, object]]:
    """A trial's checks, named as its HTML names them, each with its label. Empty if it cannot be labelled."""
    if why_no_labels(run) or not row.sample_id:
        return []
    labels = read_labels(run.labels_file())
    return [
        {
            "id": printable(check.id.removesuffix(f"@{check.judge}")),
            "judge": printable(check.judge),
            "verdict": check.verdict,
            "label": label and label.verdict,
            "note": label.note if label else "",
        }
        for check, label in ((check, labels.of(row.sample_id, check)) for check in checks_of(row))
    ]


def why_no_labels(run: OpenRun) -> str:
    """Why no check of a run can be labelled, if none can."""
    try:
        run.labels_file()
    except SkilledError as error:
        return str(error)
    suite = run.iterations[-1].suite_file
    return "" if suite.is_file() else f"labels are kept beside the suite, and {display_path(suite)} is gone"


def labels_of(report: OpenReport) -> list[RunLabels]:
    found = []
    for place, run in enumerate(report.runs):
        if review := label_review(run.with_labels()):
            side = report.view.sides[place] if len(report.runs) > 1 else ""
            found.append(RunLabels(side, review, [report.address_of(each.row) for each in review.checks]))
    return found
