"""Trigger tests among siblings: who is installed, who took the prompt, and what is paid for once."""

import json
import sys
from itertools import product

import pytest

from support.agents import ScriptedModel, claude_then_codex, each_conversation, needs_claude, quick_engine
from support.project import PRELUDE, Project
from support.repositories import commit

# It chooses the Skill whose description has the most words of the prompt, and answers with the names of them all.
AGENT = """
files = {path.read_text().split()[2]: path.read_text() for path in Path().glob("**/SKILL.md")}
fit = {name: len({*prompt.split()} & {*files[name].splitlines()[2].split()}) for name in sorted(files)}
answer(" ".join(fit), skills_used=[max(fit, key=fit.get)] if any(fit.values()) else [], cost_usd=1)
"""
CUSTOM = {"name": "agent", "custom": {"local": {"command": "python3", "args": ["-SE", "evals/a.py", "${input_file}"]}}}
PROMPTS = {"read": "read this", "merge": "merge quickly", "fill": "fill this"}


class Rivals(Project):
    """`pdf` and `forms` have two prompts in common. `notes` has no suite, and takes a prompt of `pdf`."""

    def __init__(self, base, engine=CUSTOM):
        super().__init__(base, "kit")
        (self.root / "SKILL.md").unlink()
        self.output, self.engine = self.root / "skilled-workspace", engine
        self.skill("pdf", "read merge", read=True, merge=True, fill=False)
        self.skill("forms", "fill", fill=True, read=False)
        self.skill("notes", "merge quickly")

    def skill(self, name, description, body="Do it.", **wanted):
        self.write(f"skills/{name}/SKILL.md", f"---\nname: {name}\ndescription: {description}\n---\n{body} {name}\n")
        for case, fires in wanted.items():
            self.write(
                f"skills/{name}/evals/cases/{case}.yaml", {"input": {"prompt": PROMPTS[case]}, "should_trigger": fires}
            )
        if wanted:
            self.write(f"skills/{name}/evals/a.py", PRELUDE.format(log=str(self.base / "calls.log")) + AGENT)
            self.settings(name, {"target": f"installed/{name}"} if self.engine is CUSTOM else {})

    def settings(self, name, *skills):
        suite = {"environment": {"type": "none"}, "engine": self.engine, "skills": list(skills)}
        self.write(f"skills/{name}/evals/eval.yaml", suite | {"cases": {"parallelism": 4}})

    def task(self, name):
        self.write(f"skills/{name}/evals/cases/task.yaml", {"input": {"prompt": "work"}, "expect": {"exit_code": 0}})

    def rows_in(self, folder):
        report = json.loads((self.output / folder / "result.json").read_bytes())
        return {row["case_id"]: row for row in report["case_results"]}

    def verdicts(self):
        skills = json.loads((self.output / "summary.json").read_bytes())["skills"]
        return {skill["name"]: skill["verdict"] for skill in skills}


@pytest.fixture
def kit(tmp_path):
    return Rivals(tmp_path.resolve())


def choices(rows):
    return {case: (row["status"], row.get("skills_chosen")) for case, row in rows.items()}


PDF = {"read": ("PASS", ["pdf"]), "merge": ("FAIL", ["notes"]), "fill": ("PASS", ["forms"])}
FORMS = {"fill": ("PASS", ["forms"]), "read": ("PASS", ["pdf"])}


