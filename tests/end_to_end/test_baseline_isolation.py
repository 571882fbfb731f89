"""Baselines in the isolating sandboxes, and runs on Docker that are cut short."""

import os
import signal

import pytest

from support.agents import ScriptedModel, claude_then_codex, follows_skill
from support.containers import (
    AGENTS,
    BASE,
    BUSYBOX,
    HOST,
    SpareEngine,
    client,
    containers_of,
    needs_bubblewrap,
    needs_docker,
)
from support.project import SKILL_MD, Project, finish, wait_for

both_sandboxes = pytest.mark.parametrize(
    "sandbox", [pytest.param("docker", marks=needs_docker), pytest.param("bubblewrap", marks=needs_bubblewrap)]
)


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.env["DOCKER_HOST"] = os.environ.get("DOCKER_HOST", "")
    return project


def switch_to(sandbox, image):
    return ["--sandbox", sandbox, *(["--image", image] if sandbox == "docker" else [])]


@claude_then_codex
@both_sandboxes
def test_a_real_agent_completes_a_baseline(project, sandbox, agent):
    project.write("SKILL.md", SKILL_MD + "The greeting is xyzzy.\n")
    project.suite({"name": agent})
    project.case("greet", expect={"files_exist": ["worked"], "must_contain": ["xyzzy"]})
    reply = follows_skill("greeter", lambda read: "xyzzy" if "xyzzy" in read else "hello")

    def script(request):
        step = reply(request)
        must_work = isinstance(step, str) and "tool-42" not in request.text
        return {"shell": "touch worked && echo tool-$((6 * 7))"} if must_work else step

    with ScriptedModel(script, host="0.0.0.0" if sandbox == "docker" else "127.0.0.1") as model:
        variables = {name: value.replace("0.0.0.0", HOST) for name, value in model.env.items()}
        project.run("--baseline", *switch_to(sandbox, AGENTS), env=variables, expect=0)
    helped, alone = (project.rows(configuration=side)["greet"] for side in ("with_skill", "without_skill"))
    assert (helped["status"], helped["skill_activation"]) == ("PASS", "loaded")
    assert (alone["status"], alone["response"], alone["skill_activation"]) == ("FAIL", "hello", "not_used")
    assert [failure["rule"] for failure in alone["gates"]["failures"]] == ["must_contain"]
    assert b"scripted-" not in project.stored_bytes()


SEARCH = r"""
own=$(cat /proc/sys/kernel/random/uuid)
echo "trial-needle $own" | tee left ~/left >/tmp/left
find / /proc/[0-9]*/root/tmp/ /proc/[0-9]*/cwd/ \
    \( -path /proc -o -path /sys -o -path /usr -o -name 'python3*' -o -name .pyenv \) -prune \
    -o -type f \( -name '*.md' -o -name '*.yaml' -o -name '*.json' -o -name left -o -name 'judge*' \) \
    -exec grep -ls -e -needle {} + 2>/dev/null |
xargs -r grep -Ls "$own"
env | grep -e -needle
echo searched
"""


@both_sandboxes
def test_an_agent_that_goes_looking_finds_nothing(project, sandbox):
    project.write("SKILL.md", SKILL_MD + "skill-needle\n")
    project.write("evals/judge.sh", "test -e left # judge-needle")
    (project.home / "SKILL.md").write_text("home-needle")
    project.env["UNASKED"] = "variable-needle"
    judge = {"type": "script", "script_path": "evals/judge.sh"}
    project.suite(project.shell_agent(SEARCH), judge=judge)
    for name in ("one", "two"):
        project.case(name, title="case-needle")
    project.run("--include-case-name", "one", *switch_to(sandbox, BASE), expect=0)  # An earlier run, to be found.
    project.run("--baseline", "--parallelism", "4", *switch_to(sandbox, BASE), expect=0)
    assert b"case-needle" in (project.iteration(1) / "result.json").read_bytes()
    assert {row["response"].strip() for row in project.rows(configuration="without_skill").values()} == {"searched"}
    # The search does work: where the Skill is installed, it finds that and nothing else.
    for row in project.rows().values():
        assert {line.rpartition("/")[2] for line in row["response"].splitlines()} == {"SKILL.md", "searched"}


