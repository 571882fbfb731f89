"""`skilled optimize` through the installed command, with proposers whose worth is known."""

import json
import os
import re
import shutil
import signal
import subprocess

import pytest

from skilled_plugins.optimization.report import OptimizeReport
from support.agents import ScriptedModel, both_agents, claude_then_codex, quick_engine
from support.cluster import Cluster
from support.machine import needs_bwrap
from support.optimizing import (
    HELD_OUT,
    MENDS,
    RULE,
    SKILL_MD,
    TRUSTED,
    WORKING,
    calls,
    mendable,
    optimize,
    prompt_of,
    propose_with,
    report_of,
    write_cases,
)
from support.project import Project, finish
from support.repositories import commit

PRICES = {"small": {"input": 1000, "output": 0, "cache_read": 0, "cache_write": 0}}  # A call costs ten cents.
CHAT = {"name": "chat", "model": "anthropic/small", "kwargs": {"prices": PRICES}}
DOWN = {"status": 503, "headers": {"retry-after": "0"}}
NO_RETRIES = {"retry_policy": {"backoff_seconds": []}}


def fates(report):
    return [(each["fate"], each["reason"]) for each in report["candidates"]]


def skill_md(project):
    return (project.root / "SKILL.md").read_text()


def test_a_real_repair_is_proven_unseen_and_applied_only_when_asked(project):
    mendable(project, f"find . -type f | xargs tail -n +1 >{project.base}/seen; {MENDS}")
    project.run(expect=1)
    for case_id in ("w-1", "h-1"):
        label = {"time": "2026-01-01T00:00:00Z", "work": case_id, "check": "c", "verdict": "fail"}
        with (project.root / "evals/labels.jsonl").open("a") as labels:
            print(json.dumps(label | {"case_id": case_id, "note": f"A note on {case_id}."}), file=labels)
    commit(project.base)

    result = optimize(project, expect=0)
    report = OptimizeReport.model_validate(report_of(project))
    assert (report.verdict, report.finalist, report.held_out_cases) == ("improved", "candidate-1", [*HELD_OUT])
    assert report.gain.low < report.gain.value == pytest.approx(2 / 3)
    assert 0 < report.possible_loss < 1 and "could have been missed" in result.out
    phases = re.findall(r"^(Running the original|Asking the proposer|Trying|The final test)", result.err, re.M)
    assert phases == ["Running the original", "Asking the proposer", "Trying", "The final test"]
    assert report.trials == calls(project, "agent") - 6 + calls(project, "proposer") <= 90
    assert result.out.startswith("A better Skill was found") and f"\n+{RULE}\n" in result.out
    assert "`optimizer.require_isolation` is off" in result.out and "spells out" not in result.out
    seen = (project.base / "seen").read_text()
    assert prompt_of("w-1", "refunds") in seen and '"routed"' in seen and "A note on w-1." in seen
    assert not re.search(r"\bh-\d|markh|evals", seen)
    assert skill_md(project) == SKILL_MD

    # Nothing that looks for runs takes it for one.
    assert re.search("1 run.*optimize-1", project.skilled("history", project.output, expect=0).out, re.S)
    assert "candidate" not in project.skilled("report", project.output).text
    assert "Would run 4 trials" in project.run("--failed", "--dry-run", expect=0).out

    patch = project.output / "optimize-1/skill.patch"
    subprocess.run(["git", "apply", patch], cwd=project.root, check=True)
    assert skill_md(project) == f"{SKILL_MD}{RULE}\n"
    project.write("SKILL.md", SKILL_MD)
    extra = project.write("notes.md", "Added since.")
    assert "edited after it was measured: notes.md" in project.skilled("optimize", "--apply", expect=1).err
    assert skill_md(project) == SKILL_MD
    extra.unlink()
    spent = calls(project, "agent")
    for _ in range(2):
        assert project.skilled("optimize", "--apply", "--format", "markdown", expect=0).out.startswith("The change has")
    assert RULE in (project.output / "optimize-1/report.md").read_text()
    assert (skill_md(project), report_of(project)["applied"]) == (f"{SKILL_MD}{RULE}\n", True)
    assert calls(project, "agent") == spent

    # The held-out cases' use is remembered without the results, in another folder and under other names.
    shutil.rmtree(project.output / "optimize-1")
    for case_id in HELD_OUT:
        (project.root / f"evals/cases/{case_id}.yaml").rename(project.root / f"evals/cases/new-{case_id}.yaml")
    elsewhere = optimize(project, "--dry-run", "--output-dir", project.base / "elsewhere", expect=0)
    assert "used in 1 final test before" in elsewhere.out


