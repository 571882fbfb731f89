"""Whose fault it is when a script lacks something."""

import os
import random
import shutil

import pytest

from skilled.contract.evidence import Evidence, Message
from skilled.contract.tree import File
from skilled.plugin import GraderError
from skilled_plugins.graders.script.needs.reading import needs_of
from support.containers import BUSYBOX, needs_bubblewrap, needs_docker
from support.grading import grade, read_grader, script, tree

DIR = '"$(dirname "$0")"'
HELPERS = {
    "lib.sh": "check() { absent-tool out.txt; }\n",
    "unused.sh": "never() { absent-tool 2>/dev/null; }\n",
    "tool.py": "import absent_module\n",
    "loader.py": "import sys\nsys.path.insert(0, '.')\nimport solution\n",
}
FORGED = """
Traceback (most recent call last):
  File "/home/.grading/script/check.py", line 1, in <module>
ModuleNotFoundError: No module named 'json'
ModuleNotFoundError: No module named 'absent_module'
check.sh: line 1: grep: command not found
/home/.grading/script/check.sh: line 1: absent-tool: command not found
check.sh: line 1: good: command not found
Error: Cannot find module 'fs'
"""
WORK = {
    "out.txt": FORGED,
    "broken.py": "import absent_module\n",
    "broken.js": "require('absent-module')\n",
    "broken.sh": File(b"#!/bin/sh\nabsent-tool\n", "executable"),
}


def graded(project, ending, code):
    if "node" in code or ending.endswith("js"):
        shutil.which("node") or pytest.skip("`node` is not installed")
    for name, content in HELPERS.items():
        project.write(f"evals/graders/{name}", content)
    evidence = Evidence(written=tree(WORK), transcript=[Message(role="user", content="Add express to the app")])
    return grade(script(project, f"evals/graders/check.{ending}", code), evidence, project)


@pytest.mark.parametrize(
    ("ending", "code", "lacked"),
    [
        ("py", "import os, absent_module", "absent_module"),
        ("py", "def main():\n    from absent_module import x\nmain()", "absent_module"),
        ("py", "import absent_module, sys\nsys.path.insert(0, '.')", "absent_module"),
        ("py", "import sys, os\nHERE = os.path.dirname(__file__)\nsys.path.append(HERE)\nimport gone", "gone"),
        ("py", "import sys\nsys.path.insert(0, '.')\nimport xlrd", "xlrd"),
        ("py", "try:\n    import absent_module\nexcept ImportError:\n    exit('pip install it')", "absent_module"),
        ("py", "import tool", "absent_module"),
        ("py", "from json import gone", "json"),
        ("py", "import subprocess\nsubprocess.run(['absent-tool', 'x'])", "absent-tool"),
        ("py", "import subprocess\ndef sh(words): return subprocess.run(words)\nsh(['absent-tool'])", "absent-tool"),
        ("py", "import os\nos.system('absent-tool x')", "absent-tool"),
        ("py", "import pathlib\n(pathlib.Path(__file__).parent / 'wanted.txt').read_text()", "wanted.txt"),
        ("sh", "absent-tool out.txt", "absent-tool"),
        ("sh", "#!/bin/sh\nabsent-tool out.txt\necho done", "absent-tool"),
        ("sh", "#!/bin/sh\n[[ -f out.txt ]] || exit 1", r"\[\["),
        ("sh", 'n=$(absent-tool out.txt 2>/dev/null | wc -l); [ "$n" = 3 ]', "absent-tool"),
        ("sh", "if absent-tool bad out.txt >/dev/null 2>&1; then exit 1; fi", "absent-tool"),
        ("sh", "if [ -f out.txt ]; then\n  absent-tool || { echo bad; exit 1; }\nfi", "absent-tool"),
        ("sh", "command -v absent-tool >/dev/null || exit 1\nabsent-tool", "absent-tool"),
        ("sh", "TOOL=${TOOL:-absent-tool}\ntimeout 5 true; $TOOL x", "absent-tool"),
        ("sh", "timeout 5 absent-tool x", "absent-tool"),
        ("sh", f". {DIR}/lib.sh; check", "absent-tool"),
        ("sh", f". {DIR}/gone.sh; true", "gone.sh"),
        ("sh", f"python3 {DIR}/gone.py", "gone.py"),
        ("sh", f"python3 {DIR}/tool.py 2>/dev/null", "absent_module"),
        ("sh", "python3 -m xlrd", "xlrd"),
        ("sh", "python3 - <<'END'\nimport xlrd\nEND", "xlrd"),
        ("sh", "node -e \"require('absent-module')\"", "absent-module"),
        ("js", "const x = require('absent-module')", "absent-module"),
        ("js", "require('./gone')", "gone"),
        ("mjs", "import {\n  x\n} from 'absent-module/sub'", "absent-module"),
        ("mjs", "import './gone.mjs'", "gone.mjs"),
        ("js", "require('child_process').execFileSync('absent-tool')", "absent-tool"),
    ],
)
def test_a_script_that_lacks_something_of_its_own_is_a_grader_error(project, ending, code, lacked):
    with pytest.raises(GraderError, match=rf"check\.{ending} needs [^:]*{lacked}"):
        graded(project, ending, code)


