"""Choosing the few paths that cover a suite's answers and its outputs, and nothing that an honest agent needs."""

import os
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from functools import lru_cache
from pathlib import Path

from skilled.contract.folders import ITERATION, REPOSITORY_OUTPUT, STORE, default_output_dir, labels_file
from skilled.contract.tree import parents
from skilled.plugin.documents import texts_in
from skilled.plugin.suite import Suite

MAX_PATHS_IN_FOLDER = 32
"""An agent's confinement pays for each path in every command, so a folder with more is hidden whole."""
_WORD = re.compile(r"""[^\s'"`=:;,()<>|&]+""")


def hidden_paths(suite: Suite, output_dir: Path | None = None, iterations: int = 1) -> tuple[str, ...]:
    """Real paths, none inside another. Those of the outputs may not exist yet."""
    usual = os.path.realpath(default_output_dir(suite.root))
    outputs = {usual, os.path.realpath(output_dir or usual)}
    definitions = {str(suite.path), *(str(case.file) for case in suite.cases if case.file)}
    holding_definitions = _with_parents(definitions)
    named, needed = _named_for_agent(suite) - holding_definitions, _needed_to_run()
    never_whole = _with_parents(named | needed)
    visible = never_whole | _with_parents([str(suite.root)])
    # A program may need the files beside it.
    beside = {os.path.dirname(path) for path in named if os.path.isfile(path)}
    spared = (named | needed | beside) - holding_definitions

    paths = definitions | {part for folder in suite.test_folders for part in _without(str(folder), spared)}
    paths |= _outside({*map(str, suite.own_paths)} - outputs - visible, named)
    paths |= {str(labels) for labels in [labels_file(suite.path, suite.root)] if labels.exists()}
    earlier = (above / REPOSITORY_OUTPUT for above in (suite.root, *suite.root.parents))
    paths |= {os.path.realpath(folder) for folder in earlier if os.path.isdir(folder)} - visible
    for folder in outputs:
        is_ours = folder not in visible and (folder == usual or _holds_only_runs(folder))
        paths |= {folder} if is_ours else {*_iterations(folder, iterations)}
    return tuple(sorted(_collapsed(_outside(paths, paths), never_whole)))


def is_in_any(path: str, folders: Collection[str]) -> bool:
    return "/" in folders or any(each in folders for each in (path, *parents(path)))


def _named_for_agent(suite: Suite) -> set[str]:
    """What the suite points the agent to on purpose: in its engine, environment, MCP servers and prompts."""
    servers = {id(server): server for case in suite.cases for server in case.mcp_servers}
    environment = suite.environment
    commands = [word for server in servers.values() for word in server.argv]
    blocks = [block.model_dump(mode="json") for block in (environment, *(agent.engine for agent in suite.agents))]
    texts = {*texts_in([*blocks]), *commands, *(os.environ.get(name, "") for name in environment.pass_env)}
    words = {word for text in texts if "/" in text for word in (text, *_WORD.findall(text))}
    prompts = (case.prompt for case in suite.cases)
    words |= {word.rstrip(".") for text in prompts if "/" in text for word in _WORD.findall(text) if word[0] == "/"}
    paths = (os.path.join(suite.root, word) for word in words if "/" in word)
    return {os.path.realpath(path) for path in paths if os.path.exists(path)}


def _needed_to_run() -> frozenset[str]:
    return _real_paths(tempfile.gettempdir(), os.path.expanduser("~"), sys.prefix, *os.get_exec_path())


@lru_cache(maxsize=1)
def _real_paths(*folders: str) -> frozenset[str]:
    """Each suite of a repository asks for the same ones."""
    return frozenset(os.path.realpath(folder) for folder in folders if os.path.isabs(folder))


def _with_parents(paths: Collection[str]) -> set[str]:
    folders = {path.rpartition("/")[0] for path in paths}
    return {"/", *paths, *folders, *(parent for folder in folders for parent in parents(folder))}


def _without(path: str, spared: Collection[str]) -> Iterator[str]:
    """The path, or if something in it is to be spared, the rest of what it holds."""
    if path in spared or os.path.islink(path):
        return
    if not any(each.startswith(f"{path}/") for each in spared):
        yield path
        return
    for name in os.listdir(path):
        yield from _without(f"{path}/{name}", spared)


def _names_in(folder: str) -> list[str]:
    return os.listdir(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []


def _holds_only_runs(folder: str) -> bool:
    return all(ITERATION.fullmatch(name) for name in _names_in(folder))


def _iterations(folder: str, more: int) -> Iterator[str]:
    """For an output folder that holds other things too: its iterations, those one level down, and those to come."""
    numbers = [int(match[1]) for name in _names_in(folder) if (match := ITERATION.fullmatch(name))]
    last = max(numbers, default=0)
    names = [f"iteration-{number}" for number in (*numbers, *range(last + 1, last + more + 1))]
    names += (name for name in _names_in(folder) if os.path.isdir(f"{folder}/{name}/iteration-1/{STORE}"))
    return (os.path.join(folder, name) for name in names)


def _outside(paths: set[str], folders: Collection[str]) -> set[str]:
    covered = {parent for parent in {path.rpartition("/")[0] for path in paths} if is_in_any(parent, folders)}
    return {path for path in paths if path.rpartition("/")[0] not in covered}


def _collapsed(paths: set[str], never_whole: Collection[str]) -> set[str]:
    counts = Counter(folder for path in paths for folder in parents(path) if folder not in never_whole)
    for folder in sorted((each for each, count in counts.items() if count > MAX_PATHS_IN_FOLDER), key=len)[::-1]:
        inside = {path for path in paths if path.startswith(f"{folder}/")}
        if len(inside) > MAX_PATHS_IN_FOLDER:
            paths = paths - inside | {folder}
    return paths
