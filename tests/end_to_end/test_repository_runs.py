"""A repository is one run: one pool, one budget, one resume and one verdict."""

import json
import signal

import pytest
import yaml

from skilled import api
from support.mcp_client import served
from support.plugins import install_plugin
from support.project import Project, finish, rules, says, wait_for
from support.repositories import commit, git

# It says the last line of its Skill, and logs how many trials were under way when it began.
AGENT = """#!/bin/sh
mkdir {base}/running/$$
echo "$1 $(ls {base}/running | wc -l)" >>{base}/calls.log
while [ "$1" = "$(cat {base}/hold 2>/dev/null)" ]; do sleep 0.02; done
sleep {seconds}
rmdir {base}/running/$$
printf '{{"exit_code": 0, "final_message": "%s", "cost_usd": 1}}' "$(tail -1 SKILL.md)"
"""


class Skills(Project):
    """A repository of Skills whose cases pass while the Skill says hello."""

    def __init__(self, base):
        super().__init__(base, "kit")
        (self.root / "SKILL.md").unlink()
        (base / "running").mkdir()
        self.output = self.root / "skilled-workspace"

    def skill(self, name, text="hello", cases=2, parallelism=1, seconds=0, **engine):
        self.write(f"skills/{name}/SKILL.md", f"---\nname: {name}\ndescription: About {name}.\n---\n{text}\n")
        if cases:
            self.write(f"skills/{name}/evals/agent.sh", AGENT.format(base=self.base, seconds=seconds))
            local = {"command": "evals/agent.sh", "args": ["${prompt}"]}
            engine = {"name": "agent", "custom": {"response_format": "session_result", "local": local}} | engine
            settings = {"environment": {"type": "none"}, "engine": engine, "cases": {"parallelism": parallelism}}
            self.write(f"skills/{name}/evals/eval.yaml", settings)
        for case in (f"{name}-{number}" for number in range(cases)):
            self.write(
                f"skills/{name}/evals/cases/{case}.yaml", {"input": {"prompt": case}, "judge": rules(says("hello"))}
            )

    def summary(self):
        return json.loads((self.output / "summary.json").read_bytes())

    def verdicts(self):
        return {skill["name"]: skill["verdict"] for skill in self.summary()["skills"]}

    def prompts(self):
        return [line.split()[0] for line in self.calls()]


@pytest.fixture
def kit(tmp_path_factory):
    return Skills(tmp_path_factory.mktemp("r").resolve())


def test_a_broken_suite_is_no_pass_and_stops_no_other(kit):
    for name in ("good", "unreadable", "no-agent"):
        kit.skill(name)
    kit.skill("bad", "goodbye")
    kit.skill("untested", cases=0)
    kit.write("skills/unreadable/evals/cases/unreadable-0.yaml", "input: [")
    suite = yaml.safe_load((kit.root / "skills/no-agent/evals/eval.yaml").read_text())
    suite["engine"]["custom"]["local"]["command"] = "no-such-program"
    kit.write("skills/no-agent/evals/eval.yaml", suite)
    commit(kit.root)

    done = kit.run("--format=html", "--format=junit", "--format=markdown", "--format=json", expect=1)

    expected = {"bad": "failed", "no-agent": "error", "unreadable": "error", "good": "passed", "untested": "no_suite"}
    assert list(kit.verdicts().items()) == list(expected.items()) and kit.summary()["verdict"] == "failed"
    assert "unreadable-0.yaml" in done.err and "no-such-program" in done.err
    assert done.out.startswith("3 of 5 Skills need attention")
    assert api.read_results(kit.output / "good/iteration-1").report.complete
    assert {path.name for path in kit.output.glob("report.*")} == {f"report.{x}" for x in ("html", "xml", "md", "json")}
    assert git(kit.root, "status", "--porcelain") == ""
    assert kit.skilled("report", expect=0).out.strip() == done.out.partition("\nResults:")[0].strip()

    kit.run("skills/good", "skills/unreadable", "--output-dir", kit.output, expect=1)
    assert kit.summary()["verdict"] == "error"
    assert [path.name for path in kit.output.glob("report.*")] == ["report.json"]


