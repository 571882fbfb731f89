"""A provider's `Retry-After` holds for the whole run, and an account that cannot pay stops it."""

import signal
import threading
import time
from email.utils import formatdate

import pytest

from support.agents import ScriptedModel, needs_claude
from support.project import finish, wait_for

AT_ONCE = {"retry_policy": {"backoff_seconds": [0]}}
USER = {"provider": "anthropic", "model": "small"}


def limited(wait):
    return {"status": 429, "headers": {"retry-after": str(wait)}}


def service(model):
    """The scripted model will do as a custom engine's service."""
    http = {"url": f"{model.url}/v1/messages", "request_body": {"messages": "${messages}"}}
    return {"name": "service", "custom": {"transport": "http", "response_format": "text", "http": http}}


def until_it_waits(running):
    assert any("every trial waits" in line for line in running.stderr)
    return running


class RateLimit:
    """A script that refuses the first request that `applies` to, and notes the requests that come too soon."""

    def __init__(self, answer, applies=lambda request: True, header=lambda until: 2):
        self._answer, self._applies, self._header = answer, applies, header
        self.until, self.too_soon = None, 0

    def __call__(self, request):
        if self.until is None and self._applies(request):
            self.until = time.time() + 2
            return limited(self._header(self.until))
        self.too_soon += time.time() < (self.until or 0)
        return self._answer


@pytest.mark.parametrize("header", [lambda _: 2, lambda until: formatdate(until + 1, usegmt=True)], ids=["2", "date"])
@pytest.mark.ci
def test_a_wait_holds_back_trials_that_were_never_refused(project, header):
    limit, announced = RateLimit("fine", lambda request: request.prompt == "refused", header), threading.Event()

    def script(request):
        if request.prompt == "slow":  # Under way at the refusal. The trial that follows it must wait.
            announced.wait(60)
            return "fine"
        wait_for(lambda: len(model.requests) > 1)
        return limit(request)

    with ScriptedModel(script) as model:
        project.suite(service(model), cases=AT_ONCE | {"parallelism": 2, "defaults": {"expect": {"exit_code": 0}}})
        for case, prompt in zip("abc", ("refused", "slow", "later"), strict=True):
            project.case(case, prompt)
        running = until_it_waits(project.start("run"))
        announced.set()
        finish(running, expect=0)
    assert (limit.too_soon, len(model.requests)) == (0, 4)


def test_a_wait_past_the_limit_stops_the_run_at_once(project):
    with ScriptedModel([limited(7200)]) as model:
        project.suite(service(model))
        project.case("a", expect={"exit_code": 0})
        project.case("b", expect={"exit_code": 0})
        said = " ".join(project.run(expect=1).text.split())
    assert ("120 minutes" in said, len(model.requests)) == (True, 1)
    assert project.rows()["a"]["error_kind"] == "infrastructure"


@pytest.mark.parametrize("who", ["agent", "simulated user"])
def test_ctrl_c_ends_a_wait(project, who):
    with ScriptedModel([limited(800)]) as model:
        if who == "agent":
            project.suite(service(model))
            project.case("a", expect={"exit_code": 0})
        else:
            project.suite(stateful(project), user_simulator=USER)
            project.case("a", user_simulator={"scenario": "You want money."}, expect={"exit_code": 0})
        running = until_it_waits(project.start("run", env=model.env))
        running.send_signal(signal.SIGINT)
        finish(running, expect=130)
    assert (project.rows()["a"]["error_kind"], len(model.requests)) == ("infrastructure", 1)


def stateful(project):
    return project.python_agent("answer('fine', session_id='s')", conversation_mode="stateful")


def test_a_simulated_user_waits_without_paying_for_the_agents_turn_again(project):
    project.suite(stateful(project), user_simulator=USER)
    project.case("a", user_simulator={"scenario": "You want money."}, expect={"exit_code": 0})
    with ScriptedModel(limit := RateLimit("[[DONE]]")) as model:
        project.run(expect=0, env=model.env)
    assert (limit.too_soon, len(model.requests), project.calls()) == (0, 2, ["a with_skill"])


def test_a_simulated_user_without_credit_stops_the_run_once(project):
    project.suite(stateful(project), user_simulator=USER)
    for case in "ab":
        project.case(case, user_simulator={"scenario": "You want money."}, expect={"exit_code": 0})
    with ScriptedModel([{"status": 400, "error": {"message": "Your credit balance is too low."}}]) as model:
        assert "credit balance" in project.run(expect=1, env=model.env).text
    assert project.calls() == ["a with_skill"]


@needs_claude
def test_all_judges_wait_as_long_as_one_is_asked(project):
    project.suite(cases=AT_ONCE)
    judge = {"type": "agent_judge", "engine": "claude_code", "criteria": ["It greets."]}
    project.case("a", judges=[judge | {"id": name} for name in ("first", "second")])
    passed = {"answer": {"verdicts": [{"criterion": 1, "evidence": "seen", "passed": True}]}}
    with ScriptedModel(limit := RateLimit(passed)) as model:
        project.run(expect=0, env=model.env)
    assert (limit.too_soon, len(model.requests)) == (0, 3)
