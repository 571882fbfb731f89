"""The `script` grader: a program of the suite's, run on a copy of the workspace."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, ClassVar, Literal

from pydantic import PlainSerializer, PlainValidator

from skilled.contract.evidence import Evidence, transcript_json
from skilled.contract.tree import FOLDER, File, Tree
from skilled.contract.workspace import require_kept
from skilled.plugin import Check, Command, Completed, Findings, Grader, GraderError, Program, Sandbox, Work, get_file
from skilled.plugin.block import Seconds
from skilled.plugin.output import KEPT_STDERR_BYTES
from skilled_plugins.graders.script.interpreter import QUIET_POWERSHELL, compiles, powershell_of, run_script
from skilled_plugins.graders.script.result import read_result
from skilled_plugins.graders.script.source import ScriptSource, read_script
from skilled_plugins.graders.timeout import USUAL_FOR_ZERO

MAX_VARIABLE_BYTES = 127 * 1024  # Linux refuses to start a program with a variable of 128 KiB.
_KILLED = (137, 143)  # SIGKILL and SIGTERM come from outside: a machine that is short of memory, say.


class ScriptGrader(Grader):
    """A judge that runs a script, and goes by its exit code and its assertions."""

    executes: ClassVar[bool] = True
    minds_redaction: ClassVar[bool] = True

    type: Literal["script"] = "script"
    script_path: Annotated[
        ScriptSource,
        PlainValidator(read_script, json_schema_input_type=str),
        PlainSerializer(lambda source: source.sha256),
    ]
    timeout_seconds: Annotated[Seconds, USUAL_FOR_ZERO] = 30.0

    @property
    def shortest_timeout(self) -> float:
        return self.timeout_seconds

    def rubric(self) -> object:
        return [self.script_path.sha256, self.timeout_seconds]

    @property
    def is_empty(self) -> bool:
        return not self.script_path.data.strip()

    @property
    def asks_exit_code(self) -> bool:
        return self.script_path.reads("EVAL_EXIT_CODE")

    def mentions(self, text: str) -> bool:
        return any(text in code for code in self.script_path.code.values())

    @property
    def reads_skill(self) -> bool:
        return self.script_path.reads("EVAL_SKILL_DIR")

    @property
    def helpers_id(self) -> str | None:
        return self.script_path.helpers_id

    def programs(self) -> Sequence[Program]:
        powershell = powershell_of(self.script_path.name, self.script_path.data)
        return [Program(powershell)] if powershell else []

    def without_tool_checks(self) -> Grader | None:
        return None if self.script_path.reads("EVAL_TRANSCRIPT_PATH") else self

    def grade(self, work: Work) -> Findings:
        return self.run(work)[1]

    def run(self, work: Work) -> tuple[Completed, Findings]:
        """How the script ended, and what it found."""
        from skilled_plugins.graders.script.shadowing import shadowing_files

        if self.reads_skill:
            require_kept(work.skill)
        done, findings = self._run(work)
        shadows = [*shadowing_files(self.script_path, work.evidence.written, task_of(work))]
        if shadows and _outcome(findings) != _outcome(self._run(work, without=shadows)[1]):
            raise GraderError(
                f"the verdict of {self.script_path.label} depends on the agent's {shadows[0]}, which Python takes in "
                "place of the library of that name. If the agent was meant to write that file, name it in the prompt"
            )
        return done, findings

    def _run(self, work: Work, without: Sequence[str] = ()) -> tuple[Completed, Findings]:
        from skilled_plugins.graders.script.needs.missing import ScriptRun

        source, variables = self.script_path, self._variables(work.evidence)
        with work.open_copy(work.workspace) as sandbox:
            if without:
                sandbox.exec(Command(["rm", "-f", "--", *without]))
            # The agent cannot guess this name, so a complaint that has it comes from the script.
            folder = f"{sandbox.home}/.grading-{os.urandom(4).hex()}"
            command = self._install(sandbox, folder, work, variables)
            interpreter, done = run_script(sandbox, source.name, source.data, command)
            if done.ended == "exited" and done.exit_code in _KILLED:
                raise GraderError(f"{source.label} was killed by signal {done.exit_code - 128}")
            # PowerShell has no word for it that holds in every language.
            may_not_compile = b"syntax" in done.stderr.lower() or (done.stderr and self.programs())
            if done.exit_code and may_not_compile and not compiles(sandbox, [*interpreter, *command.argv]):
                raise GraderError(f"{source.label} cannot start: {_stderr(done)[-1000:]}")
            result = get_file(sandbox, f"{folder}/result.json") if done.ended == "exited" else None
            findings = self._findings(done, result)
            passed = not findings.veto and all(check.passed for check in findings.checks)
            output = b"\n".join([done.stdout, done.stderr, result or b""]).decode(errors="replace")
            run = ScriptRun(source, sandbox, interpreter, f"{folder}/script", output, passed, task_of(work))
            if lacked := run.lacked():
                raise GraderError(f"{source.label} needs {lacked}{_last_words(done)}")
            if doubt := not passed and run.doubt():
                advice = "It counts as the agent's failure, since the script looks for it in the workspace"
                findings = replace(findings, warnings=[*findings.warnings, f"{source.label} uses {doubt}. {advice}"])
        return done, findings

    def _variables(self, evidence: Evidence) -> dict[str, str]:
        if self.script_path.reads("EVAL_FINAL_MESSAGE") or self.script_path.reads("EVAL_FINAL_MESSAGE_PATH"):
            evidence.require_real("the response", evidence.final_message)
        if evidence.unrevealed and self.script_path.reads("EVAL_TRANSCRIPT_PATH"):
            evidence.require_real("the transcript", transcript_json(evidence.transcript).decode())
        message, variables = evidence.final_message, {"EVAL_EXIT_CODE": str(evidence.exit_code)}
        if "\0" not in message and len(message.encode()) <= MAX_VARIABLE_BYTES:
            return variables | {"EVAL_FINAL_MESSAGE": message}
        if self.script_path.reads("EVAL_FINAL_MESSAGE"):
            reason = "holds a NUL" if "\0" in message else f"is over {MAX_VARIABLE_BYTES // 1024} KiB"
            raise GraderError(
                f"{self.script_path.label} reads EVAL_FINAL_MESSAGE, but the response {reason} and does not fit "
                "a variable. Read the file that EVAL_FINAL_MESSAGE_PATH names instead."
            )
        return variables

    def _install(self, sandbox: Sandbox, folder: str, work: Work, variables: dict[str, str]) -> Command:
        source, evidence = self.script_path, work.evidence
        files = Tree({**source.helpers, source.name: File(source.data, "executable")}).under("script")
        files["response.txt"] = File(evidence.final_message.encode())
        files["transcript.json"] = File(transcript_json(evidence.transcript))
        files |= work.skill.under("skill") or {"skill": FOLDER}
        sandbox.put(sandbox.home, files.under(os.path.basename(folder)))
        paths = {
            "EVAL_FINAL_MESSAGE_PATH": f"{folder}/response.txt",
            "EVAL_TRANSCRIPT_PATH": f"{folder}/transcript.json",
            "EVAL_RESULT_PATH": f"{folder}/result.json",
            "EVAL_SKILL_DIR": f"{folder}/skill",
        }
        quiet = QUIET_POWERSHELL if self.programs() else {}
        return Command([f"{folder}/script/{source.name}"], variables | paths | quiet, timeout=self.timeout_seconds)

    def _findings(self, done: Completed, result: bytes | None) -> Findings:
        name, failure = self.script_path.label, self._failure(done)
        try:
            # Code of the agent's that the script runs has the variable too, and could award itself credit.
            is_foreign = failure and not self.script_path.reads("EVAL_RESULT_PATH")
            checks = None if result is None or is_foreign else read_result(result)
        except ValueError as error:
            if not failure:
                raise GraderError(f"what {name} wrote to EVAL_RESULT_PATH is unusable: {error}") from None
            checks = None  # It failed before it had finished writing.
        if checks is None or (failure and not checks):
            return Findings([Check(self.rubric(), f"{name} exits 0", not failure, _evidence(done, failure))])
        warnings = [] if checks else [f"{name} reported no assertions, so it checked nothing"]
        return Findings(checks, veto=failure and f"{name} {failure}{_last_words(done)}", warnings=warnings)

    def _failure(self, done: Completed) -> str | None:
        if done.ended == "timeout":
            return f"timed out after {self.timeout_seconds:g} s"
        if done.ended == "too_much_output":
            return "printed too much and was ended"
        return f"exited {done.exit_code}" if done.exit_code else None


def _outcome(findings: Findings) -> list[bool]:
    return [not findings.veto, *(check.passed for check in findings.checks)]


def task_of(work: Work) -> str:
    """The user's messages, and the names of the files that the agent was given."""
    asked = (message.content or "" for message in work.evidence.transcript if message.role == "user")
    return "\n".join([*asked, *work.workspace.inputs])


def _stderr(done: Completed) -> str:
    """Only the end of a long one is kept. Its first line is then cut, perhaps through a credential."""
    whole_lines = done.stderr.partition(b"\n")[2] if len(done.stderr) >= KEPT_STDERR_BYTES else done.stderr
    return whole_lines.decode(errors="replace").strip()


def _evidence(done: Completed, failure: str | None) -> str:
    printed = done.stdout.decode(errors="replace").strip()
    return "\n".join(filter(None, [printed, _stderr(done), f"({failure})"])) if failure else printed


def _last_words(done: Completed) -> str:
    line = _stderr(done).rpartition("\n")[2]
    line = re.sub(r"^/\S*/\.grading-\w+/script/", "", line)
    return f": {line}" if 0 < len(line) <= 500 else ""
