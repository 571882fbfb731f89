"""The command, the Python API and the MCP server take the same requests, and give the same results and refusals."""

import json

import pytest
from pydantic.alias_generators import to_camel

from skilled import api
from skilled.cli import cli
from skilled_plugins.commands.regrade import regrade
from skilled_plugins.commands.run import run
from skilled_plugins.servers.mcp.arguments import SET_BY_SERVER
from support.machine import needs_bwrap, with_lister
from support.mcp_client import served
from support.plugins import install_plugin
from support.project import SKILL_MD, Project, rules, says
from support.repositories import commit

OPTIONS = {parameter.name: parameter for parameter in run.params}
NOT_OPTIONS = {"regrade": "it is a command of its own", "path": "it is one of `paths`"}
NOT_FIELDS = {"auto": "it is short for a loader", "dry_run": "it is `preview`", "show_change": "it is `skill_change`"}
AGENT = """
    said=$(cat SKILL.md 2>/dev/null | tail -1)
    printf '{"exit_code": 0, "final_message": "%s %s", "cost_usd": 1}' "$said" "$1"
"""
FIRST_CASES = """
    from dataclasses import replace
    from skilled_plugins.plans.every_case import EveryCase

    class Plugin(EveryCase):
        def __init__(self, suite, request):
            cases = suite.cases[: int(request.plan_kwargs["cases"])]
            super().__init__(replace(suite, cases=cases), request.replace(plan_kwargs={}))
            self.request = request
"""
THROUGH_THE_API = """
import json, sys
from skilled import api
try:
    outcome = api.run(api.Request(**json.loads(sys.argv[1])))
    print(json.dumps([outcome.exit_code, str(outcome.folders[-1]), outcome.warnings]))
except api.SkilledError as error:
    print(json.dumps(str(error)))
"""


class Refused(Exception):
    pass


class FrontEnds:
    """Each method takes a request's fields, and returns the exit code, the last iteration's folder and the warnings."""

    def __init__(self, top, server):
        self.top, self.server, self.key = top, server, None

    def command(self, fields):
        words = ["regrade", fields.pop("regrade")] if "regrade" in fields else ["run", fields.pop("path")]
        for name, value in fields.items():
            option = OPTIONS[name]
            items = [f"{key}={item}" for key, item in value.items()] if isinstance(value, dict) else value
            for item in items if isinstance(items, list) else [items]:
                flag = option.opts[0] if item is not False else option.secondary_opts[0]
                words.append(flag if option.is_flag else f"{flag}={item}")
        done = self.top.skilled(*words, cwd=self.top.base)
        if "Results: " not in done.out:
            assert done.code == 1
            raise Refused(done.err.partition("error: ")[2].strip() or done.err)
        warnings = [line.removeprefix("warning: ") for line in done.err.splitlines() if line.startswith("warning: ")]
        return done.code, (self.top.base / done.out.rpartition("Results: ")[2].split()[0]).parent, warnings

    def api(self, fields):
        done = self.top.python(THROUGH_THE_API, json.dumps(fields), cwd=self.top.base)
        assert done.err == ""
        if isinstance(answer := json.loads(done.out), str):
            raise Refused(answer)
        return answer[0], self.top.base / answer[1], answer[2]

    def mcp(self, fields):
        self.key = self.key if fields.get("resume") else str(sorted(fields.items()))[-200:]
        arguments = {to_camel(name): value for name, value in fields.items()}
        reply = self.server.begin("start", idempotencyKey=self.key, **arguments).result(120).structured_content
        if "error" in reply:
            raise Refused(reply["error"])
        reply = self.server.when_over(reply["runId"])
        return reply["exitCode"], max((self.top.base / reply["outputDir"]).glob("iteration-*")), reply["warnings"]

    def each(self, name):
        """Each front end, with a Skill of its own and that Skill's path from the workspace."""
        for front_end in (self.command, self.api, self.mcp):
            (folder := self.top.base / name / front_end.__name__).mkdir(parents=True)
            yield front_end, greeter(Project(folder)), f"{name}/{front_end.__name__}/greeter"


@pytest.fixture(scope="module")
def front_ends(tmp_path_factory):
    top = with_lister(Project(tmp_path_factory.mktemp("f").resolve()))
    install_plugin(top, "plans", "first", FIRST_CASES)
    with served(top.base, "--allow-execution", env=top.env) as server:
        yield FrontEnds(top, server)


def greeter(project):
    """`good` passes only with the Skill, `bad` never, and `unchecked` always, with a warning."""
    project.suite(project.shell_agent(AGENT, response_format="session_result"))
    project.case("good", "hi", judge=rules(says("hello")))
    project.case("bad", "hi", judge=rules(says("farewell")))
    project.case("unchecked", "hi")
    entries = [{"id": name, "prompt": name, "should_trigger": True, "mood": "calm"} for name in ("greet", "count")]
    project.write("evals/evals.json", json.dumps({"evals": entries}))
    return project


def break_the_skill(project):
    commit(project.root)
    project.write("SKILL.md", SKILL_MD.replace("hello", "goodbye"))


def mend_the_check(project):
    project.case("bad", "hi", judge=rules(says("hi")))


def what_came_of(code, folder, warnings):
    results = api.read_results(folder.parent)
    return {
        "exit": code,
        "rows": [f"{row.case_id} {row.arm} {row.status}{' reused' * bool(row.reused_from)}" for row in results.rows],
        "verdict": results.verdict and results.verdict.verdict,
        "files": sorted(path.name for path in folder.iterdir() if path.is_file()),
        "measured": [(arm.id, arm.requested_configuration, arm.fingerprints.skill) for arm in results.report.arms],
        "warnings": warnings,
    }


