"""Telling tests and their results by their shape. A question with an answer is not enough: Skills hold examples."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import jiter

from skilled.contract.tree import File, Tree
from skilled.plugin import yaml_data
from skilled.plugin.files import MIB

MAX_YAML_BYTES = 4 * MIB
_TASKS = {"prompt", "question", "query", "input", "instruction", "execution", "vars"}
_CHECKS = {
    *("assertions", "expectations", "expected_output", "expected_behavior", "expected_signal", "expected_skill"),
    *("ground_truth", "should_trigger", "graders", "assert", "expect", "judge", "judges"),
}
_WHOLE_FILES = (
    *({"engine", "cases"}, {"engine", "environment", "schema_version"}, {"should_trigger", "should_not_trigger"}),
    *({"providers", "tests"}, {"prompts", "tests"}, {"prompts", "defaultTest"}, {"providers", "defaultTest"}),
    *({"case_results"}, {"run_summary"}, {"expectations", "summary"}, {"evalId", "results"}),
    {"eval", "plan", "status"},
)
_CLUE = re.compile("|".join(_CHECKS.union(*_WHOLE_FILES)).encode())
_TASK_IN_CODE = re.compile(rb"^(?:from|import) inspect_ai\b.*?^@(?:task|scorer)\b", re.MULTILINE | re.DOTALL)
RESULTS = ("eval_metadata.json", "aggregate-result.json")


def is_test_file(path: str, file: File) -> bool:
    match posixpath.splitext(path)[1].lower():
        case ".json" if posixpath.basename(path) == "evals.json":
            return True
        case ".json" | ".jsonl" | ".yaml" | ".yml" as ending if _CLUE.search(file.data):
            return any(map(_is_test, _parsed(file.data, ending)))
        case ".csv" | ".tsv":
            return bool(re.match(rb".*(?:\b__expected|\bshould_trigger\b)", file.data))
        case ".py":
            return b"inspect_ai" in file.data and bool(_TASK_IN_CODE.search(file.data))
        case ".eval":  # A log, as a zip archive.
            return file.data.startswith(b"PK")
    return False


def folder_of_tests(path: str, files: Tree) -> str | None:
    """The folder that a file marks as one case, or as the results of a run."""
    folder, name = posixpath.split(path)
    if name in RESULTS:
        return folder
    if name == "prompt.md" and any(posixpath.dirname(each) == f"{folder}/graders" for each in files):
        return folder
    if name == "case.yaml" and is_test_file(path, files[path]):
        return folder
    is_task = name == "task.toml" and f"{folder}/instruction.md" in files and f"{folder}/tests" in files.folders
    return folder if is_task else None


def _parsed(data: bytes, ending: str) -> Iterator[Any]:
    data = data.removeprefix(b"\xef\xbb\xbf")
    with suppress(ValueError, yaml_data.YamlError):
        if ending == ".json":
            yield jiter.from_json(data)
        elif ending == ".jsonl":
            yield [jiter.from_json(line) for line in data.split(b"\n", 5)[:5] if line.strip()]
        elif len(data) <= MAX_YAML_BYTES:
            yield yaml_data.parse(data.replace(b" #", b" # "))  # Our own suites may not hold ` #1`. Theirs may.


def _is_test(data: Any) -> bool:
    if not isinstance(data, dict):
        return isinstance(data, list) and any(map(_is_case, data))
    lists = (value for value in data.values() if isinstance(value, list))
    return _is_case(data) or any(keys <= data.keys() for keys in _WHOLE_FILES) or any(map(_is_test, lists))


def _is_case(data: Any) -> bool:
    return isinstance(data, dict) and bool(data.keys() & _TASKS and data.keys() & _CHECKS)
