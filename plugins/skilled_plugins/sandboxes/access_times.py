"""Watching files by their access times, with nothing but an image's shell and tools: GNU's or BusyBox's."""

import shlex
from collections.abc import Callable, Sequence

from skilled.plugin.sandbox import Untouched

PATHS_AT_ONCE = 200
# The time of the last change gives away a file that was moved, linked to, or read and then set back.
_STATES = """stat -c '%d,%i,%X,%z' -- "$@" | tr -d ' '"""
# The control is the first file itself. A copy is tried too, since one that shares its blocks reads none of them.
_BEGIN = f"""set_back() {{ touch -c -a -t 200101010000 -- "$@"; }}
copy() {{ cp --reflink=auto -- "$1" "$1.$$" || cp -- "$1" "$1.$$"; rm -f -- "$1.$$"; }}
for control in 'head -c 1 --' copy; do
    set_back "$1" && before=$(stat -c %X -- "$1") || exit 0
    $control "$1" >/dev/null 2>&1
    [ "$(stat -c %X -- "$1")" -gt "$before" ] || exit 0
done
set_back "$@" && {_STATES}"""

Shell = Callable[[str], Sequence[str]]
"""Runs a script, also once the sandbox has been stopped, and gives the words that it printed."""


def watch_access_times(shell: Shell, folder: str, paths: Sequence[str]) -> Untouched | None:
    """`Watching.watch` for a sandbox in which the agent can mount nothing."""

    def states(script: str) -> list[str]:
        batches = (paths[start : start + PATHS_AT_ONCE] for start in range(0, len(paths), PATHS_AT_ONCE))
        begin = f"cd {shlex.quote(folder)} || exit 0; set --"
        return [word for each in batches for word in shell(f"({begin} {shlex.join(each)}\n{script}) </dev/null; true")]

    before = states(_BEGIN)
    if len(before) != len(paths) or len({state.partition(",")[0] for state in before}) > 1:
        return None

    def untouched() -> list[str]:
        after = set(states(_STATES))
        return [path for path, state in zip(paths, before, strict=True) if state in after]

    return untouched
