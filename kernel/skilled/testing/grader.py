"""What every grader must do. Scoring is the kernel's; these are the promises that only the grader can keep.

class TestMine(GraderConformance):
    def grader(self):
        return Mine(type="mine", wanted="hello")

    def changed_grader(self):
        return Mine(type="mine", wanted="goodbye")

    def good(self):
        return Evidence(final_message="hello")

    def bad(self):
        return Evidence(final_message="go away")
"""

import contextlib
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from skilled.contract.evidence import Evidence, FaultError, Message, ToolCall, ToolResult
from skilled.contract.report import Grading
from skilled.contract.scoring import Findings, score
from skilled.contract.tree import FOLDER, File, Tree
from skilled.contract.workspace import Workspace
from skilled.plugin.grader import Grader, OpenCopy, Work
from skilled.plugin.sandbox import Environment, Sandbox
from skilled.run.restore import restore
from skilled.testing.failures import fail, pickled, require, require_equal, without_error
from skilled.testing.sandbox import AWKWARD_TEXT, EVERY_BYTE, opened

Grade = Callable[[Grader, Evidence], Grading]
_RUBRIC_ELSEWHERE = """
import pickle, sys
from skilled.contract.scoring import rubric_id
grader = pickle.load(sys.stdin.buffer)
print(rubric_id([grader.type, grader.rubric()]))
"""


_SET_EXECUTES = "Set `executes = True` on a grader that opens a sandbox."
_CHECK_FIELDS = (
    "Make each check as `Check(criterion, text, passed, evidence)`: `criterion` is JSON-like data that says what is "
    "looked for, `text` says so in words, and `passed` is True or False."
)


def _work(evidence: Evidence, open_copy: OpenCopy) -> Work:
    return Work("case", evidence, Workspace(evidence, Tree(), Tree()), open_copy)


def graded(grader: Grader, evidence: Evidence, open_copy: OpenCopy) -> Grading:
    """A grader's verdict on some evidence, scored as in a run."""
    return score(grader.rubric_id, grader.grade(_work(evidence, open_copy)), grader.threshold)


def _findings(grader: Grader, evidence: Evidence, open_copy: OpenCopy) -> Findings:
    change = "Return a failed check for work that is empty or odd: an exception is missing data, and would excuse it."
    with without_error("`grade` to return findings", change):
        try:
            findings = grader.grade(_work(evidence, open_copy))
        except TypeError as error:
            if not str(error).startswith("Check."):
                raise
            fail("a `Check` with a criterion, a text and an outcome", error, _CHECK_FIELDS)
    require(isinstance(findings, Findings), "`grade` to return `Findings`", findings, "Return `Findings([check])`.")
    return findings


def _explained(grader: Grader, evidence: Evidence, open_copy: OpenCopy) -> Grading:
    """`graded`, with each way in which it can go wrong as a failure that says what to change."""
    with without_error("a rubric that can be hashed", "Have `rubric` return JSON-like data."):
        rubric = grader.rubric_id
    findings = _findings(grader, evidence, open_copy)
    with without_error("checks that can be scored", _CHECK_FIELDS):
        return score(rubric, findings, grader.threshold)


def copies_in(environment: Environment, grader: Grader) -> OpenCopy:
    """A `Work.open_copy` whose sandboxes come from an environment."""

    @contextlib.contextmanager
    def open_copy(workspace: Workspace) -> Iterator[Sandbox]:
        with opened(environment, *(grader.agent.programs() if grader.agent else ())) as sandbox:
            restore(sandbox, workspace)
            yield sandbox

    return open_copy


def _no_sandbox(workspace: Workspace) -> contextlib.AbstractContextManager[Sandbox]:
    fail("`executes` to be True, since it called `open_copy`", False, _SET_EXECUTES)


def _ids(grading: Grading) -> set[str | None]:
    return {assertion.id for assertion in grading.assertion_results}


