"""Finding out, after a script has run, whether it lacked something of its own."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from skilled.plugin import Command, Sandbox
from skilled_plugins.graders.script.interpreter import IS_INSTALLED, language
from skilled_plugins.graders.script.needs.common import WELL_KNOWN
from skilled_plugins.graders.script.needs.need import Need
from skilled_plugins.graders.script.source import ScriptSource

MISSING = 77
_COMPLAINTS = {
    "program": r"(?<![\w./-]){0}(: [^\n:]*(not found|No such file)| ENOENT)|not found: {0}$"
    r"|_execute_child\n.*\n.*No such file or directory: '{0}'|(failed to run command|env:) .{0}.: No such",
    "python": r"No module named '?{0}\b|cannot import name \S+ from '{0}\b",
    "node": r"Cannot find (module|package) '([^'\n]*/)?{0}['/]",
}
_FIND_PROGRAMS = f'for name do (set -- "$name"; {IS_INSTALLED}) || echo "$name"; done'
_IMPORT = f"""
import sys
name, statement = sys.argv[1:3]
sys.path[:1] = sys.argv[3:]
try:
    exec(statement)
except ImportError as error:
    sys.exit({MISSING} if (error.name or "").partition(".")[0] == name else 0)
"""
_RESOLVE = f"""
try {{ require.resolve(process.argv[1], {{paths: process.argv.slice(2)}}) }}
catch (error) {{ process.exit(error.code === "MODULE_NOT_FOUND" ? {MISSING} : 0) }}
"""
_NO_FILE = re.compile(r"No such file|not found|[Cc]an(no|')t open|ENOENT|Cannot find module")
_WRITES = re.compile(r"""\b(cp|mv|ln|install|tee|copy\w*|write\w*)\b|\s-o\s|(?<![2=-])>(?!\s*/dev/|&)|['"]wb?['"]""")


@dataclass(frozen=True)
class ScriptRun:
    """A finished run of a script. The agent cannot know `folder`, where it lay. `output` is all that it said."""

    source: ScriptSource
    sandbox: Sandbox
    interpreter: Sequence[str]
    folder: str
    output: str
    passed: bool
    task: str
    """The user's messages and the names of the files that the agent was given."""

    def lacked(self) -> str | None:
        """What it lacked of its own, in words."""
        if file := next(self._missing_files(), None):
            return f"{file}, which is not in its folder"
        own = next((need for need in self._missing if not self._may_be_the_agents(need)), None)
        return _described(own) if own else None

    def doubt(self) -> str | None:
        """What it lacked that may be the agent's work, or may be its own."""
        return next(map(_described, filter(self._has_complaint, self._missing)), None)

    def _may_be_the_agents(self, need: Need) -> bool:
        if need.may_be_installed or not need.from_workspace:
            return need.may_be_installed
        name = re.escape(need.name)
        if need.kind == "node":
            return need.name.startswith(".") or bool(re.search(rf"package\.json|(?<![\w-]){name}(?![\w-])", self.task))
        is_in_task = re.search(rf"\b{name}(\.py\b|/)|\bvenv\b|virtual ?env", self.task)
        return need.name not in WELL_KNOWN[need.kind] or bool(is_in_task)

    @cached_property
    def _missing(self) -> list[Need]:
        suspects = list(filter(self._is_suspect, self.source.needs))
        absent = self._absent_programs({need.name for need in suspects if need.kind == "program"})
        return [need for need in suspects if (need.name in absent if need.kind == "program" else self._lacks(need))]

    def _is_suspect(self, need: Need) -> bool:
        if need.is_reached and need.is_silent and (need.kind == "program" or not self.passed):
            return True
        return self._has_complaint(need) and (need.is_reached or self.folder in self.output or bool(need.interpreter))

    def _has_complaint(self, need: Need) -> bool:
        name = re.escape(need.name.lstrip("./") if need.kind == "node" else need.name)
        return bool(re.search(_COMPLAINTS[need.kind].format(name), self.output, re.MULTILINE))

    def _absent_programs(self, names: set[str]) -> list[str]:
        """Asked of the script's own shell, whose built-in commands differ from those of others."""
        if not names:
            return []
        shell = self._own("shell") or ["sh", "-c", 'exec "$(command -v bash || echo sh)" "$@"', "sh"]
        found = self.sandbox.exec(Command([*shell, "-c", _FIND_PROGRAMS, "sh", *sorted(names)], cwd=self.folder))
        return found.stdout.decode(errors="replace").split()

    def _lacks(self, need: Need) -> bool:
        default = self._own(need.kind) or ["python3" if need.kind == "python" else "node"]
        interpreter = [need.interpreter] if need.interpreter else default
        folders = sorted({str(PurePosixPath(self.folder, path).parent) for path in self.source.code})
        probe = (
            ["-c", _IMPORT, need.name, need.statement] if need.kind == "python" else ["-e", _RESOLVE, need.statement]
        )
        # What the agent did write is not missing.
        folders += [self.sandbox.workspace] * (need.from_workspace and need.kind == "node")
        return self.sandbox.exec(Command([*interpreter, *probe, *folders], cwd=self.folder)).exit_code == MISSING

    def _own(self, kind: str) -> Sequence[str] | None:
        is_kind = language(self.source.name, self.source.code[self.source.name]) == kind
        return self.interpreter if is_kind else None

    def _missing_files(self) -> Iterator[str]:
        """Files that the script names and looked for beside itself, and that it neither makes nor can do without."""
        code = [line for text in self.source.code.values() for line in text.splitlines()]
        for line in self.output.splitlines():
            if self.folder not in line or not _NO_FILE.search(line):
                continue
            for path in re.findall(rf"{re.escape(self.folder)}/([^\s:'\"]+)", line):
                name = re.compile(rf"(?<![\w.-]){re.escape(PurePosixPath(path).name)}(?![\w.-])")
                uses = [each[: found.start()] + each[found.end() :] for each in code if (found := name.search(each))]
                is_needed = uses and not any(_WRITES.search(use) or re.search(r"\|\|\s*(true|:)", use) for use in uses)
                if is_needed and path != self.source.name and not self.source.helpers.has(path):
                    yield path


def _described(need: Need) -> str:
    what = {"program": "program", "python": "Python module", "node": "Node.js module"}[need.kind]
    return f"the {what} '{need.name}', which the sandbox does not have"
