"""Suites and command lines as they are written for skill-up."""

import json
import os
import shutil

import jsonschema
import pytest
import yaml

from skilled import api
from skilled_plugins.authoring.schemas import json_schema
from support.agents import ScriptedModel, needs_codex
from support.containers import BUSYBOX, derived_image, needs_bubblewrap, needs_docker
from support.project import Project, rules

needs_pwsh = pytest.mark.skipif(not shutil.which("pwsh"), reason="needs PowerShell")
IDLE = {"agent_home": "inherited", "cleanup_sessions": True, "sandbox_template": "t", "metadata": {"a": "b"}}
BY_SIDE = 'case $SKILL_UP_VARIANT in with*_skill) echo "$SKILL_UP_VARIANT" >"$HOME/side" ;; *) exit 1 ;; esac'


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.env["DOCKER_HOST"] = os.environ.get("DOCKER_HOST", "")
    return project


def responses(project):
    return [project.rows(configuration=side)["a"]["response"].strip() for side in ("with_skill", "without_skill")]


def test_keys_with_no_effect_are_accepted_and_change_no_fingerprint(project):
    def judge(limits=None, **more):
        return {"type": "agent_judge", "criteria": ["Kind"], "context": {"limits": limits}, **more}

    project.case("a")
    project.suite({"name": "codex"}, judge=judge())
    plain = api.validate_suite(project.root)
    engine = {"name": "codex", "kwargs": {"wire_api": "responses", "max_jsonl_record_bytes": "1024"}}
    theirs = judge({"transcript_max_turns": 3}, output={"mode": "file"}, timeout_seconds=0)
    file = project.suite(engine, environment=IDLE | {"use_server_proxy": True}, judge=theirs)
    jsonschema.validate(yaml.safe_load(file.read_text()), json_schema("eval"))
    suite = api.validate_suite(project.root, strict=True)
    assert (suite.environment, suite.engine.model_dump()) == (plain.environment, plain.engine.model_dump())
    assert suite.cases[0].checks.fingerprint == plain.cases[0].checks.fingerprint
    assert suite.cases[0].checks.judges[0].timeout_seconds == 300
    project.suite({"name": "codex", "entry": "my-codex", "model": {"params": {"top_p": "1"}}}, judge=judge())
    assert ["has no effect" in each.message for each in api.validate_suite(project.root).warnings] == [True, True]


@pytest.mark.parametrize(
    ("environment", "judge", "reason"),
    [
        ({"env": {"SKILL_UP_VARIANT": "x"}}, None, "is set for each trial"),
        ({"pass_env": ["SKILL_UP_VARIANT"]}, None, "is set for each trial"),
        ({"type": "docker", "image": "a", "entrypoint": ["sh", "-c", "serve $SKILL_UP_VARIANT"]}, None, "not given"),
        ({"env": {"PATH": "$HOME/bin:$PATH"}}, None, r"Write out \$HOME"),
        ({}, {"type": "script", "script_path": "evals/check/main.sh"}, "no judge is given"),
        ({}, rules({"command_succeeds": {"run": "test $SKILL_UP_VARIANT"}}), "no judge is given"),
    ],
)
def test_what_would_go_wrong_in_silence_is_refused(project, environment, judge, reason):
    project.write("evals/check/main.sh", '. "${0%/*}/side.sh"')
    project.write("evals/check/side.sh", '[ "$SKILL_UP_VARIANT" = with_skill ]')
    project.suite(environment=environment)
    project.case("a", judge=judge)
    with pytest.raises(api.InvalidInput, match=reason):
        api.validate_suite(project.root)


