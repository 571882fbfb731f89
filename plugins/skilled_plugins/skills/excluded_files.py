"""What is never installed with a Skill, whatever its suite says."""

import os
import re
from contextlib import suppress

from skilled.contract.folders import ITERATION, STORE
from skilled.plugin.conventions import installed_conventions

_CREDENTIALS = re.compile(r"\.env(?!.*\.(example|sample|template)$)(\..+)?|\.(envrc|netrc|npmrc|pypirc)")
_MAY_BE_PRIVATE = re.compile(r"(^|/)\.[^/]+/|\.local\.")
_NAMES = (".git", ".skilled", "__pycache__", ".DS_Store")
_NOT_THE_SKILL = ("pyvenv.cfg", ".skilled-setup.json")  # The signs of a virtual environment and of `skilled setup`.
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
    return any(os.path.exists(f"{place}/{sign}") for sign in (*signs, *beside))


def _is_ours(path: str) -> bool:
    if os.path.isfile(path) and not os.path.islink(path):
        with suppress(OSError), open(path, "rb") as file:
            head = file.read(_PEEK_BYTES)
            file.seek(max(os.path.getsize(path) - _PEEK_BYTES, 0))
            return bool(_OUTPUT_MARK.search(head + file.read()))
    return False
