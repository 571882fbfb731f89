"""One real server, without --allow-execution, that logs each file and folder it opens and each program it starts."""

import json
import os
import shutil
import subprocess

import pytest

from support.layouts import lay, skill, suite
from support.mcp_client import served
from support.project import Project, rules

SPY = """
import os, sys
log = os.open({log!r}, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
def spy(event, arguments):
    if event in ("subprocess.Popen", "os.exec", "os.fork", "os.system", "os.posix_spawn", "socket.connect"):
        os.write(log, f"{{event}} {{arguments[:2]}}\\n".encode())
    elif event in ("open", "os.listdir", "os.scandir", "os.mkdir") and not isinstance(arguments[0], int):
        path = os.path.realpath(os.fsdecode(arguments[0] or ".")) + "/"
        if path.startswith({top!r}) and not path.startswith({workspace!r}):
            os.write(log, f"{{event}} {{path}}\\n".encode())
sys.addaudithook(spy)
"""
REPORT = json.dumps({"run_id": "1", "case_results": [{"case_id": "a", "status": "PASS"}]})


class Scene:
    """The workspace lies in a Skill's folder, beside private files that all hold the word CLASSIFIED."""

    def __init__(self, base):
        self.top, self.log = base / "top", base / "spy.log"
        self.workspace, self.private = self.top / "workspace", self.top / "private"
        self.workspace.mkdir(parents=True)
        self.private.mkdir()
        for folder in (self.top, self.private):
            (folder / "SKILL.md").write_text("---\nname: CLASSIFIED\ndescription: CLASSIFIED\n---\n")
        for name in ("CLASSIFIED.yaml", "eval.yaml", "note.sh", "result.json"):
            (self.private / name).write_text("CLASSIFIED: CLASSIFIED\n")
        places = {"log": str(self.log), "top": f"{self.top}/", "workspace": f"{self.workspace}/"}
        (base / "sitecustomize.py").write_text(SPY.format(**places))
        self.env = {"PYTHONPATH": str(base), "HOME": str(base)}

    def skill(self):
        project = Project(self.workspace, f"skill{len(os.listdir(self.workspace))}")
        project.suite()
        project.case("a")
        return project

    def link(self, project, name, target=""):
        (path := project.root / name).parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(["rm", "-rf", path], check=True)
        path.symlink_to(self.private / target)

    def refuses(self, tool, reason="outside", **arguments):
        text = self.server.refusal(tool, **arguments)
        assert reason in text and "CLASSIFIED" not in text, text


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    scene = Scene(tmp_path_factory.mktemp("scene").resolve())
    with served(scene.workspace, env=scene.env) as scene.server:
        yield scene


@pytest.fixture
def scene(running):
    running.log.write_text("")
    yield running
    assert running.log.read_text() == ""


@pytest.mark.parametrize("tool", ["validate_skill", "validate", "run"])
@pytest.mark.ci
def test_a_path_cannot_leave(scene, tool):
    scene.link(project := scene.skill(), "door")
    for path in ("..", "../private", str(scene.private), f"{project.root.name}/door", f"{project.root.name}/door/.."):
        scene.refuses(tool, path=path)


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("SKILL.md", "SKILL.md"),
        ("evals", ""),
        ("evals/eval.yaml", "eval.yaml"),
        ("evals/cases", ""),
        ("evals/cases/b.yaml", "CLASSIFIED.yaml"),
        ("evals/agent.sh", "note.sh"),
        ("references", ""),
    ],
)
def test_a_link_cannot_leave(scene, name, target):
    scene.link(project := scene.skill(), name, target)
    scene.refuses("validate", path=project.root.name)
    scene.refuses("run", path=project.root.name)
    if name == "SKILL.md":
        scene.refuses("validate_skill", path=project.root.name)


@pytest.mark.parametrize("pattern", ["../../private/*", "../../*/*.yaml", "{private}/**", "evals/*/C*", "evals/**/C*"])
def test_a_glob_cannot_leave(scene, pattern):
    scene.link(project := scene.skill(), "evals/door")
    project.suite(cases={"files": [pattern.format(private=scene.private)]})
    scene.refuses("validate", path=project.root.name)


OUT = "../../private"
JUDGE = {"type": "agent_judge", "criteria": ["Good"], "engine": {"name": "claude_code"}}


