"""The agent's files that take the place of a library when Python is run in the workspace with -c or -m."""

import re
import sys
from collections.abc import Iterator

from skilled.contract.tree import Tree
from skilled_plugins.graders.script.needs.common import WELL_KNOWN
from skilled_plugins.graders.script.source import ScriptSource

_MODULE = re.compile(r"(\w+)(?:/__init__)?\.pyc?")


def shadowing_files(source: ScriptSource, written: Tree, task: str) -> Iterator[str]:
    """One that the task or the script names is the work that was asked for."""
    for found in filter(None, map(_MODULE.fullmatch, written)):
        if found[1] in sys.stdlib_module_names or found[1] in WELL_KNOWN["python"]:
            is_named = re.search(rf"\b{found[1]}(\.py\b|/)", "\n".join([task, *source.code.values()]))
            if not is_named and any(need.kind == "python" and need.from_workspace for need in source.needs):
                yield found[0]
