"""The files that an agent made, as plain copies for people in a trial's outputs folder."""

from collections.abc import Iterable, Iterator

from skilled.contract.dependencies import without_dependencies
from skilled.contract.tree import File, Tree
from skilled.plugin.files import MIB

MOST_FILES, MOST_BYTES = 1000, 100 * MIB
MOST_SECOND_NAMES = 50


def copies_for_people(written: Tree, reserved: Iterable[str]) -> Tree:
    """Regular files by their place in the folder, none of which can be run or starts with a `reserved` name.

    A file in a subfolder also gets a name at the top, such as `docs--plan.md`, since viewers look only there.
    """
    chosen = dict(_within_limits(written))
    taken = {name.casefold() for name in reserved}
    tops = {top: _free_name(top, taken) for top in dict.fromkeys(path.partition("/")[0] for path in chosen)}
    copies, second_names = Tree(), 0
    for path, file in chosen.items():
        top, slash, rest = path.partition("/")
        copies[place := f"{tops[top]}{slash}{rest}"] = File(file.content)
        if rest and (second_names := second_names + 1) <= MOST_SECOND_NAMES:
            # 50 characters are at most 200 bytes, which any file system takes.
            copies[_free_name(path.replace("/", "--")[-50:], taken)] = File(file.content, hard_link=place)
    return copies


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
