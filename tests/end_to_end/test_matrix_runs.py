"""Running a matrix: its order, budget and judge, and what can be done with it afterwards."""

import json
import shutil

import pytest

from support.cluster import Cluster
from support.grading import agent_judge, judge_calls, judge_engine
from support.plugins import install_plugin
from support.project import SKILL_MD, finish, rules, says, wait_for

# "weak" greets only with the Skill, "idle" never, and any other model always, unless a file has its name.
AGENT = """
    model = sys.argv[2][:20].replace("/", "")
    if log.parent.is_dir():
        with log.with_name("models.log").open("a") as lines:
            lines.write(f"{model} {case_id}\\n")
        while log.with_name(f"hold-{model}-{case_id}").exists():
            time.sleep(0.02)
    greets = os.path.exists("SKILL.md") if model == "weak" else model != "idle"
    greets = greets and not log.with_name(f"broken-{model}").exists()
    answer("hello" if greets else "no", model=model, input_tokens=1, cost_usd=4.0 if model == "dear" else 1.0)
"""
ENGINE = """
    from skilled.errors import SkilledError
    from skilled.plugin import Applied, Engine, Reply, Session

    class Chat(Session):
        def __init__(self, text):
            self.text = text

        def send(self, message, timeout):
            return Reply(final_message=self.text)

    class Plugin(Engine):
        def skill_folder(self, name):
            return f"skills/{name}"

        def check(self, sandbox):
            if self.model.name == "absent" and self.name == "second":
                raise SkilledError("that model is not served")
            return Applied(model=self.model.name)

        def start(self, sandbox, task):
            return Chat(f"hello from {self.name} {self.model.name}")
"""
needs_bubblewrap = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")


def suite(project, cases="ab", sandbox="none", judge=None):
    engine = project.python_agent(AGENT)
    engine["custom"]["local"]["args"].append("${model}")
    project.suite(engine, sandbox, judge=judge or rules(says("hello")))
    for case in cases:
        project.case(case)


def models(*names):
    return [word for name in names for word in ("--model", name)]


def called(project):
    return (project.base / "models.log").read_text().splitlines()


def by_model(project, field="status", number=None, role="candidate"):
    report = project.report(number)
    return {
        arm["model"]: [row[field] for row in report["case_results"] if row["arm"] == arm["id"]]
        for arm in report["arms"]
        if arm["role"] == role
    }


def compared(project, before, after, expect):
    sides = project.iteration(before), project.iteration(after)
    return json.loads(project.skilled("compare", *sides, "--format", "json", "--fail-on-regression", expect=expect).out)


def test_agents_take_turns_under_one_trial_cap_and_a_resume_needs_the_same_ones(project):
    suite(project)
    project.run(*models("good", "idle"), "--iteration", 2, "--max-trials", 3, expect=3)
    assert called(project) == ["good a", "idle a", "idle b"]
    refusal = project.run("--resume", *models("good", "other"), expect=1).err
    assert "changed from good, idle to good, other" in refusal
    project.run("--resume", "--max-trials", 8, expect=1)
    assert called(project)[3:] == ["good b", "idle a", "good a", "good b", "idle b"]
    assert by_model(project, number=1) == by_model(project, number=2) == {"good": ["PASS"] * 2, "idle": ["FAIL"] * 2}


def test_a_matrix_that_cannot_prove_anything_says_so_before_it_spends(project):
    suite(project, "abcde")
    assert "at least --iteration 2." in project.run(*models("good", "idle"), "--dry-run", expect=0).text
    project.case("f")
    run = project.run(*models("good", "idle"), "--parallelism", 2, expect=1)
    assert "too small" not in run.text
    assert "clearly did better" in run.out
    assert "too small to prove" in project.run(*models("good", "idle", "dear"), "--dry-run", expect=0).text


def test_one_cost_cap_covers_all_and_a_cheap_model_does_not_price_a_dear_one(project):
    suite(project, "abcdef")
    project.run(*models("good", "dear"), "--max-cost", 10, "--parallelism", 8, expect=3)
    assert 6 < sum(map(sum, by_model(project, "cost_usd").values())) <= 10


def test_a_killed_matrix_can_be_read_and_resumes_without_buying_a_trial_again(project):
    suite(project)
    (hold := project.base / "hold-good-b").touch()
    process = project.start("run", *models("good", "idle"))
    wait_for(lambda: (project.base / "models.log").exists() and "good b" in called(project))
    process.kill()
    finish(process)
    hold.unlink()
    project.skilled("report", project.output, "--format", "json", expect=0)
    partial = json.loads((project.output / "report.json").read_text())
    assert (partial["complete"], len(partial["case_results"])) == (False, 3)
    project.run("--resume", expect=1)
    assert by_model(project) == {"good": ["PASS"] * 2, "idle": ["FAIL"] * 2}
    assert called(project)[4:] == ["good b"]