@pytest.mark.parametrize(
    "settings",
    [
        {"skills": [{"path": OUT}]},
        {"cases": {"files": [f"{OUT}/eval.yaml"]}},
        {"cases": {"defaults": {"expect": {"golden_file": f"{OUT}/note.sh"}}}},
        {"mcp": {"servers": [{"name": "a", "mode": "real", "config_ref": f"{OUT}/eval.yaml"}]}},
        {"judge": {"type": "script", "script_path": f"{OUT}/note.sh"}},
        {"judge": JUDGE | {"skills": [{"path": OUT}]}},
        {"judge": JUDGE | {"context": {"attachments": [{"path": f"{OUT}/note.sh"}]}}},
    ],
)
def test_a_suite_cannot_name_what_is_outside(scene, settings):
    (project := scene.skill()).suite(**settings)
    scene.refuses("validate", path=project.root.name)


@pytest.mark.parametrize("context", [{"repo_fixture": OUT}, {"git": {"apply_diff": f"{OUT}/note.sh"}}])
def test_a_case_cannot_name_what_is_outside(scene, context):
    (project := scene.skill()).case("b", context=context)
    scene.refuses("validate", path=project.root.name)


def test_a_second_skill_cannot_take_its_name_from_outside(scene):
    project, other = scene.skill(), scene.skill()
    scene.link(other, "SKILL.md", "SKILL.md")
    project.suite(skills=[{"path": f"../{other.root.name}", "exclude": ["SKILL.md"]}])
    scene.refuses("validate", path=project.root.name)


def test_the_skill_above_the_workspace_is_not_read(scene):
    (project := scene.skill()).write("../common/grade.sh", "true")
    project.suite(judge={"type": "script", "script_path": "../common/grade.sh"})
    assert scene.server.call("validate", path=project.root.name)["valid"]
    (project.root / "SKILL.md").unlink()
    scene.refuses("validate", "above the workspace", path=project.root.name)


@pytest.mark.parametrize("name", ["result.json", "verdict.json", "_store", "_store/run.json", "_store/trials.jsonl"])
def test_the_files_beside_a_report_cannot_leave(scene, name):
    project = scene.skill()
    good = project.write("good.json", REPORT)
    file = project.write("out/iteration-1/result.json", REPORT)
    scene.link(project, f"out/iteration-1/{name}", "" if name == "_store" else "result.json")
    for path in (file, *file.parents[:2]):
        scene.refuses("compare", before=str(good), after=str(path))


def test_no_estimate_is_read_from_outside(scene):
    project = scene.skill()
    project.output.symlink_to(scene.private)
    assert "No estimate" in scene.server.call("run", path=project.root.name)["estimate"]


def test_a_pipe_is_not_waited_for(scene):
    folder = scene.skill().write("out/_store/run.json", "{}").parent
    os.mkfifo(folder / "trials.jsonl")
    scene.refuses("compare", "not a regular file", before=str(folder.parent), after=str(folder.parent))


def test_the_folder_of_runs_cannot_leave(scene):
    project = scene.skill()
    (scene.workspace / ".skilled").symlink_to(scene.private)
    try:
        scene.refuses("run", path=project.root.name)
        scene.refuses("status")
        for tool in ("status", "results", "cancel"):
            scene.refuses(tool, runId="0" * 16)
    finally:
        (scene.workspace / ".skilled").unlink()


def test_nothing_is_executed(scene):
    project = scene.skill()
    project.suite(environment={"setup_steps": [{"run": "true"}]})
    project.case("a", context={"files": {"a": "a"}, "git": {"init": True}}, judge=rules({"exit_code": 0}))
    path = project.root.name
    for tool in ("validate", "run"):
        assert "would run git" in str(scene.server.call(tool, path=path)["warnings"])
    scene.refuses("run", "--allow-execution", path=path, dryRun=False)
    scene.refuses("run", "--allow-execution", path=path, against="HEAD")
    scene.refuses("start", "--allow-execution", path=path, idempotencyKey="k")
    assert not (scene.workspace / ".skilled").exists()


def test_a_dry_run_of_any_kind_starts_nothing(scene):
    (project := scene.skill()).write("evals/evals.json", json.dumps([{"prompt": "Hi", "should_trigger": True}]))
    path = project.root.name
    assert scene.server.call("validate", path=path, loader="evals_json")["caseCount"] == 1
    assert scene.server.call("validate", path=f"{path}/evals/evals.json")["caseCount"] == 1
    assert scene.server.call("run", path=f"{path}/evals/evals.json", engine=["claude_code", "codex"])["trials"] == 2
    assert scene.server.call("run", path=path, sandbox="bubblewrap", reuseBaseline=True, iterations=2)["trials"] == 4
    for name, value in {"plan": "every_case", "executor": "local"}.items():
        scene.refuses("run", "--allow-execution", path=path, **{name: value})


