"""`--env-file`, through the command, the API and the MCP server."""

import os
import threading

import pytest

from skilled import api
from skilled.run.env_file import EnvFile
from skilled.run.setup import Setup
from skilled_plugins.authoring.drafting.target import Target
from skilled_plugins.engines.agent_cli.account import output_of
from skilled_plugins.engines.custom import http
from support.mcp_client import served
from support.project import Project

KEY = "tok-4f9a1c77e2b05d38"
FILE = f"# Keys\nexport SERVICE_TOKEN={KEY}\nREGION='far north' # where\nUNUSED=\n"


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.write("keys.env", FILE)
    project.write(".env", "REGION=unasked\n")
    agent = project.shell_agent('echo "${SERVICE_TOKEN:-none} in ${REGION:-nowhere}"; ls')
    project.suite(agent, environment={"pass_env": ["SERVICE_TOKEN", "REGION"]})
    for name in "ab":
        project.case(name, expect={"must_contain": [f"{KEY} in far north"], "must_not_contain": ["keys.env"]})
    return project


def test_the_command_loads_a_file_when_told_to_and_a_resume_needs_it_again(project):
    first = project.run("--env-file", "keys.env", "--max-trials", 1, env={"REGION": "south"}, expect=3)
    said = "Loaded from keys.env: SERVICE_TOKEN, REGION. In place of your own: REGION. Empty, and so left out: UNUSED."
    assert first.err.count(said) == 1 and "--env-file=keys.env" in first.err
    assert "variables from keys.env" in project.run("--resume", "--drop-caps", expect=1).err
    resumed = project.run("--resume", "--drop-caps", "--env-file", "keys.env", expect=0)
    assert project.statuses() == {"a": "PASS", "b": "PASS"}
    assert KEY.encode() not in project.stored_bytes() + (first.text + resumed.text).encode()
    project.run(expect=1)
    assert project.rows()["a"]["response"].startswith("none in nowhere")


def test_the_resume_of_a_repository_needs_it_too(project):
    project.run(project.base, "--env-file", "keys.env", "--max-trials", 1, expect=3)
    assert "variables from keys.env" in project.run(project.base, "--resume", expect=1).err


def test_no_other_run_of_the_process_gets_the_variables(project):
    """The second run is started while the first is under way."""
    outcomes, before = [], dict(os.environ)
    plain = api.prepare(api.Request(path=project.root, output_dir=project.base / "plain"))
    other = threading.Thread(target=lambda: outcomes.append(plain.run()))

    class Starter:
        @api.hook
        def run_started(self):
            other.start()
            other.join(0.3)

    prepared = api.prepare(api.Request(path=project.root, env_file=project.root / "keys.env"))
    assert (dict(os.environ), "SERVICE_TOKEN, REGION" in prepared.notices[0]) == (before, True)
    assert prepared.run([Starter()]).exit_code == 0
    other.join()
    assert [row.response.splitlines()[0] for row in outcomes[0].results.rows] == ["none in nowhere"] * 2
    assert dict(os.environ) == before


def test_a_request_with_the_same_file_need_not_wait(project):
    request = api.Request(path=project.root, env_file=project.root / "keys.env")
    other = threading.Thread(target=api.prepare, args=[request])
    with api.env_file(request.env_file):
        other.start()
        other.join(60)
        assert not other.is_alive()


def test_no_key_or_connection_of_one_run_is_kept_for_another(project):
    helper = ["sh", "-c", 'echo "${SERVICE_TOKEN:-own}"']
    with api.env_file(project.write("keys.env", f"{FILE}HTTPS_PROXY=http://me:{KEY}@127.0.0.1:9\n")):
        assert output_of(helper, "a helper") == KEY
        proxied = http._client()
    assert (output_of(helper, "a helper"), http._client() is proxied) == ("own", False)


def test_the_file_is_hidden_from_the_agent_unless_it_is_a_device(project):
    for file, is_hidden in ((project.write("../far.env", FILE).resolve(), True), (os.devnull, False)):
        with api.env_file(file):
            assert (str(file) in Setup.of(api.load_suite(project.root)).hidden_paths) is is_hidden