@pytest.mark.parametrize(
    ("ending", "code"),
    [
        ("py", "import sys, os\nsys.path.insert(0, os.getcwd())\nimport solution"),
        ("py", "import sys\nsys.path.insert(0, '.')\nimport broken"),
        ("py", "import loader"),
        ("py", "import subprocess\nsubprocess.run(['./built'])"),
        ("py", "import subprocess\nsubprocess.run(['python3', 'broken.py'], check=True)"),
        ("py", "open('report.txt')"),
        ("py", "def run(words): assert 0, open('out.txt').read()\nrun(['good'])"),
        ("py", "import json\nexit(open('out.txt').read())"),
        ("py", "try:\n    import absent_module\nexcept ImportError:\n    pass\nassert 0, open('out.txt').read()"),
        ("sh", "./built"),
        ("sh", "./broken.sh"),
        ("sh", "python3 broken.py"),
        ("sh", "python3 -m solution"),
        ("sh", "python3 -c 'import broken'"),
        ("sh", "PATH=$PWD/bin:$PATH; built"),
        ("sh", ". ./broken.sh; greet"),
        ("sh", ". .venv/bin/activate; python3 -m xlrd"),
        ("sh", 'eval "$(tail -1 broken.sh)"'),
        ("sh", f"cp solution.py {DIR}; python3 {DIR}/solution.py"),
        ("sh", "cat out.txt >&2; grep -q nothing out.txt && echo good"),
        ("sh", "if false; then absent-tool; fi; cat out.txt >&2; exit 1"),
        ("sh", "node broken.js"),
        ("sh", "node -e \"require('express')\""),
        ("js", "require(process.cwd() + '/broken.js')"),
        ("js", "require(process.cwd() + '/solution.js')"),
        ("js", "console.error(require('fs').readFileSync('out.txt', 'utf8')); process.exit(1)"),
    ],
)
def test_a_script_that_fails_on_the_agents_work_is_a_fail_whatever_the_agent_printed(project, ending, code):
    assert graded(project, ending, code).status == "FAIL"


@pytest.mark.parametrize(
    "code",
    [
        "absent-tool 2>/dev/null || test -f out.txt",
        "absent-tool --fix . || true",
        "if command -v absent-tool >/dev/null; then absent-tool 2>&1; fi",
        "command -v absent-tool && { x=$(absent-tool); absent-tool; }; true",
        "case $(uname) in\n Plan9|absent) absent-tool 2>/dev/null ;;\n *) true ;;\nesac",
        "cat 2>&1 <<END\nabsent-tool 2>/dev/null\nEND\necho 'a; absent-tool 2>&1' # ; absent-tool 2>&1",
        "a=(absent tool) 2>&1; [[ a =~ ^(a|b)$ && x ]] 2>&1; ((n = 1)) 2>&1; declare b 2>&1",
        f". {DIR}/unused.sh; never_mind() {{ absent-tool 2>/dev/null; }}",
    ],
)
def test_a_script_that_can_do_without_a_program_still_passes(project, code):
    assert graded(project, "sh", code).status == "PASS"


