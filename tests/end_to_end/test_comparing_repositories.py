"""`compare` on two runs of a repository: Skill by Skill, with one verdict."""

import json
import shutil

import pytest

from skilled import api
from support.mcp_client import served
from support.project import Project, rules, says

# It says the last line of its Skill and uses a token for each byte of that. It fails the calls that the file lists.
AGENT = """#!/bin/sh
echo >>{base}/calls-$1
reply=$(tail -1 SKILL.md)
grep -qx "$1 $(wc -l <{base}/calls-$1)" {base}/unlucky && reply=sorry
printf '{{"exit_code": 0, "final_message": "%s", "input_tokens": %s, "output_tokens": 1}}' "$reply" ${{#reply}}
"""
SKILLS = ("notes", "refunds", "travel")


class Kit(Project):
    """A repository of Skills with one case each, which passes while the Skill says hello."""

    def __init__(self, base):
        super().__init__(base, "kit")
        (self.root / "SKILL.md").unlink()
        for name in SKILLS:
            self.skill(name)

    def skill(self, folder, text="hello", name=None):
        self.write(f"skills/{folder}/SKILL.md", f"---\nname: {name or folder}\ndescription: It helps.\n---\n{text}\n")
        self.write(f"skills/{folder}/evals/agent.sh", AGENT.format(base=self.base))
        local = {"command": "evals/agent.sh", "args": ["${prompt}"]}
        engine = {"name": "agent", "custom": {"response_format": "session_result", "local": local}}
        self.write(f"skills/{folder}/evals/eval.yaml", {"environment": {"type": "none"}, "engine": engine})
        self.write(
            f"skills/{folder}/evals/cases/greet.yaml", {"input": {"prompt": folder}, "judge": rules(says("hello"))}
        )

    def store(self, name, **unlucky):
        for file in self.base.glob("calls-*"):
            file.unlink()
        (self.base / "unlucky").write_text("".join(f"{skill} {n}\n" for skill, calls in unlucky.items() for n in calls))
        self.run("--output-dir", name, "--iteration", "6")

    def compare(self, before, after, *arguments, expect):
        return self.skilled("compare", before, after, "--fail-on-regression", *arguments, expect=expect)

    def json(self, before, after, *arguments, expect):
        return json.loads(self.compare(before, after, "--format=json", *arguments, expect=expect).out)


def verdicts(found):
    return {each["skill"]: each["comparison"] and each["comparison"]["verdict"] for each in found["skills"]}


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    kit = Kit(tmp_path_factory.mktemp("r").resolve())
    kit.store("first", notes=[2])
    kit.store("again", notes=[1, 4], refunds=[1, 2, 3, 5], travel=[3])
    kit.skill("refunds", "goodbye")
    kit.skill("travel", "hello, at much greater length")
    kit.store("broken")
    kit.skill("refunds")
    kit.skill("travel", name="trips")
    kit.skill("extra", "goodbye")
    shutil.rmtree(kit.root / "skills/notes")
    kit.store("reshaped")
    kit.write("skills/travel/evals/cases/greet.yaml", "input: [")
    kit.store("unreadable")
    return kit


def test_identical_flaky_sides_get_no_regression_though_one_skill_alone_would(kit):
    kit.compare("first/refunds", "again/refunds", expect=1)
    found = kit.json("first", "again", expect=0)
    assert verdicts(found) == dict.fromkeys(SKILLS, "no_change_found") and not found["hasRegressions"]
    assert sum(each["comparison"]["repeats"]["alpha"] for each in found["skills"]) == pytest.approx(0.05)
    assert "Compared alone, refunds would count as regressed" in kit.compare("first", "again", expect=0).out


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_one_broken_skill_is_named(kit, format):
    shown = kit.compare("first", "broken/summary.json", "--format", format, expect=1).out
    assert "Regressed in 1 of 3 Skills: refunds." in shown and "greet (refunds)" in shown
    assert "passed 6 of 6 before and 0 of 6 now" in shown
    assert format != "html" or "refunds/SKILL.md" in shown


def test_added_and_removed_skills_are_listed_and_a_renamed_one_is_compared(kit):
    found = kit.json("first", "reshaped", expect=0)
    assert verdicts(found) == {"refunds": "no_change_found", "trips": "no_change_found", "extra": None, "notes": None}
    shown = kit.compare("first", "reshaped", expect=0).out
    assert "later run, and not compared: extra." in shown and "earlier run, and not compared: notes." in shown


def test_a_skill_that_could_not_be_compared_leaves_no_answer(kit):
    for sides in (("first", "unreadable"), ("unreadable", "first")):
        found = kit.json(*sides, "--max-token-increase-percent=500", expect=3)
        assert (found["verdict"], found["incompleteReason"]) == ("incomplete", "not_compared")
        assert [limit["status"] for limit in found["limits"]] == ["unknown", "met"]
    shown = kit.compare("first", "unreadable", expect=3).out
    assert shown.startswith("Incomplete for 1 of 2 Skills: trips.") and "greet.yaml" in shown


def test_a_limit_holds_for_each_skill(kit):
    done = kit.skilled("compare", "first", "broken", "--max-token-increase-percent=200", "--output=c.md", expect=1)
    assert "tokens for travel was exceeded" in done.err and "for notes" not in done.err  # The total rose by less.


def test_a_repository_beside_one_skill_is_refused_and_no_run_is_overwritten(kit):
    assert "the earlier run is of a repository" in kit.compare("first", "again/notes", expect=1).err
    assert "the later run is of a repository" in kit.compare("first/notes", "again", expect=1).err
    assert "is not overwritten" in kit.compare("first", "again", "--output=first/report.json", expect=1).err


def test_the_api_has_no_answer_without_a_shared_skill_and_refuses_a_format_that_cannot_show_it(kit):
    before, after = (api.read_compared(kit.root / name) for name in ("first", "broken"))
    assert [case.skill for case in api.compare(before, after).cases if case.regression] == ["refunds"]
    after = after._replace(summary=after.summary.model_copy(update={"skills": []}))
    found = api.compare(before, after, max_cost_increase_percent=1)
    assert (found.incomplete_reason, found.limits[0].status) == ("nothing_shared", "unknown")
    for name, renderer in api.load_renderers(["text", "markdown", "html", "json"]).items():
        assert "no Skill was tested in both runs" in api.render_comparison(renderer, found, before, after), name
    with pytest.raises(api.SkilledError, match="cannot show a comparison of repositories"):
        api.render_comparison(api.load_renderers(["junit"])["junit"], found, before, after)


def test_the_mcp_tools_compare_repositories_and_stay_in_the_workspace(kit):
    shutil.copytree(kit.root / "first", kit.root / "linked", ignore=shutil.ignore_patterns("notes"))
    (kit.root / "linked/notes").symlink_to(shutil.copytree(kit.root / "first/notes", kit.base / "outside"))
    with served(kit.root, "--allow-execution", env=kit.env) as server:
        found = server.call("compare", before="first", after="broken")
        assert found["answer"] == "Regressed in 1 of 3 Skills: refunds." and found["cases"][0]["skill"] == "refunds"
        assert verdicts(found) == {"refunds": "regressed", "notes": "no_change_found", "travel": "no_change_found"}
        server.call("write_comparison", before="first", after="broken", output="c.html")
        assert found["answer"] in (kit.root / "c.html").read_text()
        for name in ("linked", "linked/summary.json"):
            assert "outside the workspace" in server.refusal("compare", before=name, after="broken")