def test_the_file_is_no_helper_of_a_grading_script_beside_it(project):
    project.write("evals/check.sh", "exit 0")
    project.case("a", judge={"type": "script", "script_path": "evals/check.sh"})
    with api.env_file(project.write("evals/.env", FILE)):
        helpers = api.load_suite(project.root).cases[0].checks.judges[0].script_path.helpers
    assert ("agent.sh" in helpers, ".env" in helpers) == (True, False)


def test_the_file_is_no_part_of_a_fixture_or_of_the_skill_that_is_drafted_for(project):
    file, fixture = project.write("evals/app/keys.env", FILE), project.write("evals/app/data.txt", "1").parent
    (fixture / "link").symlink_to("keys.env")
    project.case("a", context={"repo_fixture": "evals/app", "copy_files": {"more": "evals/app"}})
    with api.env_file(file):
        assert {*api.load_suite(project.root).cases[0].inputs} == {"data.txt", "more/data.txt"}
        project.case("a", context={"copy_files": {".env": "evals/app/link"}})
        with pytest.raises(api.InvalidInput, match="this run's env file"):
            api.load_suite(project.root)
    project.case("a")
    with api.env_file(project.root / "keys.env"):
        assert {*Target.of(project.root, api.Overrides()).skill.files} == {"SKILL.md"}


def test_a_model_that_the_file_names_is_not_taken_for_a_key(project):
    file = project.write("keys.env", "LLM=Qwen3-235B-A22B\nGATE=q7Zx91LmPw42Rt\n")
    project.suite(project.shell_agent("echo Qwen3-235B-A22B q7Zx91LmPw42Rt") | {"model": {"name": "${LLM}"}})
    row = api.run(api.Request(path=project.root, env_file=file)).results.rows[0]
    assert row.response.startswith("Qwen3-235B-A22B [redacted GATE")


def test_the_server_loads_it_for_one_run(project):
    with served(project.base, "--allow-execution", env=project.env) as server:
        request = {"path": "greeter", "include": ["a"], "dryRun": False}
        loaded = server.call("run", **request, envFile="greeter/keys.env")
        assert (loaded["exitCode"], server.call("run", **request)["exitCode"]) == (0, 1)
        assert "SERVICE_TOKEN, REGION" in str(loaded) and KEY not in str(loaded)
        assert "outside the workspace" in server.refusal("run", path="greeter", envFile="../keys.env")


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b'\xef\xbb\xbfA = "x y"\r\nB=1#2  \r\n\r\nC="one\r\ntwo"', {"A": "x y", "B": "1#2", "C": "one\ntwo"}),
        (b"A=1\nB=${A}${NOT_SET:-2}\nC='${A}'\nD=pa$$w0rd\nA=3", {"A": "3", "B": "12", "C": "${A}", "D": "pa$$w0rd"}),
        (b"A=1\n\n\nhush-hush", ":4: should be NAME=value"),
        (b'A="hush-hush\nB=2', ":1: should be NAME=value"),
        (b"A: hush-hush", ":1: should be NAME=value"),
        (b"A=1\nB=hush$A", ":2: the value of B has $NAME"),
        (b"A=hush${NOT_SET}", "a variable that is not set"),
        ("A=\u201chush\u201d".encode(), "curly quote"),
        ("A=hush".encode("utf-16"), "not UTF-8"),
        (b"A=hush\0", "NUL"),
        (b"A=1\n" * 20_000, "limit of 64 KiB"),
    ],
    ids=range(11),
)
def test_a_file_is_read_as_it_was_meant_or_refused_without_its_values(tmp_path, data, expected):
    (file := tmp_path / "keys.env").write_bytes(data)
    if isinstance(expected, dict):
        assert EnvFile.read(file).variables == expected
        return
    with pytest.raises(api.SkilledError) as refused:
        EnvFile.read(file)
    assert expected in str(refused.value) and "hush" not in str(refused.value)
