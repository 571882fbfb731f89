"""Finding the credentials that lie in a Skill's files, packed ones included."""

import posixpath
import re
from collections.abc import Iterable

from skilled.contract.tree import File, Tree, display_name
from skilled.errors import SkilledError
from skilled.plugin.secret_files import MOST_IN_ONE_FILE, Candidates, secrets_in_file
from skilled.run.redaction.formats import is_packed

_found: dict[str, list[str]] = {}
"""By a packed file's hash."""


def secrets_in_trees(trees: Iterable[Tree]) -> dict[str, str]:
    """By label, which starts with the file's name. Raises `SkilledError` for a file with too many to hide."""
    labels, names = dict[str, str](), set[str]()
    for path, file in (entry for tree in trees for entry in tree.items() if "node_modules/" not in entry[0]):
        secrets = _in_packed(file) if file.regular and is_packed(file) else secrets_in_file(path, file)
        if len(secrets) > MOST_IN_ONE_FILE:
            raise SkilledError(
                f"a Skill's file {display_name(path)} has more than {MOST_IN_ONE_FILE} values that look like "
                "credentials, too many to keep out of the results. Leave it out with `exclude` under `skills`. "
                "If the values are made up, put the word example in each"
            )
        for secret in secrets:
            name = label_of(path)
            labels.setdefault(secret, f"{name} {len(labels) + 1}" if name in names else name)
            names.add(name)
    return {label: secret for secret, label in labels.items()}


def label_of(path: str) -> str:
    return re.sub(r"[^\w.-]", "_", posixpath.basename(path))[:100]


def _in_packed(file: File) -> list[str]:
    """As far as it can be unpacked."""
    from skilled.run.redaction.packed import PackedSearch

    if file.sha256 not in _found:
        candidates = Candidates()
        PackedSearch(lambda window, is_delta: candidates.search(window)).reason_to_withhold(file)
        _found[file.sha256] = candidates.secrets()
    return _found[file.sha256]