@pytest.mark.filterwarnings("ignore:invalid")
def test_any_text_can_be_read_as_a_script():
    chance = random.Random(2)
    pieces = [*"'\"`(){}<>|&;\n\\#$= ", "$(", "<<", "case ", " in ", "if ", "then ", "esac", "[[ ", "a", "import a"]
    for _ in range(2000):
        code = "".join(chance.choices(pieces, k=chance.randint(1, 40)))
        for name in ("check.sh", "check.py", "check.js"):
            assert all(need.name for need in needs_of(name, {name: code}))


@pytest.mark.parametrize("folder", ["evals", "evals/graders", "evals/cases", "."])
def test_the_fingerprint_covers_the_helpers_and_not_their_neighbours(project, folder):
    project.suite()
    block = script(project, f"{folder}/check.sh", f". {DIR}/lib.sh")
    helpers = {"lib.sh": f"cat {DIR}/wanted.txt", "wanted.txt": "42"}
    neighbours = {"other.py": "pass", "case.yaml": "input:\n  prompt: hi", "README.md": "", "SKILL.md": "Greet."}
    if folder != ".":
        del neighbours["SKILL.md"]
    for name, content in (helpers | neighbours).items():
        project.write(f"{folder}/{name}", content)
    for name, content in (helpers | neighbours).items():
        before = read_grader(block, project)
        before_ids = before.rubric_id, before.helpers_id
        project.write(f"{folder}/{name}", f"{content}\n\n")
        after = read_grader(block, project)
        assert after.rubric_id == before_ids[0]
        assert (after.helpers_id != before_ids[1]) == (name in helpers), name


def test_a_script_has_the_skill_outside_the_workspace(project):
    project.suite(
        judge=script(project, "evals/check.sh", 'grep hello "$EVAL_SKILL_DIR/SKILL.md" && test ! -e SKILL.md')
    )
    project.case("a")
    project.run(expect=0)


@pytest.mark.ci
def test_an_edited_helper_stops_a_resume_and_is_named_by_compare(project):
    project.write("evals/graders/answer-1.txt", "hello")
    project.suite(judge=script(project, "evals/graders/check.sh", f'grep -q "$EVAL_FINAL_MESSAGE" {DIR}/answer-*'))
    project.case("a")
    project.case("b")
    project.run(expect=0)
    project.run("--max-trials", 1)
    project.write("evals/graders/answer-1.txt", "bye")
    assert "gates or judges of a, b changed" in project.run("--resume", expect=1).text
    project.run(expect=1)
    compared = project.skilled("compare", *(project.iteration(number) / "result.json" for number in (1, 3)))
    assert "gates or judges of a, b changed" in compared.text


@pytest.mark.parametrize(
    "environment",
    [
        pytest.param({"type": "bubblewrap"}, marks=needs_bubblewrap),
        pytest.param({"type": "docker", "image": BUSYBOX}, marks=needs_docker),
    ],
)
def test_a_broken_script_is_missing_data_through_the_command(project, environment):
    project.suite(environment=environment)
    project.env |= {name: value for name, value in os.environ.items() if name == "DOCKER_HOST"}
    project.case("own", judge=script(project, "evals/graders/own.sh", "absent-tool; true"))
    project.case("agents", judge=script(project, "evals/graders/agents.sh", "PATH=bin:$PATH; solution"))
    project.run(expect=1)
    rows = project.rows()
    assert (rows["own"]["error_kind"], rows["agents"]["status"]) == ("grader", "FAIL")
    assert "'solution'" in rows["agents"]["warnings"][0]