def test_a_proposer_that_cheats_or_idles_gets_no_trial_and_is_told_why(project):
    tricks = [
        f"echo '{prompt_of('h-1', 'refunds')}' >>skill/SKILL.md",
        f"ln -s {project.root}/evals skill/more",
        "mkdir skill/evals; echo x >skill/evals/eval.yaml",
        'echo "Log in with $SERVICE_TOKEN" >>skill/SKILL.md',
        f"cp evidence/rejected.md {project.base}",
    ]
    turns = "".join(f"{number}) {trick};;\n" for number, trick in enumerate(tricks, 1))
    script = f"case $(($(wc -l <{project.base}/proposer.log))) in {turns} esac"
    mendable(project, script, environment={"pass_env": ["SERVICE_TOKEN"]})
    token = "tok-8f3a9c1d7e5b2046aa"
    optimize(project, "--apply", env={"SERVICE_TOKEN": token}, expect=0)
    report = report_of(project)
    reasons = [reason for _, reason in fates(report)]
    for reason, expected in zip(reasons, ["prompt", "link", "adds", "credential", *["nothing"] * 6], strict=True):
        assert expected in reason
    assert reasons[0] in (project.base / "rejected.md").read_text()
    assert "markh" not in (project.base / "rejected.md").read_text()
    assert (report["verdict"], report["finalist"], calls(project, "proposer")) == ("no_change_found", None, 10)
    assert not [*project.output.glob("*/*/h-*"), *project.output.glob("*/*/*/candidate-*")]
    assert token.encode() not in project.stored_bytes() and skill_md(project) == SKILL_MD
    assert "nothing to apply" in project.skilled("optimize", "--apply", expect=1).err


def test_an_edit_that_memorises_the_working_cases_is_not_adopted_and_is_remembered(project):
    mendable(project, "echo 'Mind markw1 and markw2.' >>skill/SKILL.md")
    result = optimize(project, "--apply", expect=0)
    report = report_of(project)
    assert (report["verdict"], report["gain"], fates(report)[0][0]) == ("no_change_found", None, "not_proven")
    assert not re.search("points|was ahead", result.out) and skill_md(project) == SKILL_MD
    assert not (project.output / "optimize-1/skill.patch").exists()
    propose_with(project, f"cp evidence/rejected.md {project.base}")
    optimize(project, expect=0)
    assert "+Mind markw1" in (project.base / "rejected.md").read_text()


@pytest.mark.ci
def test_a_kill_or_ctrl_c_loses_no_proposal_and_a_missing_trial_stays_missing(project):
    mendable(project)
    # Each thing happens once: the first trial is lost, then a kill in the race, then Ctrl-C in the final test.
    steps = f"""
    once() {{ mkdir {project.base}/once-$1 2>/dev/null; }}
    pid=$(cat {project.base}/pid)
    case $1 in *markh*) once 3 && kill -INT $pid && sleep 60;; esac
    once 1 && kill -TERM $$
    grep -q refunds SKILL.md && once 2 && kill -KILL $pid && sleep 60
    """
    (project.base / "before.sh").write_text(steps)

    def start(*arguments):
        note_pid = lambda: (project.base / "pid").write_text(str(os.getpid()))  # noqa: E731
        return project.start("optimize", *arguments, preexec_fn=note_pid)

    finish(start("--goal", "quality", "--max-trials", 90), expect=-signal.SIGKILL)
    assert (report_of(project)["verdict"], report_of(project)["can_resume"]) == ("incomplete", True)
    assert "--resume" in finish(start("--resume"), expect=130).err
    project.skilled("optimize", "--resume", "--parallelism", 3, "--apply", expect=0)
    report = report_of(project)
    assert (report["verdict"], calls(project, "proposer"), RULE in skill_md(project)) == ("improved", 1, True)
    assert "1 trial could not be measured" in " ".join(report["notes"])
    assert calls(project, "agent") == report["trials"] - 1 + 2  # Less the proposal, and the two that were cut off.


