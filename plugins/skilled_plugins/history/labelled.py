"""A suite's labels, each with the stored trial that it is on."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from skilled_plugins.history.folders import find_runs
from skilled_plugins.history.trials import FoundTrial, trials_of_labels
from skilled_plugins.labels import Label, LabelReview, Labels, labels_path, read_labels, review


@dataclass(frozen=True)
class SuiteLabels:
    """The labels in one file, set beside the newest grades of the work that they are on."""

    file: Path
    labels: Labels
    trials: Mapping[str, FoundTrial]
    """By a label's `work`, for as long as that is stored."""

    @cached_property
    def review(self) -> LabelReview:
        return review(filter(None, (trial.row for trial in self.trials.values())), self.labels)

    @property
    def unmatched(self) -> list[Label]:
        """Those whose work is not stored here, or whose check its newest grading does not have."""
        matched = {each.label.key for each in self.review.checks}
        return [label for label in self.labels if label.key not in matched]


def find_labels(path: Path | None = None) -> Iterator[SuiteLabels]:
    """The labels of each suite that a path means. The path is as for `find_runs`."""
    found = find_runs(path)
    suites = {*filter(None, [found.suite_file]), *(each.suite_file for each in found.iterations)}
    for file in sorted(filter(Path.exists, set(map(labels_path, suites)))):
        labels = read_labels(file)
        yield SuiteLabels(file, labels, trials_of_labels(labels, file, found.iterations))
