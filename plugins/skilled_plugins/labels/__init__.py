"""Labels: what a person holds to be true of a check, kept beside the machine's verdict. See docs/labels.md."""

from skilled_plugins.labels.agreement import Agreement, LabelledCheck, LabelReview, review
from skilled_plugins.labels.checks import TrialCheck, Truth, checks_of, choose_check
from skilled_plugins.labels.file import Label, Labels, labels_path, read_labels
from skilled_plugins.labels.labelling import Opinion, add_label, labelled_work

__all__ = [
    "Agreement",
    "Label",
    "LabelReview",
    "LabelledCheck",
    "Labels",
    "Opinion",
    "TrialCheck",
    "Truth",
    "add_label",
    "checks_of",
    "choose_check",
    "labelled_work",
    "labels_path",
    "read_labels",
    "review",
]