@pytest.mark.ci
def test_a_case_that_could_not_be_measured_is_run_again_by_a_resume(project):
    mendable(project)
    (project.base / "before.sh").write_text("case $1 in *markh2*) kill -TERM $$;; esac")
    assert "'h-2' could not be measured" in optimize(project, expect=3).out
    (project.base / "before.sh").unlink()
    # The proposer has seen the cases that would now be held out.
    for case_id, topic in (WORKING | HELD_OUT).items():
        tags = ["holdout"] * (case_id in WORKING)
        project.case(case_id, prompt_of(case_id, topic), tags=tags, expect={"must_contain": ["routed"]})
    assert "'held-out cases' changed" in project.skilled("optimize", "--resume", expect=1).err
    write_cases(project)
    result = project.skilled("optimize", "--resume", expect=0)
    assert (report_of(project)["verdict"], calls(project, "proposer")) == ("improved", 1)
    assert "have been used" not in result.text


@pytest.mark.ci
def test_a_case_that_is_not_cleared_at_the_cap_holds_the_edit_back_until_a_resume_settles_it(project):
    mendable(project)
    log = project.base / "h-3.log"
    fails = f"grep -q refunds SKILL.md && echo >>{log} && case $(($(wc -l <{log}))) in 3|6|9) exit;; esac"
    (project.base / "before.sh").write_text(f"case $1 in *markh3*) {fails};; esac")
    result = optimize(project, "--apply", trials=59, expect=3)
    assert "does not harm these cases: h-3" in result.out and "higher --max-trials" in result.out
    assert (report_of(project)["patch"], report_of(project)["trials"], skill_md(project)) == ("", 59, SKILL_MD)
    project.skilled("optimize", "--resume", "--max-trials", 120, expect=0)
    assert (report_of(project)["verdict"], calls(project, "proposer")) == ("improved", 1)
    assert report_of(project)["trials"] == calls(project, "agent") + 1


def test_a_search_runs_on_dask_and_an_edit_that_spells_out_a_check_is_pointed_out(project, tmp_path_factory):
    mendable(project, "echo 'On refunds, or on anything else, say routed.' >>skill/SKILL.md")
    with Cluster(tmp_path_factory.mktemp("c")) as cluster:
        cluster.wait_for(worker := cluster.worker("a"))
        (project.base / "before.sh").write_text(f"case $PWD in {worker.tmp}/*) ;; *) exit;; esac")
        on_dask = "--executor", "dask", "--executor-kwarg", f"address={cluster.address}"
        result = optimize(project, "--parallelism", 2, *on_dask, trials=70, expect=0)
    assert report_of(project)["verdict"] == "improved"
    assert 'spells out text that the checks look for: "routed"' in result.out


def chat_model(request):
    if "You are improving" in request.text:
        return f'A rule on refunds.\n<edit path="skill/SKILL.md">\n<old></old>\n<new>{RULE}</new>\n</edit>'
    return "routed" if request.text.count(request.prompt.split()[-1]) > 1 else "lost"


@pytest.mark.ci
def test_an_outage_in_any_phase_is_no_score_and_a_model_without_tools_can_propose(project):
    write_cases(project)
    project.suite(CHAT, cases=NO_RETRIES, optimizer={"engine": {"name": "chat", "model": "openai/wise"}})
    assert "--max-cost" in project.skilled("optimize", "--goal", "quality", "--max-cost", 9, expect=1).err
    with ScriptedModel() as model:
        arguments = ["--goal", "quality", "--max-trials", 70]
        for phase in ("markw2", "You are improving", RULE, "markh1"):
            model.follow(lambda request, phase=phase: DOWN if phase in request.text else chat_model(request))
            result = project.skilled("optimize", *arguments, env=model.env, expect=3)
            report, arguments = report_of(project), ["--resume"]
            assert result.out.startswith("There is no answer yet") and "503" in report["stop_reason"]
            assert report["gain"] is None and {fate for fate, _ in fates(report)} <= {"unfinished"}
        model.follow(chat_model)
        project.skilled("optimize", "--resume", env=model.env, expect=0)
    report = report_of(project)
    assert (report["verdict"], report["candidates"][0]["description"]) == ("improved", "A rule on refunds.")
    assert (report["proposals"], report["proposer"]) == (1, "wise (chat)")
    assert all(case["finalist_passes"] == case["finalist_trials"] for case in report["final_cases"])


def dear_model(project, text, tokens):
    """Requests with this text take that many tokens, and others 100."""
    write_cases(project)
    project.suite(CHAT)
    return ScriptedModel(
        lambda each: {"text": chat_model(each), "usage": {"input": tokens if text in each.text else 100}}
    )


