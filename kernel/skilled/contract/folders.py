"""The names of the files and folders that skilled writes, and how a report is recognised."""

import re
from pathlib import Path

ITERATION = re.compile(r"iteration-([0-9]+)")
STORE = "_store"
"""The folder in which an iteration keeps what only skilled reads."""
MANIFEST, JOURNAL = f"{STORE}/run.json", f"{STORE}/trials.jsonl"
LABELS = "labels.jsonl"
ACTIVITY, COMMIT = "activity.jsonl", "commit.json"
"""In the store: what an observer notes for those who follow a run, and for its history."""
RESULT, VERDICT, SUMMARY = "result.json", "verdict.json", "summary.json"
REPOSITORY_OUTPUT = "skilled-workspace"
"""The folder in a repository that its results go to by default."""
REPOSITORY_MANIFEST = f"{STORE}/repository.json"
MARK = "<!-- skilled report -->"
"""Near the start or the end of a report, it keeps a stray copy from being installed with the Skill."""


def default_output_dir(skill_root: Path) -> Path:
    return skill_root.parent / f"{skill_root.name}-workspace"


def labels_file(suite_file: Path, skill_root: Path | None) -> Path:
    """Where a suite's labels are kept: beside it, or in `evals` if it lies at the top of its Skill."""
    return (suite_file.parent / "evals" if suite_file.parent == skill_root else suite_file.parent) / LABELS