GOOD, ISOLATED = {"include": ["good"]}, {"include": ["good"], "sandbox": "bubblewrap"}
WITH, WITHOUT = "good with_skill PASS", "good without_skill FAIL"
ALL = ["bad with_skill FAIL", WITH, "unchecked with_skill PASS"]
# The steps, which are requests and edits, and then the last exit code and rows.
RUNS = {
    "plain": ([{}], 1, ALL),
    "filtered": ([{"exclude": ["bad", "un*"], "iterations": 2, "formats": ["junit"], "model": "m"}], 0, [WITH] * 2),
    "baseline_then_reuse": (
        [ISOLATED | {"baseline": True}, ISOLATED | {"reuse_baseline": True}],
        0,
        [WITH, f"{WITHOUT} reused"],
    ),
    "matrix": ([GOOD | {"model": ["a", "b"]}], 0, ["good a-with_skill PASS", "good b-with_skill PASS"]),
    "against": ([break_the_skill, GOOD | {"against": "HEAD"}], 1, ["good new FAIL"]),
    "evals_json": (
        [{"loader": "evals_json", "engine": "lister", "sandbox": "none"}],
        1,
        ["greet with_skill PASS", "count with_skill FAIL"],
    ),
    "regrade": (
        [{"include": ["bad"]}, mend_the_check, {"regrade": "the last"}],
        0,
        ["bad with_skill PASS reused"],
    ),
    "capped_then_resumed": (
        [{"exclude": ["un*"], "max_cost": 1.5}, {"resume": True, "drop_caps": True}],
        1,
        ALL[:2],
    ),
    "another_plan": (
        [{"plan": "first", "plan_kwargs": {"cases": "2"}, "max_trials": 1}, {"resume": True, "max_trials": 9}],
        1,
        ALL[:2],
    ),
}


@pytest.mark.parametrize("name", [pytest.param(name, marks=[needs_bwrap] * ("reuse" in name)) for name in RUNS])
@pytest.mark.ci
def test_the_same_requests_give_the_same_results(front_ends, name):
    (steps, code, rows), seen = RUNS[name], []
    for front_end, project, path in front_ends.each(name):
        results, folder = [], None
        for step in steps:
            if callable(step):
                step(project)
                continue
            ended, folder, warnings = front_end(
                {"regrade": str(folder)} if "regrade" in step else {"path": path} | step
            )
            results.append(what_came_of(ended, folder, [warning.replace(path, "") for warning in warnings]))
        seen.append(results)
    assert seen[0] == seen[1] == seen[2]
    assert (seen[0][-1]["exit"], seen[0][-1]["rows"]) == (code, rows)
    assert name != "plain" or "has no checks" in seen[0][0]["warnings"][0]
    assert name != "capped_then_resumed" or seen[0][0]["exit"] == 3


REFUSALS = {
    "no case matches 'typo'": {"include": ["typo"]},
    "cannot be combined with more than one": {"against": "HEAD", "model": ["a", "b"]},
    "cannot be combined with --reuse-baseline": {"against": "HEAD", "reuse_baseline": True},
    "contradict each other": {"reuse_baseline": True, "baseline": False},
    "--drop-caps needs --resume": {"drop_caps": True},
    "does not isolate trials": {"baseline": True},
    "Did you mean 'junit'": {"formats": ["junitt"]},
    "chosen by its own option": {"plan": "regrade"},
}


@pytest.mark.parametrize("reason", REFUSALS)
@pytest.mark.ci
def test_the_same_requests_get_the_same_refusals(front_ends, reason):
    messages = set()
    for front_end, project, path in front_ends.each(f"refusal-{list(REFUSALS).index(reason)}"):
        before = sorted(front_ends.top.base.glob(".skilled/runs/*"))
        with pytest.raises(Refused, match=reason) as refused:
            front_end({"path": path} | REFUSALS[reason])
        messages.add(str(refused.value).replace(path, ""))
        assert not project.output.exists() and sorted(front_ends.top.base.glob(".skilled/runs/*")) == before
    assert len(messages) == 1


def test_each_field_of_a_request_has_its_option_with_the_same_default():
    assert api.Request.model_fields.keys() ^ OPTIONS.keys() == {*NOT_OPTIONS, *NOT_FIELDS}
    given = run.make_context("run", [], **cli.context_settings).params
    assert api.Request(**{name: given[name] for name in given.keys() - NOT_FIELDS}) == api.Request()
    assert {parameter.name for parameter in regrade.params} - api.Request.model_fields.keys() == {
        "iteration_dir",
        "suite",
    }


def test_each_field_of_a_request_has_its_mcp_argument(front_ends):
    tools = {tool.name: tool.input_schema["properties"] for tool in front_ends.server.ask("list_tools").tools}
    fields = set(map(to_camel, api.Request.model_fields))
    assert fields ^ tools["skilled_start"].keys() == {"outputDir", "idempotencyKey"}
    assert fields ^ tools["skilled_run"].keys() == {"outputDir", "resume", "dryRun"}
    assert [kind["type"] for kind in tools["skilled_run"]["model"]["anyOf"]] == ["string", "array", "null"]
    assert all(argument["description"] for argument in tools["skilled_start"].values())
    assert SET_BY_SERVER["output_dir"] in front_ends.server.refusal("start", idempotencyKey="k", outputDir="out")
    assert SET_BY_SERVER["resume"] in front_ends.server.refusal("run", resume=True)
