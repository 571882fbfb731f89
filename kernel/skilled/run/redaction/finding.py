"""Finding the credentials that lie in a Skill's files, packed ones included."""

import posixpath
import re
from collections.abc import Iterable

from skilled.contract.tree import File, Tree
from skilled.plugin.secret_files import Candidates, secrets_in_file
from skilled.run.redaction.packed import PackedSearch, is_packed

_found: dict[str, list[str]] = {}
"""By a packed file's hash."""


def secrets_in_trees(trees: Iterable[Tree]) -> dict[str, str]:
    """By label, which starts with the file's name."""
    labels, names = dict[str, str](), set[str]()
    for path, file in (entry for tree in trees for entry in tree.items() if "node_modules/" not in entry[0]):
        for secret in _in_packed(file) if file.regular and is_packed(file) else secrets_in_file(path, file):
            name = label_of(path)
            labels.setdefault(secret, f"{name} {len(labels) + 1}" if name in names else name)
            names.add(name)
    return {label: secret for secret, label in labels.items()}


def label_of(path: str) -> str:
    return re.sub(r"[^\w.-]", "_", posixpath.basename(path))[:100]


def _in_packed(file: File) -> list[str]:
    """As far as it can be unpacked."""
    if file.sha256 not in _found:
        candidates = Candidates()
        PackedSearch(lambda window, is_delta: candidates.search(window)).reason_to_withhold(file)
        _found[file.sha256] = candidates.secrets()
    return _found[file.sha256]