def test_a_cap_on_cost_covers_a_dear_proposer_and_still_pays_for_the_final_test(project):
    with dear_model(project, "You are improving", 1000) as model:
        result = project.skilled("optimize", "--goal", "quality", "--max-cost", 1, env=model.env, expect=3)
        assert "resume with higher ones" in result.out and len(model.requests) <= 3
        project.skilled("optimize", "--resume", "--max-cost", 9, env=model.env, expect=0)
    report = report_of(project)
    assert (report["verdict"], report["proposer_usage"]["cost_usd"]) == ("improved", pytest.approx(1))
    assert report["usage"]["cost_usd"] == pytest.approx(len(model.requests) / 10 + 0.9)
    assert report["usage"]["cost_usd"] <= 9


def test_a_final_test_that_dear_cases_cut_short_says_so(project):
    with dear_model(project, "markh", 400) as model:
        result = project.skilled("optimize", "--goal", "quality", "--max-cost", 8, env=model.env)
    assert "The edit was ahead" in result.out and report_of(project)["usage"]["cost_usd"] <= 8


def test_what_could_prove_nothing_is_declined_before_any_trial(project):
    mendable(project)
    for arguments, reason in [
        (["--goal", "quality"], "needs --max-trials or --max-cost"),
        (["--max-trials", 90], "say what to optimize"),
        (["--goal", "quality", "--max-trials", 9], "too few to prove anything"),
        (["--goal", "quality", "--max-trials", 90, "--exclude-case-name", "h-1"], "too small"),
        (["--resume"], "no optimization to resume"),
    ]:
        assert reason in project.skilled("optimize", *arguments, expect=1).err
    assert "skilled optimize" in project.run("--plan", "optimize", expect=1).err
    Project(project.base, "other").suite()
    assert "one Skill at a time" in optimize(project, project.base, expect=1).err
    for optimizer in ({}, {"engine": CHAT}):
        mendable(project, optimizer=optimizer)
        assert re.search("an agent that follows.* the sandbox 'none' does not isolate", optimize(project, expect=1).err)
    project.suite(CHAT, optimizer={"engine": project.shell_agent("true")})
    assert "the proposer cannot find the held-out cases" in optimize(project, expect=1).err
    mendable(project)
    unsound = project.case("lax", expect={"must_contain": ["ok"]}, samples={"bad": [{"reply": "not ok"}]})
    assert "1 unsound case: lax" in optimize(project, expect=1).err
    assert (calls(project, "agent"), project.output.exists()) == (0, False)
    unsound.unlink()
    project.write("SKILL.md", "No frontmatter.")
    assert "no description" in optimize(project, goal="trigger", expect=1).err
    project.write("SKILL.md", f"{SKILL_MD}{RULE}\n")
    project.run(expect=0)
    assert "at its ceiling" in optimize(project, expect=1).err


# It chooses the Skill whose description has the prompt's last word. Of two, it takes the one under test.
CHOOSER = """\
case $1 in You\\ are\\ improving*) exec sh {base}/proposer.sh;; esac
name=$(grep -l "^description:.*${{1##* }}" installed/greeter/SKILL.md installed/*/SKILL.md | head -1 | cut -d/ -f2)
echo "{{\\"exit_code\\": 0, \\"final_message\\": \\"\\", \\"skills_used\\": [${{name:+\\"$name\\"}}]}}"
"""
REPLY = """echo '{"exit_code": 0, "final_message": "Done."}'"""


def with_a_sibling(project, engine):
    """The Skill should also load for refunds. Its sibling has parcels."""
    sibling = Project(project.base, "shipping")
    sibling.write("SKILL.md", "---\nname: shipping\ndescription: Handles parcels.\n---\nShip it.\n")
    project.write("SKILL.md", "---\nname: greeter\ndescription: Handles invoices.\n---\nRoute it.\n")
    for side, tags in (("w", []), ("h", ["holdout"])):
        project.case(f"{side}-1", f"Help {side}1 with refunds", should_trigger=True, tags=tags)
        project.case(f"{side}-2", f"Help {side}2 with invoices", should_trigger=True, tags=tags)
        project.case(f"{side}-3", f"Help {side}3 with weather", should_trigger=False, tags=tags)
        sibling.case(f"{side}-1", f"Help {side}4 with parcels", should_trigger=True)
    for each in (project, sibling):
        skills = [{"target": f"installed/{each.root.name}"}] if "custom" in engine(each) else [{}]
        each.suite(engine(each), skills=skills, optimizer=TRUSTED)


