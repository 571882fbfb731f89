"""A Skill that the model is not offered is neither paid for nor blamed, on the real CLIs."""

import json
import os

import pytest

from support.agents import (
    ScriptedModel,
    both_agents,
    each_conversation,
    follows_skill,
    needs_claude,
    needs_codex,
    quick_engine,
)
from support.cluster import Cluster
from support.containers import AGENTS, HOST, needs_bubblewrap, needs_docker
from support.project import SKILL_MD

PATHS = SKILL_MD.replace("people.\n", 'people.\npaths: "*.toml"\n')
MANUAL = SKILL_MD.replace("people.\n", "people.\ndisable-model-invocation: true\n")
POLICY = {"agents/openai.yaml": "policy:\n  allow_implicit_invocation: false\n"}
CUT = SKILL_MD.replace("Greets people.", "Greets people on board #7. Use it for any greeting.")
GREETS = follows_skill("greeter", lambda text: "hello" if "Say hello." in text else "What?")
HELLO = {"must_contain": ["hello"]}


def on(agent, *values, id):
    return pytest.param(agent, *values, marks=needs_codex if agent == "codex" else needs_claude, id=id)


def write(project, files):
    for name, text in files.items():
        project.write(name, text)


def run(project, script, *options, expect):
    with ScriptedModel(script) as model:
        return project.run(*options, env=model.env, expect=expect), model.requests


def outcomes(project):
    return {case: row["error_cause"] or row["status"] for case, row in project.rows().items()}


def with_rivals(project, agent, **case):
    """48 Skills, of which ours is the last in the alphabet."""
    for number in range(47):
        project.write(f"../a{number}/SKILL.md", f"---\nname: a{number}\ndescription: {'Helps. ' * 140}\n---\nHelp.")
    project.write("SKILL.md", SKILL_MD.replace("Greets people.", "Greets people. " * 66))
    project.suite({"name": agent}, skills=[{"path": "."}, *({"path": f"../a{number}"} for number in range(47))])
    project.case("chosen", should_trigger=True, **case)


@pytest.mark.parametrize(
    ("agent", "files", "entry", "cause"),
    [
        on("claude_code", {"SKILL.md": MANUAL}, {}, "disable-model-invocation", id="manual"),
        on("claude_code", {"SKILL.md": CUT}, {}, "Put quotes around it", id="cut"),
        on("claude_code", {}, {"target": ".agents/skills/greeter"}, "Remove its 'target'", id="target"),
        on("codex", POLICY, {}, "allow_implicit_invocation", id="policy"),
        on("codex", {"SKILL.md": "\ufeff" + SKILL_MD}, {}, "byte-order mark", id="mark"),
    ],
)
def test_nothing_is_spent_and_the_cause_is_named(project, agent, files, entry, cause):
    write(project, files)
    project.suite({"name": agent}, skills=[entry])
    project.case("chosen", should_trigger=True)
    project.case("task", expect=HELLO)
    result, requests = run(project, GREETS, expect=1)
    assert (requests, set(outcomes(project).values())) == ([], {"not_offered"})
    assert cause in result.out and cause in result.err and "call for the Skill were not measured" in result.out
    assert cause in project.skilled("validate", "--strict", expect=1).err


@both_agents
def test_a_full_list_is_not_the_fault_of_the_description(project, agent):
    with_rivals(project, agent)
    result, requests = run(project, GREETS, expect=1)
    assert (requests, outcomes(project)) == ([], {"chosen": "not_offered"})
    assert "list of Skills is full" in result.out and "will not be shown them all" in result.err


@needs_claude
def test_a_case_whose_own_settings_make_room_is_measured(project):
    settings = {".claude/settings.json": json.dumps({"skillListingBudgetFraction": 0.5})}
    with_rivals(project, "claude_code", context={"files": settings})
    off = {".claude/settings.json": json.dumps({"skillOverrides": {"greeter": "off"}})}
    project.case("turned-off", should_trigger=True, context={"files": off})
    project.case("by-luck", "Guess", should_trigger=True, context={"files": {".claude/notes.md": ""}})
    run(project, lambda request: {"skill": "greeter"} if "Guess" in request.text else GREETS(request), expect=1)
    assert outcomes(project) == {"chosen": "PASS", "turned-off": "not_offered", "by-luck": "not_offered"}


@both_agents
def test_a_manual_skill_is_measured_where_it_is_called_and_where_it_should_stay_out(project, agent):
    write(project, {"SKILL.md": MANUAL} | POLICY)
    project.suite(quick_engine(agent), cases={"parallelism": 2})
    ours, theirs = "/$" if agent == "claude_code" else "$/"
    project.case("called", f"{ours}greeter me", expect=HELLO)
    project.case("stays-out", should_trigger=False)
    project.case("miscalled", f"{theirs}greeter me", expect=HELLO)
    result, _ = run(project, GREETS, expect=1)
    assert outcomes(project) == {"called": "PASS", "stays-out": "PASS", "miscalled": "not_offered"}
    assert "This leaves unmeasured: miscalled\n" in result.err


@needs_claude
def test_a_skill_that_the_prompt_points_to_is_measured_wherever_it_is(project):
    project.suite({"name": "claude_code"}, skills=[{"target": "docs/greeter"}])
    project.case("pointed", "Follow docs/greeter.", expect=HELLO)
    result, _ = run(project, each_conversation(["What?"]), expect=1)
    assert outcomes(project) == {"pointed": "FAIL"} and "unmeasured" not in result.err


