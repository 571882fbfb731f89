"""The pre-commit hook: `skilled validate` on the Skills and suites that the given files reach."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from skilled import cli
from skilled_plugins.commands.reached import CommittedFiles, reached
from skilled_plugins.git import GitError, run_git

SIGNS = ("SKILL.md", "evals/eval.yaml", "evals/eval.yml")
SUITES = ("evals/eval.yaml", "evals/eval.yml", "eval.yaml", "eval.yml")


def to_validate(changed: Sequence[str], deleted: Sequence[str] = ()) -> list[Path]:
    """The SKILL.md and the suite of each Skill that the files reach."""
    paths = list(_holding([*changed, *deleted]))
    for folder, suite in reached(CommittedFiles(changed, deleted)) if changed or deleted else ():
        found = filter(os.path.lexists, filter(None, [folder and folder / "SKILL.md", suite]))
        paths += (Path(os.path.relpath(path)) for path in found)
    return list(dict.fromkeys(paths))


def _holding(files: Iterable[str]) -> Iterator[Path]:
    """Those of each Skill that holds any of the files, even where a search for Skills does not look."""
    folders = set(map(_outside_evals, {Path(file).parent for file in files}))
    for owner in sorted(set(filter(None, map(_owner, folders)))):
        yield from filter(os.path.lexists, [owner / "SKILL.md"])
        yield from [owner / name for name in SUITES if os.path.lexists(owner / name)][:1]


def _owner(folder: Path) -> Path | None:
    return next((above for above in (folder, *folder.parents) if _is_skill(above)), None)


def _outside_evals(folder: Path) -> Path:
    """The folder, or the Skill whose evals/ holds it. A Skill among fixtures may be broken on purpose."""
    suites = (above for above in (*reversed(folder.parents), folder) if above.name == "evals")
    return next((evals.parent for evals in suites if _is_skill(evals.parent)), folder)


def _is_skill(folder: Path) -> bool:
    return any(os.path.lexists(folder / sign) for sign in SIGNS)


def _deleted() -> list[str]:
    """The files that the commit deletes, since pre-commit passes only those that still exist."""
    try:
        listing = run_git(Path(), "diff", "--cached", "--name-only", "--no-renames", "--diff-filter=D", "-z")
    except GitError:  # It was run by hand, outside a repository.
        return []
    return listing.split("\0")[:-1]


def main(arguments: list[str]) -> None:
    options = [word for word in arguments if word.startswith("-") and not os.path.lexists(word)]
    files = [word for word in arguments if word not in options]
    if paths := to_validate(files, _deleted()):
        sys.argv[1:] = ["validate", *options, "--", *map(str, paths)]
        cli.main()


if __name__ == "__main__":
    main(sys.argv[1:])