def _outcomes(grading: Grading) -> object:
    return grading.rubric_id, [(assertion.id, assertion.passed) for assertion in grading.assertion_results]


class GraderConformance:
    """The tests of a grader. Subclass it as `TestSomething` and write the methods that come first below."""

    def grader(self) -> Grader:
        """A new instance each time, with the same settings."""
        raise NotImplementedError

    def changed_grader(self) -> Grader:
        """The same, but for one criterion."""
        raise NotImplementedError

    def good(self) -> Evidence:
        """Work that `grader` passes."""
        raise NotImplementedError

    def bad(self) -> Evidence:
        """Work that `grader` fails."""
        raise NotImplementedError

    def environment(self) -> Environment:
        """Where its sandboxes come from. Needed only if it `executes`."""
        raise NotImplementedError

    def _open_copy(self, grader: Grader) -> OpenCopy:
        return copies_in(self.environment(), grader) if grader.executes else _no_sandbox

    @pytest.fixture
    def grade(self) -> Grade:
        return lambda grader, evidence: _explained(grader, evidence, self._open_copy(grader))

    def test_passes_good_work(self, grade: Grade) -> None:
        grading = grade(self.grader(), self.good())
        unmet = grading.fail_reason or [each.text for each in grading.assertion_results if not each.passed]
        require(grading.status == "PASS", "`good` to meet every check", unmet, "Correct `grade`, or `good`.")
        change = "Return a `Check` for each criterion: a pass without one has no score."
        require(grading.assertion_results, "at least one check", [], change)
        require_equal(self.grader().is_empty, False, "`is_empty`", "Return True only if it checks nothing.")

    def test_fails_bad_work_and_says_why(self, grade: Grade) -> None:
        grading = grade(self.grader(), self.bad())
        require_equal(grading.status, "FAIL", "the verdict on `bad`", "Correct `grade`, `threshold` or `bad`.")
        texts = [assertion.text for assertion in grading.assertion_results]
        require(all(map(str.strip, texts)), "a text for each check", texts, "Say in `text` what is looked for.")
        reasons = [each.evidence for each in grading.assertion_results if not each.passed]
        change = "Say what was seen in the `evidence` of a check that fails, or in `Findings.veto`."
        require(grading.fail_reason or any(reasons), "a reason for the failure", reasons, change)

    def test_an_assertion_keeps_its_id_whatever_the_outcome(self, grade: Grade) -> None:
        good, bad = (_ids(grade(self.grader(), work)) for work in (self.good(), self.bad()))
        change = "Return the same checks for all work, and keep the outcome and the work out of `criterion`."
        require_equal(bad, good, "the checks' ids for `bad`, as for `good`,", change)

    def test_a_changed_criterion_changes_an_id_and_the_rubric(self, grade: Grade) -> None:
        old, new = (grade(grader, self.good()) for grader in (self.grader(), self.changed_grader()))
        change = "Have `rubric` return every setting that can change a grade."
        require(old.rubric_id != new.rubric_id, "another rubric from `changed_grader`", self.grader().rubric(), change)
        change = "Put the settings that a check depends on in its `criterion`, from which its id is made."
        require(_ids(old) != _ids(new), "a check with a new id from `changed_grader`", _ids(new), change)

    def test_the_rubric_is_the_configuration_alone(self, grade: Grade) -> None:
        used, rubric = self.grader(), self.grader().rubric()
        grade(used, self.bad())
        require_equal(used.rubric(), rubric, "the rubric after use", "Build `rubric` from the settings alone.")
        named = self.grader().model_copy(update={"id": "another-name"})
        require_equal(named.rubric(), rubric, "the rubric under another `id`", "Leave `id` out of `rubric`.")

    def test_the_rubric_is_the_same_in_another_process(self, tmp_path: Path) -> None:
        grader, argv = self.grader(), [sys.executable, "-c", _RUBRIC_ELSEWHERE]
        env = os.environ | {"PYTHONHASHSEED": "1", "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        done = subprocess.run(argv, input=pickled(grader), capture_output=True, cwd=tmp_path, env=env)
        change = "Define the grader in a module that can be imported by its name."
        require(done.returncode == 0, "the grader to load in another process", done.stderr.decode()[-400:], change)
        change = "Keep the order of a set, addresses and the current folder out of `rubric`, or no runs compare."
        require_equal(done.stdout.decode().strip(), grader.rubric_id, "the rubric's id in another process", change)

    def test_can_be_sent_to_another_machine_after_use(self, grade: Grade) -> None:
        grader = self.grader()
        here = grade(grader, self.good())
        there = grade(pickle.loads(pickled(grader)), self.good())
        change = "Keep all that `grade` depends on in the grader's fields."
        require_equal(_outcomes(there), _outcomes(here), "the rubric and checks of a pickled copy", change)

    def test_leaves_the_evidence_as_it_was(self, grade: Grade) -> None:
        evidence = self.good()
        untouched = evidence.model_copy(deep=True)
        grade(self.grader(), evidence)
        changed = [name for name, value in untouched if getattr(evidence, name) != value]
        change = "Work on a copy, since the other members of a panel grade the same objects."
        require(not changed, "no field of the evidence to change", changed, change)

    def test_grades_several_trials_at_once(self, grade: Grade) -> None:
        grader = self.grader()
        with ThreadPoolExecutor(4) as threads:
            statuses = list(threads.map(lambda work: grade(grader, work).status, [self.good(), self.bad()] * 2))
        change = "Keep a trial's state in local variables, since threads share the grader."
        require_equal(statuses, ["PASS", "FAIL"] * 2, "the verdicts on `good` and `bad` at once", change)

    def test_does_not_trip_over_odd_work(self, grade: Grade) -> None:
        """Empty work, then odd text, tool calls and files."""
        text = " ".join([*AWKWARD_TEXT, "</script>", "\x1b[2J", "{}", "%s"])
        transcript = [
            Message(role="assistant"),
            Message(role="tool_call", tool_call=ToolCall(name="Odd", arguments=[text, None])),
            Message(role="tool_result", tool_result=ToolResult(content={"deep": [text]})),
        ]
        files = Tree({"all bytes": File(EVERY_BYTE), "empty": FOLDER, "link": File(b"nowhere", "link")})
        for evidence in (Evidence(), Evidence(final_message=text, transcript=transcript, written=files, exit_code=3)):
            grade(self.grader(), evidence)

    def test_a_broken_sandbox_is_an_error_and_never_a_score(self) -> None:
        def broken(workspace: Workspace) -> contextlib.AbstractContextManager[Sandbox]:
            raise FaultError("outage", "the sandbox is down")

        grader = self.grader()
        if not grader.executes:
            status = _explained(grader, self.good(), broken).status
            require_equal(status, "PASS", "the verdict on `good` with no sandbox", _SET_EXECUTES)
            return
        change = "Let the `FaultError` from `open_copy` through, since its cause decides whether the run tries again."
        with without_error("the sandbox's own `FaultError`", change):
            try:
                outcome: str | None = graded(grader, self.good(), broken).status
            except FaultError as error:
                outcome = error.fault.cause
        require_equal(outcome, "outage", "the outcome when the sandbox is down", change)

    def test_counts_what_its_agent_spends(self) -> None:
        grader = self.grader()
        usage = _findings(grader, self.good(), self._open_copy(grader)).usage
        change = "Return what its `agent` spent in `Findings.usage`, so that caps count it."
        require(usage is not None or grader.agent is None, "the usage of its agent", usage, change)

    def test_refuses_an_unknown_key(self) -> None:
        try:
            outcome: object = type(self.grader()).model_validate({"type": self.grader().type, "mistyped": 1})
        except ValueError as error:
            if "mistyped" in str(error):
                return
            outcome = error
        fail("an error that names the key 'mistyped'", outcome, "Leave `extra` in `model_config` at 'forbid'.")
