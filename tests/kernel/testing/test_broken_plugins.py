"""The conformance suites fail a broken plugin with what was expected, what was found and what to change."""

import inspect
import re
import threading
from contextlib import closing
from dataclasses import replace

import pytest

from skilled.contract.evidence import Evidence, Fault, FaultError
from skilled.contract.tree import File
from skilled.contract.usage import Usage
from skilled.plugin import Applied, Capabilities, Check, Engine, Findings, Grader, Renderer, Reply
from skilled.testing.engine import EngineConformance
from skilled.testing.grader import GraderConformance
from skilled.testing.renderer import RendererConformance
from skilled.testing.sandbox import IsolatedSandboxConformance
from skilled_plugins.sandboxes.none import NoSandbox
from skilled_plugins.testing.scripted_model import ScriptedModel


def failure(suite, test, **fixtures):
    method = getattr(suite, f"test_{test}")
    with pytest.raises(AssertionError) as raised:
        method(*(fixtures[name]() for name in inspect.signature(method).parameters))
    assert re.fullmatch(r"(?s)Expected .+, but found .+\. [A-Z].+", str(raised.value))
    return str(raised.value)


def fixture_of(suite, name):
    return lambda: inspect.unwrap(getattr(type(suite), name))(suite)


def swallow_an_outage(grader, work):
    try:
        work.open_copy(work.workspace)
    except FaultError:
        return Findings([Check("ran", "ran", False)])


GRADES = {
    "no criterion": lambda grader, work: Findings([Check(text="says hello", passed=True)]),
    "text as criterion": lambda grader, work: Findings([Check("says hello", True, "it does")]),
    "criterion is not data": lambda grader, work: Findings([Check(re.compile("hello"), "says hello", True)]),
    "constant criterion": lambda grader, work: Findings([Check(None, "says hello", True)]),
    "bare list": lambda grader, work: [Check("hello", "says hello", True)],
    "no check": lambda grader, work: Findings([]),
    "keeps a lock": lambda grader, work: vars(grader).update(lock=threading.Lock()) or Findings([]),
    "opens a sandbox": lambda grader, work: work.open_copy(work.workspace),
    "swallows an outage": swallow_an_outage,
}


class BrokenGrader(Grader):
    wanted: str
    flaw: str

    @property
    def executes(self):
        return self.flaw == "swallows an outage"

    def grade(self, work):
        return GRADES[self.flaw](self, work)


class GraderSuite(GraderConformance):
    def __init__(self, flaw):
        self.grader = lambda: BrokenGrader(type="broken", wanted="hello", flaw=flaw)
        self.changed_grader = lambda: BrokenGrader(type="broken", wanted="goodbye", flaw=flaw)
        self.good = self.bad = Evidence


@pytest.mark.parametrize(
    ("flaw", "test", "words"),
    [
        ("no criterion", "passes_good_work", "argument: 'criterion'. Make each check as `Check(criterion, text,"),
        ("text as criterion", "passes_good_work", "Make each check as `Check(criterion, text,"),
        ("criterion is not data", "passes_good_work", "`criterion` is JSON-like data"),
        ("constant criterion", "a_changed_criterion_changes_an_id_and_the_rubric", "depends on in its `criterion`"),
        ("constant criterion", "fails_bad_work_and_says_why", "on `bad` to be 'FAIL', but found 'PASS'"),
        ("bare list", "passes_good_work", "Return `Findings([check])`"),
        ("no check", "passes_good_work", "at least one check"),
        ("keeps a lock", "can_be_sent_to_another_machine_after_use", "keep no connection, lock or open file"),
        ("opens a sandbox", "passes_good_work", "Set `executes = True`"),
        ("swallows an outage", "a_broken_sandbox_is_an_error_and_never_a_score", "'outage', but found 'FAIL'"),
    ],
)
def test_a_broken_grader(flaw, test, words):
    suite = GraderSuite(flaw)
    assert words in failure(suite, test, grade=fixture_of(suite, "grade"))


@pytest.mark.parametrize(
    ("render", "test", "words"),
    [
        (lambda results: "", "its_file_is_its_own", "but found ''. Set `filename`"),
        (lambda results: b"", "a_failure_does_not_look_like_a_pass", "Return the report as a `str`"),
        (lambda results: "fine", "an_incomplete_run_does_not_look_complete", "when a report is not `complete`"),
        (lambda results: results.rows[0].grading.status, "missing_data_does_not_look_like_a_failure", "to be None"),
        (lambda results: str(results.rows[0].cost_usd or 0.0), "unknown_cost_does_not_look_free", "it as unknown"),
        (lambda results: results.rows[0].prompt, "awkward_text_in_every_field_leaves_it_well_formed", "printable`"),
    ],
)
def test_a_broken_renderer(render, test, words):
    suite = RendererConformance()
    suite.renderer = type("Broken", (Renderer,), {"render": staticmethod(render)})
    assert words in failure(suite, test, kind=lambda: "single")