def test_trigger_tests_get_the_siblings_and_a_common_prompt_is_paid_for_once(kit):
    kit.task("pdf")
    kit.skill("leaky", "nothing")
    (kit.root / "skills/leaky/out").symlink_to(kit.home)
    kit.write("skills/broken/SKILL.md", "---\nname: broken\ndescription: [\n")
    formats = [word for name in ("json", "markdown", "junit", "html") for word in ("--format", name)]
    done = kit.run("--iteration", 2, "--max-trials", 8, "--max-cost", 8, *formats, expect=1)
    assert len(kit.calls()) == 8
    for number in (1, 2):
        pdf, forms = (kit.rows_in(f"{name}/iteration-{number}") for name in ("pdf", "forms"))
        assert (choices(pdf), choices(forms)) == (PDF | {"task": ("PASS", None)}, FORMS)
        assert pdf["task"]["response"] == "pdf"
        assert {"forms", "leaky", "notes", "pdf"} <= {*pdf["merge"]["response"].split()}
        assert [pdf[case]["reused_from"] for case in ("read", "merge")] == [f"forms/iteration-{number}", None]
        assert (pdf["read"]["skill_activation"], forms["read"]["skill_activation"]) == ("loaded", "not_used")
    assert "the agent chose 'notes' instead" in done.out
    assert "notes not tested 2 of 6 pdf (2)" in " ".join(done.out.split())
    for folder, name in [("", "report.xml"), *product(("", "pdf/iteration-2"), ("report.md", "report.html"))]:
        assert "Which Skill takes whose prompts" in (kit.output / folder / name).read_text()
    counted = {each["skill"]: each for each in json.loads((kit.output / "report.json").read_bytes())["choices"]}
    assert (counted["pdf"]["lost_to"], counted["notes"]["fired_on"]) == ({"notes": 2}, {"pdf": 2})
    assert "only the SKILL.md of those that are too large or cannot be installed: skills/leaky" in done.text

    kit.skilled("regrade", kit.output / "pdf/iteration-1", expect=1)
    assert choices(kit.rows_in("pdf/iteration-3")) == choices(pdf)
    assert len(kit.calls()) == 8


def test_a_resume_shares_what_was_stored_and_refuses_another_description(kit):
    if sys.platform == "linux":  # A folder whose name is not UTF-8 stops no other Skill.
        kit.write("skills/caf\udce9/SKILL.md", "---\ntitle: odd\ndescription: odd\n---\n")
    kit.run("--max-trials", 1)
    kit.skill("notes", "merge slowly")
    assert "descriptions of the sibling Skills changed: notes" in kit.run("--resume", "--max-trials", 3).text
    kit.skill("notes", "merge quickly")
    kit.run("--resume", "--max-trials", 3, expect=1)
    assert len(kit.calls()) == 3
    assert (choices(kit.rows_in("pdf/iteration-1")), choices(kit.rows_in("forms/iteration-1"))) == (PDF, FORMS)


def test_a_description_that_takes_a_siblings_prompts_is_a_regression_and_a_body_is_no_change(kit):
    kit.skill("notes", "jot")
    commit(kit.root)
    kit.skill("notes", "jot", body="Do it well.")
    kit.run("--against", "HEAD", expect=0)
    assert (kit.calls(), kit.verdicts()["pdf"]) == ([], "unchanged")
    kit.skill("notes", "read this merge quickly")
    kit.run("--against", "HEAD", expect=1)
    assert kit.verdicts()["pdf"] == "regressed"
    journals = (path.read_text().splitlines() for path in kit.output.glob("*/iteration-*/_store/trials.jsonl"))
    stored = [entry["evidence"] for lines in journals for entry in map(json.loads, lines) if entry.get("evidence")]
    assert len(kit.calls()) == len({each["sample_id"] for each in stored}) < len(stored)


def test_a_lone_suite_asks_for_its_siblings_with_a_glob(kit):
    kit.task("pdf")
    kit.settings("pdf", {"path": "../*"})
    done = kit.run("skills/pdf", "--output-dir", kit.output, expect=1)
    rows = kit.rows_in("iteration-1")
    assert choices(rows) == PDF | {"task": ("PASS", None)}
    assert (rows["task"]["response"], rows["read"]["response"]) == ("pdf", "forms notes pdf")
    assert "the agent chose 'notes' instead" in done.out
    kit.settings("pdf", {}, {"path": "../x*"}, {"path": "../*", "target": "there"})
    refusal = kit.skilled("validate", "skills/pdf", expect=1).err
    assert "'../x*' matches no folder with a SKILL.md" in refusal
    assert "a glob cannot have a 'target'" in refusal