@needs_claude
def test_with_paths_the_trial_decides_and_a_hopeless_suite_is_given_up(project):
    project.write("SKILL.md", PATHS)
    project.suite({"name": "claude_code"})
    for name in ("a1", "a2", "a3", "a4"):
        project.case(name, f"Idle {name}", should_trigger=True)
    for name in ("chooses", "ignores"):
        project.case(name, f"It {name}", should_trigger=True, context={"files": {"sub/a.toml": "a"}})

    def script(request):
        read = {"tool": "Read", "input": {"file_path": "sub/a.toml"}}
        steps = {"It chooses": [read, {"skill": "greeter"}], "It ignores": [read]}
        return next((each for said, each in steps.items() if said in request.text), [])[request.position :] or ["Hi"]

    _, requests = run(project, lambda request: script(request)[0], expect=1)
    assert outcomes(project) == dict.fromkeys(["a1", "a2", "a3", "a4"], "not_offered") | {
        "chooses": "PASS",
        "ignores": "FAIL",
    }
    assert sum("Idle" in request.text for request in requests) == 3


@needs_claude
def test_with_paths_a_file_that_the_agent_writes_counts(project):
    project.write("SKILL.md", PATHS)
    project.suite({"name": "claude_code"})
    project.case("writes", "Set the project up", should_trigger=True)
    steps = [{"tool": "Write", "input": {"file_path": "a.toml", "content": "a"}}, "Done"]
    run(project, each_conversation(steps), expect=1)
    assert outcomes(project) == {"writes": "FAIL"}


@needs_claude
@pytest.mark.parametrize(
    ("old", "new", "code", "verdict"), [(SKILL_MD, MANUAL, 3, "incomplete"), (MANUAL, SKILL_MD, 0, "improved")]
)
@pytest.mark.slow
def test_an_edit_that_hides_the_skill_is_not_green_and_a_repair_is_measured(project, old, new, code, verdict):
    write(project, {"../old/SKILL.md": old, "SKILL.md": new})
    project.suite({"name": "claude_code"}, cases={"parallelism": 2})
    for name in "abc":
        project.case(name, should_trigger=True)
    result, requests = run(project, GREETS, "--against", "../old", expect=code)
    assert json.loads((project.iteration() / "verdict.json").read_text())["verdict"] == verdict
    assert (not requests) == ("disable-model-invocation" in result.out) == (new == MANUAL)


@pytest.mark.parametrize(
    ("agent", "sandbox"),
    [
        pytest.param("codex", "docker", marks=[needs_codex, needs_docker]),
        pytest.param("claude_code", "bubblewrap", marks=[needs_claude, needs_bubblewrap]),
    ],
)
def test_no_baseline_is_paid_for_in_any_sandbox(project, agent, sandbox):
    project.write("SKILL.md", CUT)
    project.suite({"name": agent}, sandbox, environment={"image": AGENTS} if sandbox == "docker" else {})
    project.case("task", expect=HELLO)
    with ScriptedModel(GREETS, host="0.0.0.0" if sandbox == "docker" else "127.0.0.1") as model:
        variables = {name: value.replace("0.0.0.0", HOST) for name, value in model.env.items()}
        result = project.run("--baseline", env=variables | {"DOCKER_HOST": os.environ.get("DOCKER_HOST", "")}, expect=1)
    assert (model.requests, outcomes(project)) == ([], {"task": "not_offered"})
    assert "Nothing was measured" in result.out


@needs_codex
def test_a_dask_worker_asks_its_own_agent(project, tmp_path):
    write(project, POLICY)
    project.suite(quick_engine("codex"))
    project.case("called", "$greeter me", expect=HELLO)
    project.case("chosen", should_trigger=True)
    with ScriptedModel(GREETS) as model, Cluster(tmp_path) as cluster:
        cluster.wait_for(cluster.worker("one", **model.env))
        project.run("--executor", "dask", "--executor-kwarg", f"address={cluster.address}", expect=1)
    assert (len(model.requests), outcomes(project)) == (1, {"called": "PASS", "chosen": "not_offered"})


@pytest.mark.parametrize(
    ("files", "cause", "strict_code"),
    [
        ({"SKILL.md": PATHS}, "SKILL.md:4: with 'paths'", 0),
        ({"SKILL.md": MANUAL}, "disable-model-invocation", 0),
        (POLICY, "allow_implicit_invocation", 0),
        ({"SKILL.md": SKILL_MD.replace("\n---", "\nargument-hint: [who]\n---")}, "Copilot does not list it", 0),
        ({"SKILL.md": CUT}, "only as far as 'Greets people on board'", 1),
        ({"SKILL.md": "\ufeff" + SKILL_MD}, "byte-order mark", 1),
        ({"README.md": SKILL_MD}, "SKILL.md is a link", 1),
    ],
)
def test_validate_warns_and_strict_fails_what_is_a_mistake(project, files, cause, strict_code):
    write(project, files)
    if "README.md" in files:
        (project.root / "SKILL.md").unlink()
        (project.root / "SKILL.md").symlink_to("README.md")
    assert cause in project.skilled("validate", "--skill", ".", expect=0).err
    assert cause in project.skilled("validate", "SKILL.md", "--strict", expect=strict_code).err


@needs_claude
def test_a_skill_can_be_called_by_its_folder_as_its_author_calls_it(project):
    project.write("SKILL.md", MANUAL.replace("name: greeter", "name: welcome"))
    project.suite({"name": "claude_code"})
    project.case("by-folder", "/greeter me", expect=HELLO)
    project.case("by-name", "/welcome me", expect=HELLO)
    run(project, GREETS, expect=0)
    assert [row["skill_activation"] for row in project.rows().values()] == ["loaded", "loaded"]