@pytest.mark.parametrize(
    "arguments",
    [
        {"eventLog": "../private/log"},
        {"regrade": "../private"},
        {"reuseBaseline": True, "reuseFrom": ["../private"]},
        {"engineKwargs": {"file": "../private/note.sh"}},
        {"executorKwargs": {"file": "~/note.sh"}},
        {"planKwargs": {"files": [{"first": "../private/note.sh"}]}},
    ],
    ids=lambda arguments: list(arguments)[-1],
)
def test_no_argument_of_a_run_can_leave(scene, arguments):
    scene.refuses("run", path=scene.skill().root.name, **arguments)


@pytest.mark.parametrize("name", ["../../private/note.sh", "{private}/note.sh", "door/note.sh", "../../private/absent"])
def test_an_evals_json_cannot_name_what_is_outside(scene, name):
    scene.link(project := scene.skill(), "evals/door")
    entry = {"prompt": "Hi", "should_trigger": True, "files": [name.format(private=scene.private)]}
    file = project.write("evals/evals.json", json.dumps([entry]))
    for tool in ("validate", "run"):
        scene.refuses(tool, "does not exist" if name.startswith("door") else "outside", path=str(file))


def test_an_evals_json_cannot_lie_outside_or_use_the_skill_above(scene):
    scene.link(project := scene.skill(), "evals/evals.json", "result.json")
    scene.refuses("run", path=project.root.name, loader="evals_json")
    file = project.write("evals/other.json", json.dumps([{"prompt": "Hi"}]))
    (project.root / "SKILL.md").unlink()
    scene.refuses("run", "above the workspace", path=str(file))


def replace_in(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def relink(path, target):
    subprocess.run(["rm", "-rf", path], check=True)
    path.symlink_to(target)


AWAY = "../../../private"
JOURNAL, MANIFEST = "_store/trials.jsonl", "_store/run.json"
STORED_WAYS_OUT = {
    "suite": lambda run, _: replace_in(run / MANIFEST, '"suite":"', f'"suite":"{AWAY}/eval.yaml","was":"'),
    "case": lambda run, _: replace_in(run / JOURNAL, '"case_id":"a"', f'"case_id":"{AWAY}"'),
    "checksum": lambda run, _: replace_in(run / JOURNAL, "outputs/transcript.json", f"../../{AWAY}/note.sh"),
    "trial": lambda run, private: relink(run / "a", private),
    "outputs": lambda run, private: relink(run / "a/with_skill/outputs", private),
    "transcript": lambda run, private: relink(run / "a/with_skill/outputs/transcript.json", private / "note.sh"),
    "skill": lambda run, private: relink(next(run.glob("_store/skills*.tar")), private / "note.sh"),
    "neighbour": lambda run, private: relink(run.with_name("iteration-2"), private),
}


@pytest.fixture(scope="module")
def stored(running):
    (project := running.skill()).run(expect=0)
    return project


@pytest.mark.parametrize("way", STORED_WAYS_OUT)
def test_a_stored_run_cannot_lead_outside(scene, stored, way):
    run = shutil.copytree(stored.output, scene.workspace / f"stored-{way}") / "iteration-1"
    assert scene.server.call("run", regrade=str(run))["cases"] == ["a"]
    STORED_WAYS_OUT[way](run, scene.private)
    scene.refuses("run", regrade=str(run))
    if way != "suite":
        reuse = {"reuseBaseline": True, "reuseFrom": [str(run.parent)], "sandbox": "bubblewrap"}
        scene.refuses("run", path=stored.root.name, **reuse)


def test_a_repository_is_validated_suite_by_suite(scene):
    lay(scene.skill().root.parent, skill("all/a") | suite("all/evals/a") | suite("all/evals/ghost") | skill("all/c"))
    reply = scene.server.call("validate", path="all")
    assert (reply["valid"], reply["caseCount"], reply["withoutSuite"]) == (False, 1, ["c"])
    assert [(each["skill"], bool(each["error"])) for each in reply["skills"]] == [("a", False), ("ghost", True)]
