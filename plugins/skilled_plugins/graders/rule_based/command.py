"""The condition that a shell command succeeds in the agent's workspace."""

import re
from itertools import pairwise
from typing import ClassVar, Self

from pydantic import PrivateAttr, ValidationInfo, model_validator

from skilled.contract.tree import Tree
from skilled.plugin import GraderError, Work
from skilled.plugin.block import Seconds, Text
from skilled.plugin.sources import sources
from skilled_plugins.graders.rule_based.conditions import Condition, ConditionResult, Source
from skilled_plugins.graders.script import ScriptGrader, task_of
from skilled_plugins.graders.script.needs.shell_syntax import ShellCommand, ShellScript
from skilled_plugins.graders.script.source import ScriptSource
from skilled_plugins.settings.variant import require_blind

_RELATIVE_PATH = re.compile(r"(?<![\w./$}~-])(?:\./)?((?:[\w.-]{1,100}/){1,20}[\w.-]{1,100})")
_OWN_FILE = re.compile(r"^/\S*/script/command\.sh: ", re.MULTILINE)
_TESTS, _JUMPS = {"if", "elif", "while", "until"}, {"exit", "return", "break", "continue"}
_PIPES = ("|", "|&")
_FILTERS = {"tail", "head", "tee", "cat", "wc", "sort", "uniq", "cut", "tr"}
"""They succeed whatever they are given."""


class CommandSucceeds(Condition):
    """The condition that a shell command exits 0 in a copy of the workspace."""

    reads: ClassVar[Source] = "files"

    run: Text
    timeout_seconds: Seconds = 30.0

    _suite_files: list[str] = PrivateAttr(default_factory=list)

    @model_validator(mode="after")
    def _note_suite_files(self, info: ValidationInfo) -> Self:
        if not self.run.strip():
            raise ValueError("checks nothing: 'run' is empty")
        require_blind(self.run)
        if first := _unheeded_statement(self.run):
            raise ValueError(
                f"a failure of the statement that starts with `{first}` would not count, since the shell goes on after "
                "one with `!` or `&&`. End it with `|| exit 1`, or make it a rule of its own"
            )
        if last := _filter_that_hides_failure(self.run):
            raise ValueError(
                f"a failure before `| {last}` would not count, since only the last command of a pipeline does. "
                f"Leave `| {last}` out, or begin with `set -o pipefail;`"
            )
        root = sources(info).root
        self._suite_files = [path for path in self._paths if path.startswith("evals/") and (root / path).is_file()]
        return self

    @property
    def text(self) -> str:
        return f"the command `{self.run.strip()}` succeeds"

    @property
    def opposite(self) -> str:
        return f"the command `{self.run.strip()}` fails"

    def obstacle(self, inputs: Tree) -> str | None:
        path = next((path for path in self._suite_files if path not in inputs), None)
        return path and f"a command names {path}, which is never in the workspace. Run it as a script judge"

    def examine(self, work: Work) -> ConditionResult:
        # Without -e, only the last of several lines would count.
        source = ScriptSource("command.sh", f"set -e; {self.run}".encode(), Tree(), title="the command")
        done, findings = ScriptGrader(script_path=source, timeout_seconds=self.timeout_seconds).run(work)
        holds = not findings.veto and all(check.passed for check in findings.checks)
        if not holds:
            self._require_no_file_of_the_skill(work)
        said = "\n".join(filter(None, [*(check.evidence for check in findings.checks), findings.veto]))
        evidence = "\n".join(filter(None, [_OWN_FILE.sub("", said), "(exited 0)" * (not done.exit_code)]))
        return ConditionResult(holds if done.ended == "exited" else None, evidence, warnings=findings.warnings)

    @property
    def _paths(self) -> list[str]:
        return _RELATIVE_PATH.findall(self.run)

    def _require_no_file_of_the_skill(self, work: Work) -> None:
        for path in self._paths:
            if path in work.skill and not work.workspace.exists(path) and path not in task_of(work):
                advice = f'Write "$EVAL_SKILL_DIR/{path}"'
                raise GraderError(f"the command needs {path}, which is in the Skill and not in the workspace. {advice}")


def _filter_that_hides_failure(code: str) -> str | None:
    """The end of a pipeline that cannot fail."""
    commands = [each for each in ShellScript(code).commands if each.words and not each.is_captured]
    if any(each.words[0] == "set" and "pipefail" in each.words for each in commands):
        return None
    ends = (last for first, last in pairwise(commands) if first.operator in _PIPES and last.operator not in _PIPES)
    return next((each.words[0] for each in ends if each.words[0] in _FILTERS), None)


def _unheeded_statement(code: str) -> str | None:
    """The start of a statement, before the last, whose failure `set -e` passes over."""
    statement: list[ShellCommand] = []
    for command in [each for each in ShellScript(code).commands if each.words and not each.is_captured][:-1]:
        statement.append(command)
        if command.operator in ("&&", "||", "|"):
            continue
        first, joints, statement = statement[0], {each.operator for each in statement}, []
        is_heeded = "||" in joints or command.words[0] in _JUMPS or not _TESTS.isdisjoint(first.keywords)
        if ("!" in first.keywords or "&&" in joints) and not (is_heeded or command.is_nested):
            return " ".join(["!"] * ("!" in first.keywords) + first.words[:2])
    return None
