"""Finding the Skills and suites in a repository, or in any folders of Skills."""

import os
from collections.abc import Sequence
from pathlib import Path

from skilled.plugin.repository import FoundSkill, Repository
from skilled.plugin.skill_md import skill_name


def find_repository(paths: Sequence[Path], loader: str | None = None, within: Path | None = None) -> Repository | None:
    """All that lies below the paths. None if they mean one suite, which is then run by itself."""
    if len(paths) == 1 and (
        not paths[0].is_dir() or (paths[0] / "SKILL.md").exists() or (paths[0] / "evals/eval.yaml").exists()
    ):
        return None
    folders = sorted(file.parent for path in paths for file in path.resolve().glob("**/SKILL.md"))
    suites = {folder: folder / "evals/eval.yaml" for folder in folders}
    skills = [
        FoundSkill(skill_name(folder), folder, file if file.exists() else None) for folder, file in suites.items()
    ]
    root = Path(os.path.commonpath([path.resolve() for path in paths]))
    return Repository(root, tuple(skills)) if skills else None
