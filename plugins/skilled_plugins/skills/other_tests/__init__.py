"""Other tools' suites, graders and results that lie in a Skill. They would give answers away, as ours would."""

import posixpath
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from skilled.contract.tree import Tree, parents, resolve
from skilled_plugins.skills.other_tests.shapes import folder_of_tests, is_test_file
from skilled_plugins.skills.other_tests.usage import SAMPLE_FOLDERS, TEST_FOLDER, text_of, used_by_skill

# A path that is a whole value, not a word in a sentence. `:function` may follow it.
_NAMED = re.compile(r"""(?:["'\[,]|file://|[:-] ) *([\w./*-]+)(?::\w+)? *(?=["'\]},]|$)""", re.MULTILINE)


class OtherTests(NamedTuple):
    """The paths of other tools' tests in a Skill, by whether they are installed."""

    withheld: frozenset[str] = frozenset()
    kept: frozenset[str] = frozenset()
    """Tests that are installed because the Skill refers to them, and that do not lie among its samples."""


def find_other_tests(files: Tree) -> OtherTests:
    tests = {path for path, file in files.items() if file.regular and is_test_file(path, file)}
    folders = {folder for path in files if (folder := folder_of_tests(path, files))}
    if not (tests or folders) or "SKILL.md" not in files:
        return OtherTests(frozenset(path for path in tests if posixpath.basename(path) == "evals.json"))
    used = used_by_skill(files)
    found = (tests - used) | _within(files, folders)
    around = {folder for path in found for folder in parents(path) if TEST_FOLDER.fullmatch(posixpath.basename(folder))}
    found |= _within(files, {folder for folder in around if not _is_sample(folder)})
    found |= {path for test in tests - used for path in _named_by(test, files) if not _is_sample(path)}
    withheld = found - used
    links = {path for path, file in files.items() if file.kind == "link" and resolve(files, path) in withheld}
    return OtherTests(frozenset(withheld | links), frozenset(path for path in tests & used if not _is_sample(path)))


def _is_sample(path: str) -> bool:
    return path.partition("/")[0] in SAMPLE_FOLDERS


def _within(files: Tree, folders: Collection[str]) -> set[str]:
    return {path for path in files if any(folder in folders for folder in parents(path))} if folders else set()


def _named_by(test: str, files: Tree) -> Iterator[str]:
    """A suite's graders, data and fixtures. Its paths start from its own folder, or from the Skill's."""
    for name in set(_NAMED.findall(text_of(files[test]))):
        for path in {posixpath.normpath(posixpath.join(start, name)) for start in (posixpath.dirname(test), "")}:
            if "*" in path and "." in path:
                pattern = re.compile(re.escape(path).replace(r"\*\*/", "(?:.*/)?").replace(r"\*", "[^/]*"))
                yield from filter(pattern.fullmatch, files) if "/" in path and path.count("*") < 5 else ()
            elif path in files:
                yield path
            elif "/" in path and path in files.folders:
                yield from _within(files, [path])
