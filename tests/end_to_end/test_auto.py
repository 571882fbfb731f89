"""`parallelism: auto` through the command. How wide it gets depends on the machine, so nothing here counts on that."""

import json

from skilled import api
from skilled.plugin.pause import Pause
from skilled.run.machine_load import parse_counters
from skilled.run.work_items import WorkItem
from skilled_plugins.engines.chat import Chat
from skilled_plugins.model_api import client
from skilled_plugins.model_api.exchange import ChatMessage, ModelQuestion
from support.agents import ScriptedModel, needs_claude
from support.containers import in_docker, needs_docker


def test_a_dry_run_the_progress_the_event_log_and_a_resume_know_of_it(project):
    project.suite()
    for case in "abc":
        project.case(case, expect={"must_contain": ["hello"]})
    assert "3 trials, 1 at once" in project.run("--dry-run", expect=0).out
    first = project.run("--parallelism=auto", "--max-trials=1", expect=3)
    assert "3 trials, as many at once as there is room for" in first.err
    assert api.prepare(api.Request(path=project.root, resume=True)).preview().is_auto
    project.run("--resume", "--drop-caps", "--event-log=../events.jsonl", expect=0)
    started = json.loads((project.base / "events.jsonl").read_text().splitlines()[0])["payload"]
    assert (started["parallelism"], started["auto"]) == (32, True)
    assert "should be auto or a whole number" in project.run("--parallelism=all", expect=1).err


def test_a_refusal_that_a_call_gets_over_by_itself_is_heard(monkeypatch):
    monkeypatch.setattr(client, "PAUSES", (0, 0))
    steps, heard = iter([{"status": 500}, {"status": 429}, "fine"]), []
    with ScriptedModel(lambda request: next(steps)) as model, Pause().shared(print, lambda: heard.append(1)):
        chat = Chat(model={"name": "small", "base_url": model.url}, kwargs={"protocol": "anthropic"})
        answer = client.ask(chat.endpoint(), ModelQuestion("", [ChatMessage("user", "hi")]), 60, "the test")
    assert (answer.text, heard) == ("fine", [1])


@needs_claude
def test_a_refusal_that_claude_code_gets_over_by_itself_is_heard(project, monkeypatch):
    steps, heard = iter([{"shell": "true"}, {"status": 429}]), []
    monkeypatch.setattr(WorkItem, "refused", lambda item: heard.append(1))
    with ScriptedModel(lambda request: next(steps, "hello")) as model:
        for name, value in (project.env | model.env).items():
            monkeypatch.setenv(name, value)
        project.suite({"name": "claude_code", "kwargs": {"bypass_sandbox": True}})
        project.case("a", expect={"must_contain": ["hello"]})
        [row] = api.run(api.Request(path=project.root, parallelism="auto")).results.rows
    assert (row.status, row.attempts, heard) == ("PASS", [], [1])


@needs_docker
def test_a_container_tells_the_load_of_the_engines_machine():
    sandbox = in_docker().prepare([], print).open()
    try:
        used, capacity, free = parse_counters(sandbox.machine_counters())
    finally:
        sandbox.close()
    assert 0 < used <= capacity
    assert 0 < free < 2**50
