"""Whoever grades finds the workspace as the agent left it, less the installed Skill."""

import os
import shutil
from contextlib import closing

import pytest

from support.containers import needs_bubblewrap, needs_docker
from support.grading import agent_judge, judge_calls, judge_engine, script
from support.opensandbox_stand_in import KEY, StandIn
from support.project import finish, rules
from support.random_agent import GIVEN, LISTING, SET_UP, SKILL_FOLDER, random_steps

NONE = pytest.param({"type": "none"}, id="none")
BUBBLEWRAP = pytest.param({"type": "bubblewrap"}, id="bubblewrap", marks=needs_bubblewrap)
DEBIAN, BUSYBOX = (
    pytest.param({"type": "docker", "image": f"skilled-test:{image}"}, id=image, marks=needs_docker)
    for image in ("base", "busybox")
)
IN_A_FOLDER = [{"path": ".", "target": SKILL_FOLDER}]
GIT = "git -c user.name=a -c user.email=a@example.org"


def shell_suite(project, environment=None, **settings):
    """Each case's prompt is a shell script that the agent runs."""
    project.env |= {name: os.environ[name] for name in os.environ if name.startswith(("DOCKER_", "OPENSANDBOX_"))}
    project.suite(project.shell_agent('eval "$1"'), environment=environment or {}, **settings)


def checked_by(project, case_id, prompt, check, **fields):
    project.case(case_id, prompt, judge=script(project, f"evals/checks/{case_id}.sh", check), **fields)


def failures(project, number=None):
    rows = project.rows(number).values()
    return "\n".join(f"{row['case_id']}: {row['error'] or row['grading']}" for row in rows if row["status"] != "PASS")


def compare_random_listings(project, environment, seeds):
    steps = {"setup_steps": [{"run": SET_UP, "per_trial": True}]}
    shell_suite(project, environment | steps, skills=IN_A_FOLDER, cases={"parallelism": 2})
    check = f'[ ! -e .claude ] && ({LISTING}) >~/listing && echo "$EVAL_FINAL_MESSAGE" | diff - ~/listing'
    judge = script(project, "evals/checks/same.sh", check)
    for seed in seeds:
        project.case(f"seed-{seed}", random_steps(seed) + LISTING, judge=judge, context={"files": GIVEN})
    project.run()
    assert failures(project) == ""
    assert all(row["response"].count("\n") > 5 for row in project.rows().values())
    project.skilled("regrade", project.iteration(1))
    assert failures(project, 2) == ""


@pytest.mark.parametrize("environment", [NONE, BUBBLEWRAP, DEBIAN, BUSYBOX])
@pytest.mark.ci
def test_a_random_agents_last_listing_is_the_graders(project, environment):
    seeds = range(int(os.environ.get("SKILLED_SEEDS", 3)))
    if environment["type"] == "docker":  # Containers are slow, so the two images share the seeds.
        seeds = seeds[0::2] if environment["image"].endswith("busybox") else seeds[1::2]
    compare_random_listings(project, environment, seeds)
    assert not list(project.tmp.iterdir())


@needs_bubblewrap
@pytest.mark.skipif(os.geteuid() != 0, reason="the stand-in needs root")
def test_and_on_opensandbox(project, monkeypatch):
    with closing(StandIn()) as server:
        monkeypatch.setenv("OPENSANDBOX_BASE_URL", server.url)
        monkeypatch.setenv("OPENSANDBOX_API_KEY", KEY)
        compare_random_listings(project, {"type": "opensandbox", "image": "example"}, range(2))


def test_a_judge_finds_the_same(project):
    listing = f"__import__('subprocess').run(['sh', '-c', {LISTING!r}], capture_output=True, text=True).stdout"
    engine = judge_engine(project, f"reply(verdicts(said.strip() == {listing}.strip()))")
    shell_suite(project, {"setup_steps": [{"run": SET_UP}]}, skills=IN_A_FOLDER)
    judge = agent_judge(engine, "same", context={"profile": "minimal"})
    project.case("a", random_steps(1) + LISTING, judge=judge, context={"files": GIVEN})
    project.run(expect=0)
    assert len(judge_calls(project)) == 1


@pytest.mark.parametrize("environment", [NONE, BUBBLEWRAP, DEBIAN])
def test_git_and_a_virtual_environment_work_as_they_did_for_the_agent(project, environment):
    shell_suite(project, environment | {"setup_steps": [{"run": "git config --global a.b kept"}]})
    tool = 'printf "#!$PWD/.venv/bin/python\\nimport sys; print(sys.prefix)" >.venv/bin/tool; chmod +x .venv/bin/tool'
    checked_by(
        project, "venv", f"python3 -m venv --without-pip .venv; {tool}", '[ "$(.venv/bin/tool)" = "$PWD/.venv" ]'
    )
    commit = f"git init -q; echo 1 >a; git add -A; {GIT} commit -qm a"
    clean = "git diff-index --quiet HEAD"
    checked_by(project, "clean", f"{commit}; touch -t 203501010000 .git/index", f"git config a.b && {clean}")
    checked_by(project, "dirty", f"{commit}; echo 2 >a", f"! {clean} && git status --short | grep -x ' M a'")
    project.run()
    assert failures(project) == ""