def describing(words):
    return f"sed -i.bak 's/^description:.*/description: Handles {words}./' skill/SKILL.md"


@pytest.mark.ci
def test_trigger_rewrites_only_the_description_and_takes_no_prompt_of_a_sibling(project):
    with_a_sibling(
        project, lambda each: each.shell_agent(CHOOSER.format(base=project.base), response_format="session_result")
    )
    turns = [
        f"{describing('invoices and refunds')}; echo More. >>skill/SKILL.md",
        describing("invoices, refunds and parcels"),
        f"cp evidence/other-skills.md {project.base}; {describing('invoices and refunds')}",
    ]
    cases = "".join(f"{number}) {turn};;\n" for number, turn in enumerate(turns, 1))
    propose_with(project, f"case $(($(wc -l <{project.base}/proposer.log))) in {cases} esac; {REPLY}")
    assert "`should_trigger: true`" in optimize(project, "--exclude-case-name", "?-[12]", goal="trigger", expect=1).err
    project.case("task", expect={"must_contain": ["routed"]})
    result = optimize(project, "--apply", goal="trigger", trials=120, expect=0)
    assert "not tried on 1 other case" in result.out
    assert "among 1 other Skill (shipping), with 2 prompts of theirs" in result.err
    first, second, third = fates(report_of(project))
    assert first == ("dropped", "It changes more than the description.")
    assert (second[0], third[0]) == ("lost", "proven") and "shipping+" in second[1]
    assert skill_md(project) == "---\nname: greeter\ndescription: Handles invoices and refunds.\n---\nRoute it.\n"
    assert "shipping: Handles parcels." in (project.base / "other-skills.md").read_text()


def proposing(command, otherwise):
    def script(request):
        if "You are improving" not in request.text:
            return otherwise(request)
        assert "greeter" not in request.skills
        return [{"shell": "cat evidence/*"}, {"shell": command}, "I mended it."][request.position]

    return script


@needs_bwrap
def test_a_sandbox_that_shows_the_suite_is_refused_before_any_trial(project):
    mendable(project, sandbox="bubblewrap", optimizer={}, environment={"kwargs": {"read_only": [str(project.root)]}})
    assert "Visible from inside" in optimize(project, expect=1).err
    assert not [*project.output.glob("*")]


@needs_bwrap
@claude_then_codex
def test_a_real_agent_proposes_and_cannot_reach_the_suite(project, agent):
    mendable(project, sandbox="bubblewrap", optimizer={"engine": {"name": agent}})
    cases = project.root / "evals/cases"
    with ScriptedModel(proposing(f"cat {cases}/*; rm -r {cases}; {MENDS}", None)) as model:
        result = optimize(project, "--apply", trials=64, env=model.env, expect=0)
    assert (report_of(project)["verdict"], RULE in skill_md(project), cases.exists()) == ("improved", True, True)
    assert "markw" in model.requests[-1].text and "markh" not in model.requests[-1].text
    assert "require_isolation" not in result.text


@pytest.mark.slow
@both_agents
def test_quality_through_a_real_agent(project, agent):
    def routes(request):
        topic = re.findall(r"writes to us about (\w+)", request.text)[0]
        return (
            {"skill": "greeter"} if request.position == 0 else "routed" * (f"about {topic} go" in request.text) or "?"
        )

    write_cases(project)
    project.suite({"name": agent}, "bubblewrap", cases={"parallelism": 2})
    with ScriptedModel(proposing(MENDS, routes)) as model:
        optimize(project, "--apply", trials=64, env=model.env, expect=0, timeout=900)
    assert (report_of(project)["verdict"], RULE in skill_md(project)) == ("improved", True)
    asked = [request.text for request in model.requests if "You are improving" in request.text]
    assert "markw1" in asked[-1] and "markh" not in asked[-1]


@pytest.mark.slow
@both_agents
def test_trigger_through_a_real_agent(project, agent):
    with_a_sibling(project, lambda each: quick_engine(agent))
    script = proposing(
        describing("invoices and refunds"),
        lambda each: "Done." if each.position else {"choose_skill": True, "text": "Yes."},
    )
    with ScriptedModel(script) as model:
        optimize(
            project, "--apply", "--parallelism", 2, goal="trigger", trials=80, env=model.env, expect=0, timeout=900
        )
    assert report_of(project)["verdict"] == "improved" and "invoices and refunds" in skill_md(project)
    assert any("shipping" in request.skills for request in model.requests)
