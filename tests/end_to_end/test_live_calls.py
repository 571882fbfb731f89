"""Tool calls as they happen: under -v, and for another process."""

import os

import pytest

from skilled_plugins.history.activity import read_activity, under_way
from skilled_plugins.history.folders import is_running
from skilled_plugins.history.skills import read_history
from support.agents import ScriptedModel, each_conversation, needs_claude, needs_codex
from support.containers import AGENTS, HOST, needs_bubblewrap, needs_docker
from support.project import finish, wait_for

KEY = "k3y-Zq81xw7Lp0Vb55Tt"


@pytest.mark.parametrize(
    ("agent", "sandbox"),
    [
        pytest.param("claude_code", "bubblewrap", marks=[needs_claude, needs_bubblewrap]),
        pytest.param("codex", "none", marks=needs_codex),
        pytest.param("claude_code", "docker", marks=[needs_docker, pytest.mark.slow]),
    ],
)
def test_a_call_is_seen_while_the_agent_works_and_without_credentials(project, agent, sandbox):
    image = {"image": AGENTS} if sandbox == "docker" else {}
    project.suite({"name": agent}, sandbox, environment={"pass_env": ["SERVICE_KEY"], **image})
    project.case("work")
    folder, (waiting, release) = project.output / "iteration-1", os.pipe()
    steps = each_conversation([{"shell": f"echo {KEY}\necho '\x1b[2J'"}, "done"])

    def script(request):
        if request.position:
            os.read(waiting, 1)
        return steps(request)

    with ScriptedModel(script, host="0.0.0.0" if image else "127.0.0.1") as model:
        variables = {name: value.replace("0.0.0.0", HOST) for name, value in model.env.items()}
        variables |= {"SERVICE_KEY": KEY, "DOCKER_HOST": os.environ.get("DOCKER_HOST", "")}
        process = project.start("run", "-v", env=variables)
        try:
            line = next(line for line in process.stderr if "Bash" in line)
            wait_for(lambda: len(read_activity(folder).events) == 3)
            events, cursor = read_activity(folder)
            assert is_running(folder) and read_history(project.root).skills[0].runs[0].state == "running"
        finally:
            os.close(release)
        finish(process, expect=3)
    assert line == "  work: Bash echo [redacted SERVICE_KEY] echo '\\x1b[2J'\n"
    [(place, (start, call))] = under_way(events).items()
    assert (place, start.event, call.tool) == (("work", "with_skill"), "trial_started", "Bash")
    later = read_activity(folder, cursor).events
    assert [(each.event, each.status) for each in later] == [("trial_finished", "PASS")]
    assert not under_way([*events, *later]) and not is_running(folder)
    assert KEY.encode() not in project.stored_bytes()


def test_a_reader_waits_for_a_whole_line_and_a_resume_forgets_what_was_under_way(project):
    project.suite()
    project.case("a")
    project.run(expect=0)
    file = project.iteration() / "_store/activity.jsonl"
    begun, started, _ = file.read_bytes().splitlines(keepends=True)
    file.write_bytes(begun + started + begun[:9])
    events, cursor = read_activity(project.iteration())
    assert list(under_way(events)) == [("a", "with_skill")]
    file.write_bytes(begun + started + begun)
    assert not under_way([*events, *read_activity(project.iteration(), cursor).events])
