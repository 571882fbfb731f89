import json
import signal

from support.project import finish, rules, says, wait_for


def events(project):
    found = [json.loads(line) for line in (project.root / "logs/events.jsonl").read_text().splitlines()]
    assert [event["sequence_number"] for event in found] == list(range(1, len(found) + 1))
    assert [event.get("last_event") for event in found] == [*[None] * (len(found) - 1), True]
    assert len({(event["protocol_version"], event["event_version"], event["invocation_id"]) for event in found}) == 1
    return [(event["event"], event["payload"]) for event in found]


def run(project, *arguments, expect):
    project.run("--event-log", "logs/events.jsonl", *arguments, expect=expect)
    return events(project)


def two_cases(project, engine=None):
    project.suite(engine)
    project.case("a", "hello", judge=rules(says("hello")))
    project.case("b", "bye", judge=rules(says("hello")))


def test_the_events_of_a_repeated_run(project):
    two_cases(project)
    log = run(project, "--iteration", "2", expect=1)
    iteration = ["iteration_started", *["case_started", "case_completed"] * 2, "iteration_completed"]
    assert [name for name, _ in log] == ["run_started", *iteration * 2, "run_finished"]
    assert log[0][1].items() >= {"run_id": project.report()["run_id"], "trials": 4, "iterations": 2}.items()
    assert log[5][1].items() >= {"case_id": "b", "status": "FAIL", "iteration": 1, "tokens": None}.items()
    assert log[-2][1] == {
        "iteration": 2,
        "planned": 2,
        "finished": 2,
        "statuses": {"with_skill": {"PASS": 1, "FAIL": 1}},
    }
    assert log[-1][1] == {"exit_code": 1, "stop_reason": None, "verdict": None}


def test_a_capped_run_and_its_resume(project):
    two_cases(project)
    *_, (_, iteration), (_, end) = run(project, "--max-trials", "1", expect=3)
    assert (iteration["finished"], iteration["planned"], end["exit_code"]) == (1, 2, 3)
    log = run(project, "--resume", "--max-trials", "2", expect=1)
    assert [payload["resumed"] for name, payload in log if name == "case_completed"] == [True, False]


def test_an_interrupted_run_still_has_a_last_event(project):
    two_cases(project, project.shell_agent("sleep 60"))
    file = project.root / "logs/events.jsonl"
    process = project.start("run", "--event-log", file)
    wait_for(lambda: file.exists() and "case_started" in file.read_text())
    process.send_signal(signal.SIGINT)
    finish(process, expect=130)
    (closing, _), (_, end) = events(project)[-2:]
    assert (closing, end["exit_code"], end["stop_reason"]) == ("iteration_completed", 130, "interrupted")


def test_a_run_that_fails_its_checks_still_has_a_last_event(project):
    two_cases(project, {"name": "absent", "custom": {"local": {"command": "no-such-program"}}})
    name, end = run(project, expect=1)[-1]
    assert name == "run_finished"
    assert end["stop_reason"]


def test_a_log_that_cannot_be_written_does_not_spoil_the_run(project):
    project.suite()
    project.case("a", judge=rules(says("hello")))
    result = project.run("--event-log", "SKILL.md/events.jsonl", expect=0)
    assert "the observer 'event_log' failed" in result.err
    assert project.statuses() == {"a": "PASS"}