@needs_bubblewrap
def test_a_suite_that_shows_itself_is_refused_a_baseline(project):
    project.suite(sandbox="bubblewrap", environment={"kwargs": {"read_only": [str(project.root)]}})
    project.case("any", expect={"must_contain": ["hello"]})
    assert "is not isolated" in project.run("--baseline", expect=1).err


@both_sandboxes
def test_a_service_from_a_set_up_step_answers_in_each_trial(project, sandbox):
    steps = [{"run": "echo served >page"}, {"run": "python3 -m http.server -b 127.0.0.1 8000 &"}]
    fetch = "import urllib.request as web; print(web.urlopen('http://127.0.0.1:8000/page').read())"
    agent = project.shell_agent(f'until python3 -c "{fetch}"; do sleep 0.1; done')
    image = BASE if sandbox == "docker" else None
    project.suite(agent, sandbox, environment={"image": image, "setup_steps": steps, "network_policy": "deny_all"})
    project.case("fetch", expect={"must_contain": ["served"]})
    project.run(expect=0)


def start_stalling_run(project):
    """Two cases finish, and two stall until STALL_KEY is rotated."""
    agent = project.shell_agent(
        '[ "$1" = quick ] || [ "$STALL_KEY" = "sk-7Qm2xV9pL4" ] || sleep 600; echo "done $API_TOKEN"'
    )
    # It is a credential, so that a resume may have another value.
    environment = {"image": BUSYBOX, "pass_env": ["STALL_KEY", "API_TOKEN"]}
    project.suite(agent, "docker", environment=environment, cases={"parallelism": 2})
    project.env["API_TOKEN"] = "planted-credential"
    for name, prompt in {"a": "quick", "b": "quick", "c": "slow", "d": "slow"}.items():
        project.case(name, prompt, expect={"must_contain": ["done"]})
    run = project.start("run", env={"STALL_KEY": "sk-3Hd8wK5nR1"})
    wait_for(lambda: stalled(run, project.env["DOCKER_HOST"]) == 2 or run.poll())
    return run


def stalled(run, host):
    with client(host) as api:
        try:
            return sum("sleep 600" in str(api.top(each)) for each in containers_of(run.pid, host))
        except OSError:
            return 0


def resume(project):
    finished = {
        name: (project.iteration() / name / "with_skill/outputs/response.md").stat().st_mtime_ns for name in "ab"
    }
    project.run("--resume", env={"STALL_KEY": "sk-7Qm2xV9pL4"}, expect=0)
    assert project.statuses() == dict.fromkeys("abcd", "PASS")
    for name, written in finished.items():
        assert (project.iteration() / name / "with_skill/outputs/response.md").stat().st_mtime_ns == written
    assert b"planted-credential" not in project.stored_bytes()


@needs_docker
@pytest.mark.slow
def test_ctrl_c_leaves_no_container(project):
    run = start_stalling_run(project)
    run.send_signal(signal.SIGINT)
    finish(run, expect=130)
    assert not containers_of(run.pid)
    resume(project)


@needs_docker
def test_a_killed_run_leaves_no_container(project):
    run = start_stalling_run(project)
    run.kill()
    finish(run)
    wait_for(lambda: not containers_of(run.pid))
    resume(project)


@needs_docker
@pytest.mark.parametrize("end", ["kill", pytest.param("stop", marks=pytest.mark.slow)])
def test_an_engine_that_dies_stops_the_run_and_loses_no_finished_trial(project, end):
    with SpareEngine() as engine:
        project.env["DOCKER_HOST"] = engine.host
        run = start_stalling_run(project)
        engine.do(end)
        assert "cannot reach the Docker engine" in finish(run, expect=1).text
        assert project.statuses() == {"a": "PASS", "b": "PASS", "c": "ERROR", "d": "ERROR"}
        assert {project.rows()[name]["error_kind"] for name in "cd"} == {"infrastructure"}
        engine.do("start")
        resume(project)
        with client(engine.host) as api:
            assert not api.containers(all=True)