@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
def test_make_knows_what_is_stale(project):
    shell_suite(project)
    build = r"printf 'out: in\n\tcp in out\n' >Makefile; echo good >in; sleep 0.02; make -s"
    checked_by(project, "fresh", build, "make -q")
    checked_by(project, "stale", f"{build}; sleep 0.02; echo broken >in", "make -s && grep good out")
    project.run(expect=1)
    assert project.statuses() == {"fresh": "PASS", "stale": "FAIL"}


def test_two_regrades_at_once_take_turns_at_the_agents_path(project):
    shell_suite(project)
    checked_by(project, "a", "pwd -P; : >made", '[ "$(pwd -P)" = "$EVAL_FINAL_MESSAGE" ] && rm made && sleep 0.5')
    project.run(expect=0)
    for process in [project.start("regrade", project.iteration(1)) for _ in range(2)]:
        finish(process, expect=0)
    assert not list(project.tmp.iterdir())


def test_where_the_path_cannot_be_had_links_follow_and_programs_are_missing_data(project):
    shell_suite(project)
    checked_by(project, "link", 'echo 1 >a; ln -s "$PWD/a" b', "grep 1 b")
    checked_by(project, "program", 'ln -s /bin/sh sh; echo "#!$PWD/sh" >tool; chmod +x tool', "./tool")
    (elsewhere := project.base / "elsewhere").mkdir()
    project.run(expect=0, env={"TMPDIR": str(elsewhere)})
    elsewhere.rmdir()
    project.skilled("regrade", project.iteration(1), expect=1)
    assert project.statuses() == {"link": "PASS", "program": "ERROR"}
    assert project.rows()["program"]["error_kind"] == "grader"


@needs_bubblewrap
@pytest.mark.parametrize("target", [".", SKILL_FOLDER, "given/skill"])
def test_the_installed_skill_is_not_the_agents_work(project, target):
    project.write("scripts/[run] me.py", "Say hello")
    shell_suite(project, {"type": "bubblewrap"}, skills=[{"path": ".", "target": target}])
    busy = f"cd {target} && chmod +x scripts/* && mkdir scripts/__pycache__ && : >scripts/__pycache__/a; echo done"
    given = {"context": {"files": GIVEN}}
    checked_by(project, "script", busy, 'grep -r "Say hello" .', **given)
    checked_by(
        project,
        "listing",
        busy,
        '[ "$(find . | sort | xargs)" = ". ./b.txt ./given ./given/a ./given/b.txt" ]',
        **given,
    )
    project.case("gate", "true", expect={"files_exist": [f"{target}/SKILL.md"]})
    project.case("content", "true", expect={"file_contains": [{"path": "**/*.md", "content": "hello"}]})
    project.case("rule", "true", judge=rules({"files_exist": [f"{target}/scripts"]}))
    added = "git add -A; git ls-files"
    only_its_own = {"must_contain": ["sub/SKILL.md"], "must_not_contain": ["scripts", "greeter", "skill/", "\nSKILL"]}
    own = "mkdir sub; : >sub/SKILL.md; : >A"
    project.case("git", f"{own}; git init -q; {added}", expect=only_its_own)
    project.case("fixture", f"{own}; {added}", expect=only_its_own, context={"git": {"init": True}})
    project.case("below", f"{own}; cd sub; git init -q; {added}", expect={"must_contain": ["SKILL.md"]})
    project.run("--baseline", expect=1)
    wanted = dict.fromkeys(("script", "gate", "content", "rule"), "FAIL")
    wanted |= dict.fromkeys(("listing", "git", "fixture", "below"), "PASS")
    assert project.statuses() == wanted
    assert project.statuses(configuration="without_skill") == wanted


def test_a_file_of_the_skill_that_the_agent_edited_is_its_work(project):
    shell_suite(project)
    project.case("a", "echo edited >>SKILL.md", expect={"file_contains": [{"path": "SKILL.md", "content": "edited"}]})
    project.run(expect=0)


def test_file_checks_take_globs_and_any_encoding_of_a_name(project):
    shell_suite(project)
    write = (
        r"""mkdir src; echo no >src/a.cs; printf 'cafe\314\201\r\nx' >"$(printf 'src/re\314\201sume\302\240b.cs')" """
    )
    found = [{"path": path, "content": "café\nx"} for path in ("**/*.cs", "src/résume b.cs", "src/ré*")]
    project.case("found", write, expect={"files_exist": ["src/résume b.cs"], "file_contains": found})
    project.case("absent", write, judge=rules({"files_not_exist": ["src/résume b.cs"]}))
    project.case("lacking", write, expect={"file_contains": [{"path": "src/*", "content": "tea"}]})
    across = (
        r"head -c 1048574 /dev/zero | tr '\0' x >big; printf 'ne\314\201edle' >>big; head -c 3000000 /dev/zero >>big"
    )
    project.case("large", across, expect={"file_contains": [{"path": "big", "content": "néedle"}]})
    project.case("link", 'echo 1 >a; ln -s "$PWD/a" b', expect={"file_contains": [{"path": "b", "content": "1"}]})
    project.run("--format", "html", expect=1)
    assert project.statuses() == {"found": "PASS", "absent": "FAIL", "lacking": "FAIL", "large": "PASS", "link": "PASS"}