def test_an_agent_that_is_told_which_skill_is_tested_shares_no_trial(tmp_path):
    local = CUSTOM["custom"]["local"]
    kit = Rivals(tmp_path.resolve())
    kit.engine = CUSTOM | {"custom": {"local": local | {"args": [*local["args"], "${skill_dir}"]}}}
    for name in ("pdf", "forms"):
        kit.settings(name, {"target": f"installed/{name}"})
    kit.run(expect=1)
    assert len(kit.calls()) == 5


@claude_then_codex
def test_the_real_agents_name_the_taker_and_share_a_trial(tmp_path, agent):
    kit = Rivals(tmp_path.resolve(), quick_engine(agent))
    for case in ("pdf/evals/cases/fill", "forms/evals/cases/fill"):
        (kit.root / f"skills/{case}.yaml").unlink()
    kit.skill("notes", "merge quickly", body="See [the guide](../../../guide.md).")
    kit.root.with_name("guide.md").write_text("It lies so high that Codex gets the Skill in a deeper folder.")
    commit(kit.base)
    with ScriptedModel(each_conversation([{"choose_skill": True}, {"shell": "sleep 100"}])) as model:
        kit.run(env=model.env, expect=1)
    assert choices(kit.rows_in("pdf/iteration-1")) == {case: PDF[case] for case in ("read", "merge")}
    assert choices(kit.rows_in("forms/iteration-1")) == {"read": FORMS["read"]}
    assert [request.position for request in model.requests].count(0) == 2


@needs_claude
def test_a_skill_that_is_listed_by_name_alone_is_not_blamed(tmp_path):
    kit = Rivals(tmp_path.resolve(), {"name": "claude_code"})
    (kit.root / "skills/forms/evals/cases/fill.yaml").unlink()
    for number in range(48):
        kit.skill(f"more-{number}", "padding " * 90)
    kit.skill("pdf", "read merge " + "padding " * 90)
    with ScriptedModel(each_conversation([{"choose_skill": True}, "Done."])) as model:
        kit.run(env=model.env)
    request, _ = model.requests  # The one trial of `forms`.
    assert (request.skills["forms"], request.skills["pdf"]) == ("fill", "")
    rows = kit.rows_in("pdf/iteration-1").values()
    assert {(row["status"], row["error_cause"]) for row in rows} == {("ERROR", "not_offered")}
    assert all("list of Skills is full" in row["error"] for row in rows)
    assert kit.verdicts()["pdf"] == "incomplete"


@needs_claude
def test_siblings_come_with_their_plugins_on_both_sides(tmp_path):
    kit = Rivals(tmp_path.resolve(), {"name": "claude_code"})
    for case in ("pdf/evals/cases/fill", "forms/evals/cases/fill"):
        (kit.root / f"skills/{case}.yaml").unlink()
    for plugin, names in {"office": ["pdf"], "paper": ["forms", "notes"]}.items():
        server = {"mcpServers": {"gone": {"command": "no-such-program"}}} if plugin == "paper" else {}
        kit.write(f"plugins/{plugin}/.claude-plugin/plugin.json", json.dumps({"name": plugin, **server}))
        (kit.root / f"plugins/{plugin}/skills").mkdir()
        for name in names:
            (kit.root / "skills" / name).rename(kit.root / f"plugins/{plugin}/skills/{name}")
    commit(kit.root)
    with ScriptedModel(each_conversation([{"choose_skill": True}, "Done."])) as model:
        kit.run("--against", "HEAD", env=model.env, expect=0)
        assert (model.requests, kit.verdicts()["pdf"]) == ([], "unchanged")
        kit.run(env=model.env, expect=1)
    assert sorted(model.requests[0].skills) == ["office:pdf", "paper:forms", "paper:notes"]
    assert choices(kit.rows_in("pdf/iteration-1")) == {case: PDF[case] for case in ("read", "merge")}
    assert [request.position for request in model.requests].count(0) == 2
