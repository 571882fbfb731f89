import json
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcp import MCPError

from skilled import api
from skilled_plugins.servers.mcp.replies import MAX_REPLY_BYTES, as_json, bounded
from support.plugins import install_plugin
from support.project import SKILLED


def report(project, name, statuses):
    rows = [{"case_id": case, "status": status} for case, status in statuses.items()]
    (project.base / name).write_text(json.dumps({"case_results": rows}))
    return name


def test_lists_its_tools_and_which_only_read(server):
    tools = {tool.name.removeprefix("skilled_"): tool for tool in server.ask("list_tools").tools}
    assert {name: tool.input_schema.get("required") for name, tool in tools.items()} == {
        "validate_skill": ["path"],
        "validate": None,
        "check": None,
        "compare": ["before", "after"],
        "write_comparison": ["before", "after", "output"],
        "labels": None,
        "run": None,
        "start": ["idempotencyKey"],
        "status": None,
        "results": ["runId"],
        "cancel": ["runId"],
        "optimize": ["goal"],
        "apply": ["runId"],
    }
    acting = [name for name, tool in tools.items() if not tool.annotations.read_only_hint]
    assert acting == ["check", "write_comparison", "run", "start", "cancel", "optimize", "apply"]
    assert tools["run"].input_schema["properties"]["dryRun"]["default"] is True
    assert "US dollars" in tools["start"].input_schema["properties"]["maxCost"]["description"]


def test_the_prompt_is_the_whole_workflow(server):
    [prompt] = server.ask("list_prompts").prompts
    text = server.ask("get_prompt", prompt.name, {"path": "greeter"}).messages[0].content.text
    assert all(part in text for part in ("SKILL is greeter", "Never weaken a test", "# Writing cases"))
    assert "description: Test" not in text
    with pytest.raises(MCPError, match="skilled-improve"):
        server.ask("get_prompt", "other")


def test_validates_a_skill(server, project):
    assert server.call("validate_skill", path="greeter") == {"valid": True, "warnings": [], "truncated": False}
    project.write("SKILL.md", "---\nname: greeter\ndescription: Greets.\n---\nSee [this](missing.md).\n")
    problems = json.loads(server.refusal("validate_skill", path=str(project.root / "SKILL.md")))["problems"]
    assert problems == [{"file": "greeter/SKILL.md", "line": 5, "message": "'missing.md' does not exist in the Skill"}]


def test_validates_a_suite_and_lists_every_problem(server, project):
    project.suite()
    project.case("unchecked")
    reply = server.call("validate", path="greeter")
    assert reply["caseCount"] == 1 and "has no checks" in reply["warnings"][0]["message"]
    project.case("a", expect={"must_contian": ["x"]})
    project.case("b", judge={"type": "rules"})
    problems = json.loads(server.refusal("validate", path="greeter/evals/eval.yaml"))["problems"]
    assert [problem["file"] for problem in problems] == [f"greeter/evals/cases/{name}.yaml" for name in "ab"]


def test_a_run_is_dry_unless_it_says_otherwise(server, project):
    project.suite(project.python_agent("answer('hi')"))
    project.case("a")
    project.case("b")
    reply = server.call("run", path="greeter", exclude=["b"])
    assert (reply["dryRun"], reply["trials"], reply["cases"]) == (True, 1, ["a"])
    assert not project.calls() and not (project.base / ".skilled").exists() and not project.output.exists()
    api.run_suite(api.load_suite(project.root))
    assert "from 2 earlier trials" in server.call("run", path="greeter")["estimate"]


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("run", {"path": "greeter", "dry_run": False}, "Did you mean 'dryRun'"),
        ("run", {"path": "greeter", "dryRun": "no"}, "dryRun: should be a valid boolean"),
        ("run", {"path": "greeter", "dryRun": False, "include": ["typo"]}, "no case matches 'typo'"),
        ("start", {"path": "greeter", "idempotencyKey": "k", "maxcost": 1}, "Did you mean 'maxCost'"),
        ("start", {"path": "greeter", "idempotencyKey": "k", "maxCost": 1}, "cannot be enforced"),
        ("start", {"path": "greeter", "idempotencyKey": "k", "maxTrials": 0}, "maxTrials"),
        ("start", {"path": "greeter", "idempotencyKey": "k", "resume": True}, "no run to resume"),
        ("start", {"path": "greeter", "idempotencyKey": "k", "against": "nowhere"}, "is not a folder"),
        ("start", {"path": "greeter", "idempotencyKey": ""}, "should not be empty"),
        ("start", {"path": "nowhere", "idempotencyKey": "k"}, "nowhere: cannot be read"),
        ("run", {"path": "greeter", "model": 3}, "model: should be a valid list"),
        ("run", {"path": "greeter", "planKwargs": {"a": "x" * 5000}}, "at most 4096"),
        ("validate_skill", {}, "path: is required"),
        ("validate", {"path": "a\0b"}, "path: "),
        ("validate", {"path": "x" * 300}, "too long"),
        ("validate", {"path": "x" * 1_000_000}, "at most 4096"),
        ("validate", {"path": "greeter/evals/evals.json"}, "evals.json: cannot be read"),
        ("results", {"runId": "0" * 16}, "there is no run"),
        ("cancel", {"runId": "../../greeter"}, "runId: "),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_bad_input_is_explained_and_writes_nothing(server, project, tool, arguments, message):
    project.suite()
    project.case("a")
    before = sorted(project.base.rglob("*"))
    assert message in server.refusal(tool, **arguments)
    assert sorted(project.base.rglob("*")) == before


