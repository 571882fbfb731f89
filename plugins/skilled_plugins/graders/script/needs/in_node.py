"""The modules and programs that JavaScript needs."""

import re
from collections.abc import Iterator

from skilled_plugins.graders.script.needs.in_shell import programs_in_line
from skilled_plugins.graders.script.needs.need import Need

_IMPORT = re.compile(
    r"""(?m)^(?P<indent>[ \t]*)(?P<before>.*?)(?:\brequire\(|\bfrom|\bimport\(?)\s*['"](?P<name>[^'"\n]+)['"]"""
)
_RUN = re.compile(r"""\b(?<!\/\.)(?:exec|execFile|spawn)(?:Sync)?\(\s*['"`]([^'"`\n]+)""")
_CHANGES_PATH = re.compile(r"createRequire\((?!import\.meta)|module\.paths|NODE_PATH")


def node_needs(code: str) -> Iterator[Need]:
    changes_path = bool(_CHANGES_PATH.search(code))
    for found in _IMPORT.finditer(code):
        is_reached = not found["indent"] and not re.search(r"\b(try|if|function)\b|=>|//", found["before"])
        if not found["name"].startswith(("/", "node:")):
            package = re.match(r"\..*|(@[^/]*/)?[^/]*", found["name"])
            assert package
            yield Need("node", package[0], is_reached, from_workspace=changes_path, statement=found["name"])
    for line in _RUN.findall(code):
        yield from programs_in_line(line)