def test_one_judge_marks_every_arm_and_a_regrade_calls_no_agent(project):
    judge = judge_engine(project) | {"model": "the-judge"}
    suite(project, "a", judge=agent_judge(judge, "says hello"))
    project.run(*models("good", "idle"), expect=1)
    assert {row["grading"]["judged_by"]["model"] for row in project.report()["case_results"]} == {"the-judge"}
    suite(project, "a", judge=agent_judge(judge, "says no"))
    project.skilled("regrade", project.iteration(), expect=1)
    assert by_model(project) == {"good": ["FAIL"], "idle": ["PASS"]}
    assert (len(called(project)), len(judge_calls(project))) == (2, 4)


@needs_bubblewrap
def test_a_baseline_is_reused_from_any_run_of_its_own_model_and_from_no_other(project):
    suite(project, "a", "bubblewrap")
    project.run(*models("weak"), "--baseline", expect=0)
    project.write("SKILL.md", SKILL_MD + "More.")
    project.run(*models("good", "weak"), "--reuse-baseline", expect=0)
    assert by_model(project, "reused_from", role="baseline") == {"good": [None], "weak": ["iteration-1"]}
    assert by_model(project, role="baseline") == {"good": ["PASS"], "weak": ["FAIL"]}
    project.run(*models("good"), "--reuse-baseline", expect=0)
    assert by_model(project, "reused_from", role="baseline") == {"good": ["iteration-2"]}


def test_odd_names_get_safe_and_distinct_folders(project):
    names = ["a/b", "a:b", "Big", "big", "模型", "模形", "../..", "x" * 300, "x" * 301]
    suite(project, "a")
    project.run(*models(*names), "--parallelism", 4, expect=0)
    folders = [path.name for path in (project.iteration() / "a").iterdir()]
    assert len({name.casefold() for name in folders}) == len(names)
    assert sorted(folders) == sorted(arm["id"] for arm in project.report()["arms"])
    assert [arm["agent"] for arm in project.report()["arms"]] == names


def test_engines_combine_with_models_and_a_failed_check_names_its_agent_before_any_trial(project):
    for name in ("first", "second"):
        install_plugin(project, "engines", name, ENGINE)
    project.suite({"name": "first"}, judge=rules(says("hello")))
    project.case("a")
    engines = "--engine", "first", "--engine", "second"
    assert "second absent: that model is not served" in project.run(*engines, *models("m", "absent"), expect=1).err
    assert not list(project.output.glob("iteration-*"))
    project.run(*engines, *models("m", "n"), expect=0)
    report = project.report()
    responses = {row["arm"]: row["response"] for row in report["case_results"]}
    assert responses == {arm["id"]: f"hello from {arm['engine']} {arm['model']}" for arm in report["arms"]}
    assert len(responses) == 4
    assert report["observed_configuration"] is None
    project.run("--engine", "second", *models("n", "o"), expect=0)
    agents = {each["after"]: each["before"] for each in compared(project, 1, 2, expect=0)["agents"] if each["after"]}
    assert agents == {"n": "second n", "o": None}


def test_a_fault_that_stops_the_run_names_its_agent(project):
    project.suite(project.shell_agent("echo hello") | {"custom": {"local": {"command": "sh${model}"}}})
    project.case("a")
    assert "-absent: " in project.run("--model=-absent", "--model=-gone", expect=1).err


def test_a_regression_on_any_agent_is_found_and_an_agent_on_one_side_is_named(project):
    suite(project, "a")
    project.run(*models("good", "dear", "gone"), expect=0)
    (project.base / "broken-good").touch()
    project.write("notes.md", "An edit.")
    project.run(*models("good", "dear"), expect=1)
    found = compared(project, 1, 2, expect=1)
    verdicts = {each["agent"]: each["comparison"] and each["comparison"]["verdict"] for each in found["agents"]}
    assert verdicts == {"good": "regressed", "dear": "no_change_found", "gone": None}
    assert found["warnings"][0] == "Only the before run has gone, so it was not compared."
    project.run(*models("gone"), expect=0)
    assert compared(project, 1, 3, expect=0)["summary"]["matched"] == 1
    refusal = project.skilled("compare", project.iteration(2), project.iteration(3), expect=1).err
    assert "no agent is on both sides" in refusal


def test_the_agents_of_a_matrix_share_the_threads_of_a_cluster(project, tmp_path_factory):
    suite(project)
    holds = [project.base / f"hold-{model}-a" for model in ("good", "idle")]
    for hold in holds:
        hold.touch()
    with Cluster(tmp_path_factory.mktemp("c")) as cluster:
        cluster.wait_for(*[cluster.worker(name, threads=1) for name in "ab"])
        on_dask = "--executor", "dask", "--executor-kwarg", f"address={cluster.address}"
        process = project.start("run", *models("good", "idle"), "--parallelism", 2, *on_dask)
        # Both can be under way only if neither queues for the worker that the other has.
        wait_for(lambda: (project.base / "models.log").exists() and len(called(project)) == 2)
        for hold in holds:
            hold.unlink()
        assert finish(process, expect=1).err.count("Dask: 2 workers") == 1
    assert by_model(project) == {"good": ["PASS"] * 2, "idle": ["FAIL"] * 2}