def test_an_unknown_tool_is_a_protocol_error(server):
    with pytest.raises(MCPError, match="Did you mean 'skilled_validate'"):
        server.ask("call_tool", "skilled_validat", {})


def test_a_long_comparison_keeps_its_regressions_and_can_be_read_to_the_end(server, project):
    passes = {f"case-{number}": "PASS" for number in range(400)}
    sides = {
        "before": report(project, "a.json", passes),
        "after": report(project, "b.json", passes | {"case-399": "FAIL"}),
    }
    first = server.call("compare", **sides)
    assert first["hasRegressions"] and first["summary"]["matched"] == 400
    assert first["truncated"] and "of 400" in first["cut"]["cases"]
    seen = []
    while cases := server.call("compare", **sides, offset=len(seen))["cases"]:
        seen += [case["caseID"] for case in cases]
    assert seen[0] == "case-399" and sorted(seen) == sorted(passes)


def test_compares_reports_of_up_to_4_mib(server, project):
    name = report(project, "a.json", {"a": "PASS"})
    (project.base / name).write_text((project.base / name).read_text().ljust(4 * 2**20))
    assert not server.call("compare", before=name, after=name)["hasRegressions"]
    (project.base / name).write_text((project.base / name).read_text() + " ")
    assert "4 MiB" in server.refusal("compare", before=name, after=name)


long_texts = st.builds(lambda text, times: text * times, st.text('a"\0語😀\udcff', max_size=3), st.integers(0, 3000))
rows = st.fixed_dictionaries({"text": long_texts, "reasons": st.lists(long_texts, max_size=3)})


@settings(max_examples=30)
@given(st.lists(rows, max_size=3), st.integers(1, 100), long_texts)
def test_any_reply_fits_and_says_whether_it_was_cut(some, times, text):
    reply = {"rows": some * times, "text": text}
    short = bounded(reply)
    assert len(as_json(short).encode()) <= MAX_REPLY_BYTES
    whole = json.loads(as_json(reply).replace("\udcff", "\\\\udcff"))
    assert short["truncated"] == ("cut" in short) == ({key: short[key] for key in reply} != whole)


def test_the_command_names_what_it_lacks(project):
    assert "does not exist" in project.skilled("mcp", "--workspace", "nowhere", expect=1).err
    project.write("../sitecustomize.py", "import sys; sys.modules['mcp'] = None")
    result = project.skilled("mcp", "--workspace", ".", env={"PYTHONPATH": str(project.base)}, expect=1)
    assert "pip install 'skilled-eval[mcp]'" in result.err and not result.out


def test_a_plugin_that_prints_does_not_reach_the_protocol(project):
    code = """
        import os
        from skilled_plugins.engines.codex import Codex
        print("noise")
        os.write(1, b"noise\\n")
    """
    install_plugin(project, "engines", "noisy", code, "Codex")
    project.suite({"name": "noisy"})
    project.case("a")
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    call = {"name": "skilled_validate", "arguments": {"path": "."}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([SKILLED, "mcp", "--workspace", project.root], env=project.env, **pipes) as process:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())["result"] if "id" in message else None

        assert send(id=1, method="initialize", params=hello)["serverInfo"]["name"] == "skilled"
        send(method="notifications/initialized")
        assert send(id=2, method="tools/call", params=call)["structuredContent"]["valid"]
        out, err = process.communicate(timeout=60)
    assert (process.returncode, out) == (0, "") and err.count("noise") == 2