def test_one_skill_leaves_nothing_in_git_status_either(kit):
    kit.skill("good")
    commit(kit.root)
    kit.run("skills/good", expect=0)
    kit.run("--output-dir=.", expect=0)
    assert (kit.root / "summary.json").exists() and git(kit.root, "status", "--porcelain") == ""


def test_a_run_replaces_and_removes_only_what_skilled_wrote(kit):
    kit.skill("good")
    summary, notes = (kit.write(f"out/{name}", "{}") for name in ("summary.json", "report.md"))
    assert "is not one of skilled's" in kit.run("--output-dir=out", expect=1).err and summary.read_text() == "{}"
    summary.unlink()
    kit.run("--output-dir=out", expect=0)
    kit.skilled("report", "out", "--format=junit", expect=0)
    kit.run("--output-dir=out", expect=0)
    assert {path.name for path in notes.parent.glob("report.*")} == {"report.json", "report.md"}


@pytest.mark.parametrize("cap", ["--max-trials", "--max-cost"])
def test_a_cap_holds_for_all_skills_and_across_resumes(kit, cap):
    for name in "abcd":
        kit.skill(name, parallelism=3)
    done = kit.run(f"{cap}=3", expect=3)
    assert len(kit.calls()) == 3 and "--resume --output-dir skilled-workspace" in done.err
    verdicts = kit.verdicts()
    assert [*verdicts.values()].count("incomplete") >= 3
    kit.run("--resume", expect=3)
    assert len(kit.calls()) == 3 and kit.verdicts() == verdicts
    kit.run("--resume", f"{cap}=5", expect=3)
    assert len(kit.calls()) == 5
    kit.run("--resume", "--drop-caps", "--output-dir", kit.output, cwd=kit.base, expect=0)
    assert sorted(kit.prompts()) == [f"{name}-{number}" for name in "abcd" for number in (0, 1)]
    assert [path.name for path in kit.output.glob("*/iteration-*")] == ["iteration-1"] * 4