def test_a_workspace_past_the_limit_fails_no_skill(project):
    shell_suite(project)
    huge = "dd if=/dev/null of=sparse bs=1048576 seek=1000000; echo done"
    project.case("reply", huge, expect={"must_contain": ["done"]})
    project.case("gate", huge, expect={"files_not_exist": ["other"]})
    checked_by(project, "script", huge, "true")
    project.run(expect=1)
    assert {case: row["error_kind"] for case, row in project.rows().items()} == {
        "reply": None,
        "gate": "grader",
        "script": "grader",
    }
    assert project.statuses()["reply"] == "PASS"


@pytest.mark.ci
def test_memory_does_not_grow_with_a_file_that_an_agent_writes(project):
    def peak(mib):
        gate = {"file_contains": [{"path": "one", "content": "end"}]}
        checked_by(project, "a", f"yes | head -c {mib * 2**20} >one; echo end >>one", "test -s one", expect=gate)
        return project.peak_mib("run", "--format", "html")

    shell_suite(project)
    assert peak(10) + 25 > peak(60)


@pytest.mark.parametrize("environment", [NONE, DEBIAN])
@pytest.mark.slow
def test_memory_does_not_grow_with_what_agents_write(project, environment):
    shell_suite(project, environment, cases={"parallelism": 4})
    write = "yes | head -c 150000000 >one; echo end >>one; mkdir many; yes | head -c 50000000 | split -b 500000 - many/"
    for number in range(4):
        gate = {"file_contains": [{"path": "one", "content": "end"}]}
        checked_by(project, f"c{number}", write, '[ "$(cat one many/* | wc -c)" = 200000004 ]', expect=gate)
    assert project.peak_mib("run", "--format", "html") < 150
    shutil.rmtree(project.output)


@needs_bubblewrap
def test_a_regrade_gives_both_sides_scripts_the_skill_as_it_was(project):
    shell_suite(project, {"type": "bubblewrap"})
    checked_by(project, "a", "echo done", 'grep -q hello "$EVAL_SKILL_DIR/SKILL.md"')
    project.run("--baseline", expect=0)
    project.write("SKILL.md", (project.root / "SKILL.md").read_text().replace("hello", "goodbye"))
    project.skilled("regrade", project.iteration(), expect=0)
    assert project.statuses(2) == project.statuses(2, "without_skill") == {"a": "PASS"}


@pytest.mark.ci
def test_cases_share_the_files_of_a_git_fixture(project):
    shell_suite(project)
    for number in range(8):
        project.write(f"evals/fixture/{number}", os.urandom(500_000))

    def peak(cases):
        for number in range(cases):
            context = {"repo_fixture": "evals/fixture", "git": {"init": True}, "files": {"task": str(number)}}
            project.case(f"c{number}", context=context)
        return project.peak_mib("validate")

    assert peak(2) + 15 > peak(10)


DAMAGE = {
    "a/with_skill/changes.tar": [os.unlink, lambda path: os.truncate(path, 1536)],
    "a/with_skill/workspace.json": [os.unlink],
    "a/with_skill/outputs/transcript.json": [lambda path: path.write_text("[]")],
    "_store/prepared.bin": [os.unlink, lambda path: path.write_bytes(bytes(path.stat().st_size))],
}


@pytest.mark.parametrize(("name", "damage"), [(name, way) for name, ways in DAMAGE.items() for way in ways])
def test_damaged_work_is_not_regraded(project, name, damage):
    shell_suite(project, {"setup_steps": [{"run": "echo made >made"}]})
    project.case("a", ": >one; : >two", expect={"files_not_exist": ["two"]})
    project.run(expect=1)
    damage(project.iteration(1) / name)
    refused = project.skilled("regrade", project.iteration(1), expect=1)
    assert "a is not regraded: the stored work" in refused.err
    assert not (project.output / "iteration-2").exists()


def test_a_resume_runs_again_a_trial_whose_ungraded_work_is_damaged(project):
    project.suite(project.python_agent("Path('made').touch(); answer('done')"))
    ready = project.base / "ready"
    checked_by(project, "a", "go", f"[ -e {ready} ] || kill -9 $$; [ -e made ]")
    project.run(expect=1)
    ready.touch()
    (project.iteration() / "a/with_skill/changes.tar").unlink()
    project.run("--resume", expect=0)
    assert len(project.calls()) == 2


def test_what_set_up_made_is_stored_once(project):
    shell_suite(project, {"setup_steps": [{"run": "yes | head -c 2000000 >dependency"}]})
    for name in "abc":
        project.case(name, "echo done", expect={"file_contains": [{"path": "dependency", "content": "y"}]})
    project.run(expect=0)
    assert 2_000_000 < len(project.stored_bytes()) < 2_100_000