@needs_bubblewrap
def test_set_up_and_the_agent_know_their_side_and_no_judge_does(project):
    transcript = """[{"role": "tool_call", "turn": 1, "tool_call": {"id": "1", "name": "Bash", "arguments": {}}},
        {"role": "tool_result", "turn": 1, "tool_result": {"call_id": "1", "content": "SKILL_UP_VARIANT=%s"}}]"""
    agent = project.shell_agent(
        f"""
        env | grep VARIANT >seen.txt
        printf '{{"exit_code": 0, "final_message": "%s %s", "transcript": {transcript}}}' \\
            "$SKILL_UP_VARIANT" "$(cat ~/side)" "$SKILL_UP_VARIANT"
        """,
        response_format="session_result",
    )
    # It passes the work unless it finds the baseline's name anywhere, or any such variable.
    project.write(
        "evals/judge.sh",
        """#!/bin/sh
        passed=true; { echo "$1"; env; grep -r '' . ~/side; } | grep -q 'without_skil[l]' && passed=false
        env | grep -q ^SKILL_UP && passed=false
        echo "{\\"verdicts\\": [{\\"criterion\\": 1, \\"evidence\\": \\"Looked.\\", \\"passed\\": $passed}]}"
        """,
    )
    local = {"command": "evals/judge.sh", "args": ["${prompt}"]}
    engine = {"name": "judge", "custom": {"response_format": "text", "local": local}}
    unaware = 'grep -qf ~/side seen.txt; [ -z "$(env | grep ^SKILL_UP)" ]'
    judges = [
        {"id": "model", "type": "agent_judge", "criteria": ["Blind"], "engine": engine},
        {
            "id": "script",
            **rules({"command_succeeds": {"run": unaware}}),
        },
    ]
    project.suite(agent, "bubblewrap", environment={"setup_steps": [{"run": BY_SIDE}]}, benchmark={"enabled": True})
    project.case("a", judges=judges)
    assert "the lift is that of the Skill and its set-up" in project.run(env={"SKILL_UP_VARIANT": "x"}, expect=0).err
    assert responses(project) == ["with_skill with_skill", "without_skill without_skill"]
    project.skilled("regrade", project.iteration(), expect=0)
    assert [project.statuses(number, "without_skill") for number in (1, 2)] == [{"a": "PASS"}] * 2
    shutil.copytree(project.root, project.base / "old")
    project.write("SKILL.md", (project.root / "SKILL.md").read_text() + "Be kind.\n")
    project.case("a", expect={"must_contain": ["with_skill with_skill"]})
    outcome = api.run(api.Request(path=project.root, against=str(project.base / "old"), baseline=False, max_trials=2))
    assert [row.status for row in (*outcome.results.old_rows, *outcome.results.new_rows)] == ["PASS", "PASS"]


@needs_docker
@pytest.mark.slow
def test_no_image_holds_one_sides_set_up_even_if_only_a_script_in_it_reads_the_variable(project):
    # The first step stands for an image that has a large program in a library. The second does not name the variable.
    write = "(printf 'echo side=$SKILL_UP_%s >$HOME/side; exit\\n' VARIANT; seq 300000) >~/node_modules/init.sh"
    steps = [{"run": f"mkdir ~/node_modules; {write} # {os.urandom(4).hex()}"}, {"run": "sh ~/node_modules/init.sh"}]
    with derived_image(["ENV PATH=/own:/bin"]) as image:
        environment = {"image": image, "setup_steps": steps, "env": {"TOOLS": "/opt", "PATH": "${TOOLS}/bin:$PATH"}}
        project.suite(project.shell_agent("echo $(cat ~/side) $PATH"), "docker", environment=environment)
        project.case("a")
        assert "init.sh names SKILL_UP_VARIANT" in project.run("--baseline", expect=0).err
    assert responses(project) == [f"side={side} /opt/bin:/own:/bin" for side in ("with_skill", "without_skill")]


