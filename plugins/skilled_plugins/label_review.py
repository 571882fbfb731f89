"""The labels on a run, for its reports. A run that has none imports nothing for them."""

from typing import TYPE_CHECKING

from skilled.contract.folders import labels_file
from skilled.plugin import Results
from skilled.plugin.skill_md import skill_around

if TYPE_CHECKING:
    from skilled_plugins.labels import LabelReview


def label_review(results: Results) -> "LabelReview | None":
    """People's labels on a run's trials, or None if there is nothing to say of any."""
    if not (suite := results.suite_file) or not (file := labels_file(suite, skill_around(suite.parent))).exists():
        return None
    from skilled_plugins.labels import read_labels, review

    found = review([*results.rows, *results.new_rows, *results.old_rows], read_labels(file))
    return found if found.checks or found.problems else None