def without_links(get):
    return lambda path: ((name, file) for name, file in get(path) if file.kind != "link")


def with_command(**fields):
    return lambda run: lambda command: run(replace(command, **fields))


def raising(method):
    def refuse(*arguments):
        raise OSError("no such thing")

    return refuse


@pytest.fixture
def sandbox():
    with closing(NoSandbox(type="none").prepare([], print)) as provider, closing(provider.open()) as opened:
        yield opened


@pytest.mark.parametrize(
    ("method", "spoil", "test", "words"),
    [
        ("get", without_links, "files_come_back_as_they_went_in", "'link' to be File(b'bin/run', 'link'), but found"),
        ("get", lambda get: lambda path: [], "a_huge_file_is_refused", "check_size"),
        ("put", raising, "files_come_back_as_they_went_in", "OSError: no such thing. The helpers in"),
        ("exec", raising, "a_program_that_cannot_start_gives_127_or_126", "Have `exec` return a `Completed`"),
        ("exec", with_command(cwd=None), "runs_in_the_folder_asked_for", "Start it in `Command.cwd`"),
        ("exec", with_command(stdin=b""), "input_reaches_the_command_and_ends", "but found b''. Write `stdin`"),
        ("exec", with_command(on_line=None), "lines_are_passed_on_whole", "Send standard output to `on_line`"),
        ("stop", lambda stop: lambda: None, "nothing_runs_after_stop", "once the sandbox has been stopped"),
        ("watch", lambda watch: lambda paths: lambda: paths, "a_watch_tells_the_files_that_were_left_alone", "Notice"),
        ("on_host", bool, "declares_isolation", "(True, False), but found (False, True)"),
    ],
)
def test_a_broken_sandbox(sandbox, method, spoil, test, words):
    suite = IsolatedSandboxConformance()
    suite.environment = lambda: NoSandbox(type="none")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sandbox, method, spoil(getattr(sandbox, method)))
        message = failure(suite, test, sandbox=lambda: sandbox)
    assert words in message and len(message) < 2000


def test_a_sandbox_that_keeps_no_times_is_told_so_and_not_failed(sandbox, monkeypatch):
    get = sandbox.get
    monkeypatch.setattr(sandbox, "get", lambda path: ((name, File(file.data, file.kind)) for name, file in get(path)))
    with pytest.raises(pytest.skip.Exception, match="Graders will see the usual modes"):
        IsolatedSandboxConformance().test_modes_times_and_hard_links_come_back_as_they_went_in(sandbox)


class BrokenEngine(Engine):
    """It never calls the model, blames the agent for everything and claims what it cannot do."""

    @property
    def capabilities(self):
        return Capabilities(reports_activation=True)

    def skill_folder(self, name):
        return f"skills/{name}"

    def own_paths(self):
        return ["/tmp/state"]

    def check(self, sandbox):
        return Applied(details=self.secrets())

    def secrets(self):
        return {"KEY": "a-secret-value"}

    def start(self, sandbox, task):
        return self

    def send(self, message, timeout):
        return Reply(fault=Fault(cause="crash", message="exit 1"), usage=Usage(cost_usd=0.0))


class EngineSuite(EngineConformance):
    def engine(self):
        return BrokenEngine(name="broken")

    def environment(self):
        return NoSandbox(type="none")

    def model(self):
        return ScriptedModel()


@pytest.mark.parametrize(
    ("test", "words"),
    [
        ("skills_go_inside_the_workspace", "['/tmp/state']. Have `skill_folder` and `own_paths`"),
        ("the_check_is_free_and_gives_away_no_credential", "but found ['KEY']. Look a credential up"),
        ("the_prompt_and_the_answer_arrive_as_they_were_written", "only for a turn that failed"),
        ("the_key_that_it_uses_is_among_its_secrets", "Point the agent at the address"),
        ("usage_is_that_of_each_turn_alone_or_is_marked_unknown", "Expected no cost, but found 0.0"),
        ("a_skill_that_was_loaded_is_reported", "to be 'loaded', but found 'unknown'"),
        ("a_refused_key_is_not_the_agents_fault", "is 'setup' or 'infrastructure', but found Fault(cause='crash'"),
    ],
)
def test_a_broken_engine(test, words):
    suite = EngineSuite()
    assert words in failure(suite, test, exchange=lambda: suite._converse([{"text": "unheard"}]))