def test_trials_of_several_skills_share_the_pool_unless_a_suite_runs_alone(kit):
    for name in "abc":
        kit.skill(name, cases=1, parallelism=3)
    kit.skill("solo", seconds=0.2)
    kit.skill("z", parallelism=3, seconds=0.2)
    kit.write("../hold", "a-0")
    process = kit.start("run")
    wait_for(lambda: {"a-0", "b-0", "c-0"} <= {*kit.prompts()})
    (kit.base / "hold").unlink()
    finish(process, expect=0)
    assert [line.split()[1] for line in kit.calls() if line.startswith("solo")] == ["1", "1"]
    assert kit.prompts()[3:5] == ["solo-0", "solo-1"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_is_no_pass_and_is_resumed_where_it_was(kit, how):
    for name in "abc":
        kit.skill(name)
    kit.run("--exclude-case-name=*-1", expect=0)
    kit.write("../hold", "b-1")
    process = kit.start("run")
    wait_for(lambda: "b-1" in kit.prompts())
    assert "another run is still writing" in kit.run(expect=1).err
    process.send_signal(how)
    finish(process, expect=130 if how == signal.SIGINT else -9)
    assert kit.summary()["verdict"] == "incomplete" and kit.verdicts()["a"] == "passed"
    (kit.base / "hold").unlink()
    kit.run("--resume", expect=0)
    assert kit.prompts()[3:] == ["a-0", "a-1", "b-0", "b-1", "b-1", "c-0", "c-1"]


def test_a_resume_never_passes_a_skill_that_was_edited_since(kit):
    for name in "ab":
        kit.skill(name)
    kit.run("--max-trials=2", expect=3)
    assert "'model' changed" in kit.run("--resume", "--model=other", expect=1).err
    kit.skill("a", "goodbye")
    kit.run("--resume", "--drop-caps", expect=1)
    assert kit.verdicts() == {"a": "error", "b": "passed"}


def test_filters_choose_among_all_suites(kit):
    for name in "ab":
        kit.skill(name)
    assert "no case in any suite matches 'c-*'" in kit.run("--include-case-name=c-*", expect=1).err
    assert "Did you mean 'junit'" in kit.run("--format=junitt", expect=1).err
    assert "Would run 4 trials" in kit.run("--dry-run", expect=0).out and not kit.output.exists()
    kit.run("--include-case-name=b-1", "--iteration=2", expect=0)
    assert kit.verdicts() == {"b": "passed", "a": "filtered_out"} and kit.prompts() == ["b-1"] * 2
    assert len(api.read_repository_results(kit.output).skills["b"].reports) == 2


def test_a_credential_among_the_settings_is_not_stored(kit):
    for name in "ab":
        kit.skill(name)
    secret = "sk-ant-" + "x7Qm" * 10
    kit.run(f"--engine-kwarg=api_key={secret}", "--max-trials=1", expect=3)
    assert secret.encode() not in kit.stored_bytes()
    assert "give --engine-kwarg api_key=... again" in kit.run("--resume", expect=1).err


ONE_RUN_AT_A_TIME = """
    from skilled.api import hook

    class Plugin:
        def __init__(self, options):
            self.cases = []

        @hook
        def trial_finished(self, row):
            self.cases.append(row.case_id)

        @hook
        def run_finished(self, outcome):
            print("heard", *sorted(self.cases))
"""


def test_observers_hear_which_skill_a_trial_is_of(kit):
    for name in "ab":
        kit.skill(name, parallelism=4)
    install_plugin(kit, "observers", "simple", ONE_RUN_AT_A_TIME)
    github = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(kit.base / "summary.md")}
    kit.skill("b", "goodbye", parallelism=4)
    done = kit.run("--event-log", kit.base / "events", env=github, expect=1)
    assert {"heard a-0 a-1", "heard b-0 b-1"} <= {*done.out.splitlines()}
    assert "[4/4]" in done.err and done.err.count("Running ") == 1
    assert "::error title=b%3A b-0 failed,file=skills/b/evals/cases/b-0.yaml" in done.err
    assert (kit.base / "summary.md").read_text().count("needs attention") == 1
    first, *events, last = map(json.loads, (kit.base / "events").read_text().splitlines())
    assert (first["event"], last["payload"]["verdict"], last["last_event"]) == ("repository_started", "failed", True)
    cases = [event["payload"] for event in events if event["event"] == "case_completed"]
    assert len(cases) == 4 and all(case["case_id"][0] == case["skill"] for case in cases)


def test_an_mcp_client_runs_and_resumes_a_repository(kit):
    kit.skill("cancel")
    kit.skill("lock", "goodbye")
    with served(kit.root, "--allow-execution", env=kit.env) as server:
        assert [(skill["name"], skill["trials"]) for skill in server.call("run")["skills"]] == [
            ("cancel", 2),
            ("lock", 2),
        ]
        run_id = server.call("start", idempotencyKey="k", maxTrials=3)["runId"]
        assert server.when_over(run_id)["state"] == "stopped"
        server.call("start", idempotencyKey="k", resume=True, dropCaps=True)
        reply = server.when_over(run_id)
        assert (reply["verdict"], reply["exitCode"], len(kit.calls())) == ("failed", 1, 4)
        trials = server.call("results", runId=run_id, skill="lock")["trials"]
        assert [(trial["caseID"], trial["status"]) for trial in trials] == [("lock-0", "FAIL"), ("lock-1", "FAIL")]
        assert "outside the workspace" in server.refusal("run", paths=["skills/lock", ".."])


def test_a_suite_at_the_top_does_not_hide_those_of_the_skills(kit):
    kit.skill("a", cases=0)
    kit.suite(skills=[{"path": "skills/a"}])
    kit.case("whole", judge=rules(says("hello")))
    commit(kit.root)
    kit.run(expect=0)
    assert not kit.output.exists()
    kit.skill("b", "goodbye")
    kit.run(expect=1)
    assert kit.verdicts() == {"b": "failed", "a": "passed"}
