"""Telling the files that an agent made from those that its tools installed or cached."""

from skilled.contract.tree import Tree, parents

DEPENDENCY_FOLDERS = {
    *(".git", ".hg", ".svn"),
    *(".bundle", ".gradle", ".m2", ".npm", ".pnpm-store", ".terraform", ".yarn", "bower_components", "node_modules"),
    *(".nox", ".tox", ".venv", "__pypackages__", "site-packages"),
    *(".cache", ".mypy_cache", ".next", ".pytest_cache", ".ruff_cache", "__pycache__"),
}
_MARKS = ("/pyvenv.cfg", "/CACHEDIR.TAG", "/vendor/modules.txt", "/vendor/autoload.php")
"""Files by which a folder of any name is known for one."""


def without_dependencies(files: Tree) -> Tree:
    """The files that lie in no folder of packages, caches or version control."""
    marked = {_marked_folder(path) for path in files}
    tools = {folder for folder in files.folders if folder in marked or folder.rpartition("/")[2] in DEPENDENCY_FOLDERS}
    return Tree({path: file for path, file in files.items() if tools.isdisjoint(parents(path))}) if tools else files


def _marked_folder(path: str) -> str | None:
    folder = path.rpartition("/")[0]
    if folder.endswith((".dist-info", "/conda-meta")):  # Packages were installed beside it.
        return folder.rpartition("/")[0]
    return folder if f"/{path}".endswith(_MARKS) else None