@needs_pwsh
@needs_bubblewrap
def test_a_powershell_script_grades_and_one_that_cannot_be_parsed_is_no_verdict(project):
    script = "\ufeffif ($env:EVAL_FINAL_MESSAGE -match 'café') { 'Found'; exit 0 }\r\nthrow 'No coffee'\r\n"
    project.write("evals/check/Check.ps1", script)
    project.write("evals/broken/check.ps1", "if (")
    project.suite(sandbox="bubblewrap", judge={"type": "script", "script_path": "evals/check/Check.ps1"})
    project.case("good", "café")
    project.case("bad", "tea")
    project.case("broken", judge={"type": "script", "script_path": "evals/broken/check.ps1"})
    project.run(expect=1)
    assert project.statuses() == {"good": "PASS", "bad": "FAIL", "broken": "ERROR"}
    assert (project.rows()["broken"]["error_kind"], "\\u001b" in json.dumps(project.rows())) == ("grader", False)


@needs_docker
def test_nothing_is_spent_where_powershell_is_missing(project):
    project.write("evals/check/check.ps1", "exit 0")
    project.suite(judge={"type": "script", "script_path": "evals/check/check.ps1"})
    project.case("a")
    refused = project.run("--runtime", "docker", "--image", BUSYBOX, expect=1)
    assert "needs pwsh, which is not installed in the sandbox 'docker'" in refused.err
    assert not [*project.output.glob("iteration-*")]


@needs_bubblewrap
def test_a_run_from_a_subfolder_with_skill_ups_flags(project):
    shown = project.write("../shown/note.txt", "Seen").parent.resolve()
    project.suite(
        project.shell_agent(f'cat {shown}/note.txt; echo " $PATH"'), environment={"env": {"PATH": "/x:$PATH"}}
    )
    for name in "ab":
        project.case(name, expect={"must_contain": [f"Seen /x:{project.env['PATH']}"]})
    inside = project.write("scripts/deep/tool.sh", "").parent
    assert "2 cases" in project.skilled("validate", cwd=inside, expect=0).out
    flags = "--runtime", "bubblewrap", "--runtime-kwarg", f"read_only={shown}"
    project.run(*flags, "--max-trials", 1, cwd=inside, expect=3)
    project.run("--resume", "--drop-caps", cwd=project.root / "evals/cases", expect=0)
    assert project.statuses() == {"a": "PASS", "b": "PASS"}
    (inside / ".git").mkdir()
    project.skilled("list-cases", cwd=inside, expect=1)


@needs_codex
def test_codex_says_that_it_cannot_speak_chat_and_goes_on(project):
    project.suite({"name": "codex", "kwargs": {"wire_api": "chat", "bypass_sandbox": "true"}})
    project.case("a", expect={"must_contain": ["Hi."]})
    with ScriptedModel(["Hi."]) as model:
        assert "speaks only the Responses API" in project.run(env=model.env, expect=3).err


def test_host_variables_in_the_model_empty_blocks_and_json_placeholders(project, monkeypatch):
    agent = project.shell_agent('echo "$@"', kwargs={"tone": "warm"})
    agent["custom"]["local"]["args"] = ["${model_name}", "${kwargs_json}", "${messages_json}"]
    project.suite(agent | {"model": {"name": "${SIZE:-small}-${MAKER?say whose}"}}, judge={}, user_simulator={})
    project.case("a", "hi", judge={})
    api.validate_suite(project.root)
    with pytest.raises(api.SkilledError, match="MAKER is not set: say whose"):
        api.run(api.Request(path=project.root))
    monkeypatch.setenv("MAKER", "ours")
    results = api.run(api.Request(path=project.root)).results
    said = 'small-ours {"tone": "warm"} [{"role": "user", "content": "hi"}]'
    assert (results.report.model_name, results.rows[0].response.strip()) == ("small-ours", said)
    monkeypatch.setenv("GATE", "q7Zx91LmPw42Rt")
    project.suite(agent | {"model": {"base_url": "https://example.com/${MAKER}"}})
    assert api.validate_suite(project.root).engine.model.base_url == "https://example.com/ours"
    for address in ("example.com/${SERVICE_TOKEN}", "example.com/${GATE}/v1", "me:${MAKER}@example.com"):
        project.suite(agent | {"model": {"base_url": f"https://{address}"}})
        with pytest.raises(api.InvalidInput, match="seems to hold a credential"):
            api.validate_suite(project.root)
