"""`run --against OLD --bisect` through each front end, on an agent that fails when its Skill says BAD."""

import json
import shutil
from itertools import groupby
from xml.etree import ElementTree

import pytest

from skilled import api
from support.action import Runner
from support.mcp_client import served
from support.project import SKILL_MD, rules, says
from support.repositories import commit

AGENT = """
echo "$1" 2>/dev/null >> '{log}'
if grep -rqs "BAD $1" skill; then echo no; else echo hello; fi
"""
SECRET = "plain-words-that-only-we-know"
HARM = "BAD a <b>`x`</b>"


def rules_text(word, **lines):
    return SKILL_MD + "".join(f"\n{lines.get(f'rule{n}', f'{word} {n}')}\n## {n}\n" for n in range(4))


@pytest.fixture
def project(project):
    """Two cases that pass with the Skill in ../old, and four edits since, of which that on line 13 breaks `a`."""
    agent = project.shell_agent(AGENT.format(log=project.base / "calls.log"), env={"SERVICE_TOKEN": "${SERVICE_TOKEN}"})
    project.env["SERVICE_TOKEN"] = SECRET
    project.suite(agent, skills=[{"path": ".", "target": "skill"}], cases={"parallelism": 2})
    for case in "ab":
        project.case(case, prompt=case, judge=rules(says("hello")))
    project.write("SKILL.md", rules_text("Was"))
    shutil.copytree(project.root, project.base / "old")
    project.write("SKILL.md", rules_text("Is", rule2=f"{HARM} {SECRET}"))
    return project


def verdict(project):
    return json.loads((project.iteration() / "verdict.json").read_bytes())


def found(verdict):
    return [(each["file"], each["line"], each["confirmed"], each["cases"]) for each in verdict["culprits"]]


def test_goes_on_from_a_finished_run_under_a_cap_and_leaves_its_figures_alone(project):
    project.run("--against", "../old", expect=1)
    before, paid, report = verdict(project), len(project.calls()), project.report()
    assert (before["culprits"], before["bisection"]) == ([], None)

    result = project.run("--resume", "--bisect", "--max-trials", paid + 3, expect=1)
    assert verdict(project)["bisection"]["state"] == "stopped_early" and "--resume" in result.out
    assert len(project.calls()) == paid + 3

    formats = [f"--format={name}" for name in ("html", "markdown", "junit")]
    result = project.run("--resume", "--against", "../old", "--drop-caps", *formats, expect=1)
    after = verdict(project)
    assert found(after) == [("SKILL.md", 13, True, ["a"])] and "-Was 2\n+BAD a" in after["culprits"][0]["diff"]
    assert len(project.calls()) == paid + after["bisection"]["trials"] and set(project.calls()[paid:]) == {"a"}
    assert all(after[key] == before[key] for key in ("verdict", "trials", "cases", "difference", "notes"))
    assert project.report()["case_results"] == report["case_results"]
    results = api.read_results(project.iteration())
    assert len(results.old_rows) + len(results.new_rows) == paid and not results.can_resume

    assert "The cause is the edit to SKILL.md line 13." in result.out and f"13 + {HARM}" in result.out
    pages = {name: (project.iteration() / f"report.{name}").read_text() for name in ("html", "md", "xml")}
    assert (
        f"- Was 2\n+ {HARM}" in pages["md"] and 'data-n="13">BAD a &lt;b&gt;' in pages["html"].partition("</figure>")[0]
    )
    assert f"+ {HARM}" in ElementTree.fromstring(pages["xml"]).find(".//failure[@type='regressed']").text
    assert SECRET.encode() not in project.stored_bytes() and SECRET not in result.text


def test_one_edit_needs_no_search_and_no_regression_has_none(project):
    project.write("SKILL.md", rules_text("Was", rule2=HARM))
    project.run("--against", "../old", "--bisect", expect=1)
    assert found(verdict(project)) == [("SKILL.md", 13, True, ["a"])]
    assert verdict(project)["trials"] == len(project.calls())
    project.write("SKILL.md", rules_text("Is"))
    project.run("--against", "../old", "--bisect", expect=0)
    assert verdict(project)["bisection"] is None


