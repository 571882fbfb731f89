"""The copies of an agent's files, which lie among the user's own."""

import subprocess
import sys

from skilled.contract.tree import File, Tree
from skilled.plugin.files import write_folder
from skilled.run.outputs import copies_for_people


def copies(*paths, content=b""):
    return copies_for_people(Tree({path: File(content) for path in paths}), ["response.md"])


def test_the_users_pytest_runs_nothing_that_an_agent_wrote(tmp_path):
    python = ["conftest.py", "tests/conftest.py", "test_a.py", "src/a_test.py", "test_data/a.py"]
    cut_to_a_test = f"a/la{'test_'.ljust(47, 'x')}.py"
    write_folder(str(tmp_path), copies(*python, cut_to_a_test, content=b"raise SystemExit('ran')"))
    write_folder(str(tmp_path), copies("testing.txt", content=b">>> 1\n2\n"))
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (5, ""), done.stdout  # No tests were collected.


def test_only_what_a_program_would_pick_up_is_renamed():
    found = ["SKILL.md", "a/Claude.md", "AGENTS.md", ".envrc", "a.spec.ts", "a_test.go", "__tests__/a.js", "b.inert"]
    found += ["report.xml", "a/junit.xml", "TEST-a.xml"]
    plain = ["README.md", "pom.xml", "latest.py", "inspect.py", "specimen.js", "tests/data.csv", "a/test.md"]
    names = copies(*found, *plain, ".claude/skills/a/SKILL.md", "a/b", "a/.c", "a/.c.inert").keys()
    assert {*(f"{path}.inert" for path in found), *plain, ".claude.inert/skills/a/SKILL.md.inert"} <= names
    assert {"a/.c.inert", "a/.c.inert.inert"} <= names and names.isdisjoint(found)
