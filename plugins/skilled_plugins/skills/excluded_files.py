"""What is never installed with a Skill, whatever its suite says."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress

from skilled.contract.folders import ITERATION, REPOSITORY_MANIFEST, REPOSITORY_OUTPUT, STORE
from skilled.contract.tree import File, parents
from skilled.contract.workspace import matching
from skilled.plugin.conventions import installed_conventions
from skilled.plugin.credentials import secrets_in_file
from skilled.plugin.skill_md import SHARED_SETTINGS
from skilled_plugins.skills.scripts import is_script

_CREDENTIALS = re.compile(r"\.env(?!.*\.(example|sample|template)$)(\..+)?|\.(envrc|netrc|npmrc|pypirc)")
_SECRET_NAME = (
    r"(?i)(.*[._-])?(credential|secret)s?(\.(json|ya?ml|toml|ini|txt))?|.*\.(env|p12|pfx|tfstate|tfvars)"
    r"|((access|api|o?auth|refresh)[._-]?)?token\.(json|pickle|txt)"
)
_PRIVATE_KEY = rb"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(\s|\\n)+[\w+/-]{9}"
_DOCUMENT = r"(?i).*\.(md|markdown|mdx|rst|html?)|.*[._-](example|sample|template)(\.\w+)?"
_LARGEST_SETTINGS = 64 * 1024
_MAY_BE_PRIVATE = re.compile(r"(^|/)\.[^/]+/|\.local\.")
_NAMES = (".git", ".skilled", REPOSITORY_OUTPUT, *SHARED_SETTINGS, "__pycache__", ".DS_Store")
_NOT_THE_SKILL = ("pyvenv.cfg", ".skilled-setup.json", REPOSITORY_MANIFEST)
"""The signs of a virtual environment, of `skilled setup` and of a repository's results."""
_OUTPUT_NAME = re.compile(r"report\.\w+|(result|grading)\.json|.*\.(jsonl|ndjson)")
_OUTPUT_MARK = re.compile(rb'<!-- skilled report -->|"scoring_version": ?"skilled/|"event_version": 1|"planned_trials"')
_PEEK_BYTES = 4096


def may_hold_credentials(path: str) -> bool:
    """Whether a file is installed only if `include` names it.

    The engines are asked only about `.local.` files and those in hidden folders, so most runs do not import them all.
    """
    name = path.rpartition("/")[2]
    is_private = _MAY_BE_PRIVATE.search(path) and name in installed_conventions().private_files
    return bool(is_private or _CREDENTIALS.fullmatch(name))


def is_secret(path: str, file: File) -> bool:
    """A wider test, for files outside a Skill's folder, which its author did not gather to hand out."""
    if may_hold_credentials(path) or re.fullmatch(_SECRET_NAME, path.rpartition("/")[2]):
        return True
    return b"PRIVATE KEY" in file.data and bool(re.search(_PRIVATE_KEY, file.data))


def holds_a_key(path: str, file: File) -> bool:
    """Whether it is a small file of settings with a credential. A Skill needs its other files, so theirs are hidden."""
    if file.size > _LARGEST_SETTINGS or re.fullmatch(_DOCUMENT, path) or is_script(path, file) or b"\0" in file.data:
        return False
    return bool(secrets_in_file(path, file))


def listed(path: str, patterns: Sequence[str]) -> bool:
    """Whether `include` or `exclude` names a path. A pattern that names a folder covers all that is in it."""
    patterns = [pattern.removeprefix("./").rstrip("/") for pattern in patterns]
    return bool(patterns and matching([path, *parents(path)], patterns))


def is_never_installed(root: os.PathLike[str], path: str) -> bool:
    """Whether a path holds tests or results, which give the answers away, or is a cache or a virtual environment."""
    name, place = path.rpartition("/")[2], f"{root}/{path}"
    if name in _NAMES or path in ("evals", "evals.json"):
        return True
    if not os.path.isdir(place):
        is_another_suite = name == "eval.yaml" and os.path.isdir(f"{os.path.dirname(place)}/cases")
        return is_another_suite or bool(_OUTPUT_NAME.fullmatch(name) and _is_ours(place))
    signs = (STORE, "result.json", "benchmark.json") if ITERATION.fullmatch(name) else _NOT_THE_SKILL
    beside = {"evals": ["../SKILL.md"], "cases": ["../eval.yaml"]}.get(name, [])
    beside += [f"iteration-1/{STORE}"] if name.startswith("optimize-") else []
    return any(os.path.exists(f"{place}/{sign}") for sign in (*signs, *beside))


def _is_ours(path: str) -> bool:
    if os.path.isfile(path) and not os.path.islink(path):
        with suppress(OSError), open(path, "rb") as file:
            head = file.read(_PEEK_BYTES)
            file.seek(max(os.path.getsize(path) - _PEEK_BYTES, 0))
            return bool(_OUTPUT_MARK.search(head + file.read()))
    return False