def test_needs_an_earlier_version(project):
    assert "--bisect needs --against" in project.run("--bisect", expect=1).err
    project.run(expect=1)
    assert "--bisect needs --against" in project.run("--resume", "--bisect", expect=1).err


def test_an_mcp_client_gets_the_lines(project):
    with served(project.base, "--allow-execution", env=project.env) as server:
        run = server.call("start", path="greeter", idempotencyKey="k", against="old", bisect=True)
        reply = server.when_over(run["runId"])
    assert found(reply["verdict"]) == [("SKILL.md", 13, True, ["a"])] and "SKILL.md line 13" in reply["answer"]
    assert {"old", "new", "mixtures"} < {*reply["totals"]}


@pytest.mark.ci
def test_the_action_annotates_the_cause_in_each_skill_of_a_repository(tmp_path):
    runner = Runner(tmp_path)
    skill = runner.skill
    shutil.rmtree(skill.root)
    skill.root = runner.origin

    def write(name, text):
        skill.write(f"skills/{name}/SKILL.md", f"{text}See [terms](../../shared/terms.md).\n".replace("greeter", name))
        script = f"if grep -rqs 'BAD {name}' --include='*.md' .; then echo no; else echo hello; fi"
        engine = {
            "name": "agent",
            "custom": {"response_format": "text", "local": {"command": "sh", "args": ["-c", script]}},
        }
        skill.write(
            f"skills/{name}/evals/eval.yaml",
            {"environment": {"type": "none"}, "engine": engine, "skills": [{"target": f"skills/{name}"}]},
        )
        skill.write(f"skills/{name}/evals/cases/a.yaml", {"input": {"prompt": "Hi"}, "judge": rules(says("hello"))})

    def edit():
        write("one", rules_text("Is", rule1="BAD one"))
        write("two", rules_text("Is"))
        write("added", SKILL_MD)
        skill.write("shared/terms.md", "Terms\nBAD two\n")

    for name in ("one", "two"):
        write(name, rules_text("Was"))
    skill.write("shared/terms.md", "Terms\n")
    commit(runner.origin)
    runner.pull_request(edit)
    runner.context |= {"inputs.path": ".", "inputs.bisect": "true"}
    runner.base()
    said = runner.step("run", expect=1).err
    assert (
        ",file=skills/one/SKILL.md,line=10,endLine=10::" in said and ",file=shared/terms.md,line=2,endLine=2::" in said
    )
    assert "+ BAD two" in (runner.temp / "summary").read_text()


def test_under_a_cap_every_skill_has_its_verdict_before_any_search(project):
    shutil.rmtree(project.root)
    script = 'echo "$0" >> "$1"; if grep -rqs BAD skill; then echo no; else echo hello; fi'
    for name in ("one", "two"):
        local = {"command": "sh", "args": ["-c", script, name, str(project.base / "calls.log")]}
        engine = {"name": "agent", "custom": {"response_format": "text", "local": local}}
        suite = {"environment": {"type": "none"}, "engine": engine, "skills": [{"target": "skill"}]}
        project.write(f"{name}/SKILL.md", rules_text("Was").replace("greeter", name))
        project.write(f"{name}/evals/eval.yaml", suite)
        project.write(f"{name}/evals/cases/a.yaml", {"input": {"prompt": "Hi"}, "judge": rules(says("hello"))})
    commit(project.root)
    for name in ("one", "two"):
        project.write(f"{name}/SKILL.md", rules_text("Is", rule1="BAD").replace("greeter", name))
    project.run("--against", "HEAD", "--bisect", "--max-trials", 200, "--parallelism", 1, expect=1)
    assert [name for name, _ in groupby(project.calls())] == ["one", "two", "one", "two"]
