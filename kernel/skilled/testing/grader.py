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
from skilled.contract.scoring import score
from skilled.contract.tree import FOLDER, File, Tree
from skilled.contract.workspace import Workspace
from skilled.plugin.grader import Grader, GraderError, OpenCopy, Work
from skilled.plugin.sandbox import Environment, Sandbox
from skilled.run.restore import restore
from skilled.testing.sandbox import AWKWARD_TEXT, EVERY_BYTE, opened

Grade = Callable[[Grader, Evidence], Grading]
_RUBRIC_ELSEWHERE = """
import pickle, sys
from skilled.contract.scoring import rubric_id
grader = pickle.load(sys.stdin.buffer)
print(rubric_id([grader.type, grader.rubric()]))
"""


def graded(grader: Grader, evidence: Evidence, open_copy: OpenCopy) -> Grading:
    """A grader's verdict on some evidence, scored as in a run."""
    work = Work("case", evidence, Workspace(evidence, Tree(), Tree()), open_copy)
    return score(grader.rubric_id, grader.grade(work), grader.threshold)


def copies_in(environment: Environment, grader: Grader) -> OpenCopy:
    @contextlib.contextmanager
    def open_copy(workspace: Workspace) -> Iterator[Sandbox]:
        with opened(environment, *(grader.agent.programs() if grader.agent else ())) as sandbox:
            restore(sandbox, workspace)
            yield sandbox

    return open_copy


def _no_sandbox(workspace: Workspace) -> contextlib.AbstractContextManager[Sandbox]:
    raise AssertionError("a grader that opens a sandbox must set `executes`")


def _outcomes(grading: Grading) -> list[tuple[str | None, bool]]:
    return [(assertion.id, assertion.passed) for assertion in grading.assertion_results]


class GraderConformance:
    """Subclass it as `TestSomething` and write the four methods below, and `environment` if it `executes`."""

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
        """Where its sandboxes come from."""
        raise NotImplementedError

    @pytest.fixture
    def grade(self) -> Grade:
        def grade(grader: Grader, evidence: Evidence) -> Grading:
            return graded(grader, evidence, copies_in(self.environment(), grader) if grader.executes else _no_sandbox)

        return grade

    def test_passes_good_work(self, grade: Grade) -> None:
        grading = grade(self.grader(), self.good())
        assert grading.status == "PASS"
        assert grading.assertion_results, "a pass with no assertion is unscored"
        assert not self.grader().is_empty

    def test_fails_bad_work_and_says_why(self, grade: Grade) -> None:
        grading = grade(self.grader(), self.bad())
        assert grading.status == "FAIL"
        assert all(assertion.text.strip() for assertion in grading.assertion_results)
        assert grading.fail_reason or any(each.evidence for each in grading.assertion_results if not each.passed)

    def test_an_assertion_keeps_its_id_whatever_the_outcome(self, grade: Grade) -> None:
        good, bad = (dict(_outcomes(grade(self.grader(), work))) for work in (self.good(), self.bad()))
        assert good.keys() == bad.keys()

    def test_a_changed_criterion_changes_an_id_and_the_rubric(self, grade: Grade) -> None:
        old, new = (grade(grader, self.good()) for grader in (self.grader(), self.changed_grader()))
        assert old.rubric_id != new.rubric_id
        assert dict(_outcomes(old)).keys() != dict(_outcomes(new)).keys()

    def test_the_rubric_is_the_configuration_alone(self, grade: Grade) -> None:
        used = self.grader()
        grade(used, self.bad())
        named = self.grader().model_copy(update={"id": "another-name"})
        assert used.rubric() == named.rubric() == self.grader().rubric()

    def test_the_rubric_is_the_same_in_another_process(self, tmp_path: Path) -> None:
        """The order of a set, an address or the current folder would make every comparison fail."""
        grader, argv = self.grader(), [sys.executable, "-c", _RUBRIC_ELSEWHERE]
        env = os.environ | {"PYTHONHASHSEED": "1", "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        done = subprocess.run(argv, input=pickle.dumps(grader), capture_output=True, cwd=tmp_path, env=env)
        assert done.stdout.decode().strip() == grader.rubric_id, done.stderr.decode()

    def test_can_be_sent_to_another_machine_after_use(self, grade: Grade) -> None:
        grader = self.grader()
        here = grade(grader, self.good())
        there = grade(pickle.loads(pickle.dumps(grader)), self.good())
        assert (there.rubric_id, _outcomes(there)) == (here.rubric_id, _outcomes(here))

    def test_leaves_the_evidence_as_it_was(self, grade: Grade) -> None:
        """The other members of a panel grade the same objects."""
        evidence = self.good()
        untouched = evidence.model_copy(deep=True)
        grade(self.grader(), evidence)
        assert evidence == untouched

    def test_grades_several_trials_at_once(self, grade: Grade) -> None:
        grader = self.grader()
        with ThreadPoolExecutor(4) as threads:
            gradings = threads.map(lambda work: grade(grader, work), [self.good(), self.bad()] * 2)
            assert [grading.status for grading in gradings] == ["PASS", "FAIL"] * 2

    def test_does_not_trip_over_odd_work(self, grade: Grade) -> None:
        """A crash would be missing data, and so would excuse the worst answers."""
        text = " ".join([*AWKWARD_TEXT, "</script>", "\x1b[2J", "{}", "%s"])
        transcript = [
            Message(role="assistant"),
            Message(role="tool_call", tool_call=ToolCall(name="Odd", arguments=[text, None])),
            Message(role="tool_result", tool_result=ToolResult(content={"deep": [text]})),
        ]
        files = Tree({"all bytes": File(EVERY_BYTE), "empty": FOLDER, "link": File(b"nowhere", "link")})
        for evidence in (Evidence(), Evidence(final_message=text, transcript=transcript, written=files, exit_code=3)):
            assert grade(self.grader(), evidence).status in ("PASS", "FAIL")

    def test_a_broken_sandbox_is_an_error_and_never_a_score(self) -> None:
        def broken(workspace: Workspace) -> contextlib.AbstractContextManager[Sandbox]:
            raise FaultError("outage", "the sandbox is down")

        grader = self.grader()
        if not grader.executes:
            assert graded(grader, self.good(), broken).status == "PASS"
            return
        with pytest.raises((GraderError, FaultError)) as raised:
            graded(grader, self.good(), broken)
        assert raised.value.fault.cause == "outage", "the cause decides whether the run tries again"

    def test_counts_what_its_agent_spends(self) -> None:
        grader, evidence = self.grader(), self.good()
        open_copy = copies_in(self.environment(), grader) if grader.executes else _no_sandbox
        findings = grader.grade(Work("case", evidence, Workspace(evidence, Tree(), Tree()), open_copy))
        assert findings.usage is not None or grader.agent is None

    def test_refuses_an_unknown_key(self) -> None:
        with pytest.raises(ValueError, match="mistyped"):
            type(self.grader()).model_validate({"type": self.grader().type, "mistyped": 1})
