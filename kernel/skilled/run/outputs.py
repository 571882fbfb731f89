"""The files that an agent made, as plain copies for people in a trial's outputs folder."""

import re
from collections.abc import Iterable, Iterator

from skilled.contract.dependencies import without_dependencies
from skilled.contract.tree import File, Tree
from skilled.plugin.conventions import installed_conventions
from skilled.plugin.files import MIB

MOST_FILES, MOST_BYTES = 1000, 100 * MIB
MOST_SECOND_NAMES = 50
INERT = ".inert"
_CODE = re.compile(r"\.(py|go|[cm]?[jt]sx?)$")
_TEST = re.compile(r"(?<![a-z])((conf)?test|spec(?![a-z]))")
_DOCTEST_OR_RESULTS = re.compile(r"test.*\.txt|.*(report|junit|test|result).*\.xml", re.DOTALL)


def copies_for_people(written: Tree, reserved: Iterable[str]) -> Tree:
    """Regular files by their place in the folder, none of which can be run or starts with a `reserved` name.

    A file in a subfolder also gets a name at the top, such as `docs--plan.md`, since viewers look only there.
    """
    chosen = [(path, _inert(path).partition("/"), file) for path, file in _within_limits(written)]
    taken = {name.casefold() for name in reserved}
    tops = {top: _free_name(top, taken) for top in dict.fromkeys(top for _, (top, _, _), _ in chosen)}
    copies, second_names = Tree(), 0
    for path, (top, slash, rest), file in chosen:
        copies[place := f"{tops[top]}{slash}{rest}"] = File(file.content)
        if rest and (second_names := second_names + 1) <= MOST_SECOND_NAMES:
            # 50 characters are at most 200 bytes, which any file system takes.
            copies[_free_name(_inert(path.replace("/", "--")[-50:]), taken)] = File(file.content, hard_link=place)
    return copies


def _inert(path: str) -> str:
    """A path that no program acts on unasked. Results lie among the user's files, where theirs would find them.

    A name that has the ending gets it once more, so that no two files come to share a name.
    """
    *folders, name = path.split("/")
    names = [folder + INERT * folder.startswith(".") for folder in folders]
    lower = name.lower()
    is_found = lower.startswith(".") or lower.endswith(INERT) or _is_test(path.lower()) or _instructs(lower)
    return "/".join([*names, name + INERT * is_found])


def _is_test(path: str) -> bool:
    """Whether pytest, Go or a JavaScript test runner would collect it, or a CI system would count the tests in it."""
    return bool((_CODE.search(path) and _TEST.search(path)) or _DOCTEST_OR_RESULTS.fullmatch(path.rpartition("/")[2]))


def _instructs(name: str) -> bool:
    """Whether an agent that works nearby would take it for its instructions."""
    return name.endswith(".md") and name in ("skill.md", *map(str.lower, installed_conventions().settings))


def _within_limits(written: Tree) -> Iterator[tuple[str, File]]:
    """Those nearest to the top come first."""
    files = [(path, file) for path, file in without_dependencies(written).items() if file.regular]
    room = MOST_BYTES
    for path, file in sorted(files, key=lambda entry: (entry[0].count("/"), entry[0]))[:MOST_FILES]:
        if file.size <= room:
            room -= file.size
            yield path, file


def _free_name(name: str, taken: set[str]) -> str:
    """Case is ignored, as it is by some file systems."""
    free, number = name, 1
    while free.casefold() in taken:
        free = f"{(number := number + 1)}-{name}"
    taken.add(free.casefold())
    return free
