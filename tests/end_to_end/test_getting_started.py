"""docs/getting-started.md, exactly as written, from an installed wheel in an empty home folder."""

import json
import re

import yaml

from support.agents import ScriptedModel, needs_claude
from support.drafts import trigger, writing
from support.examples import PAGES, assert_page_shows, examples
from support.machine import needs_bwrap, without_docker, without_slow_agents
from support.wheel import installed, wheel  # noqa: F401

PAGE = "getting-started.md"
# The page is typed into one shell, which goes on after a failure. The browser saves its first page, and presses Ctrl-C.
SHELL = """set +e; trap 'echo "exit $?: $BASH_COMMAND"' ERR\n"""
BROWSER = """#!/usr/bin/env python
import os, pathlib, signal, sys, urllib.request
try:
    pathlib.Path.home().joinpath("viewed.html").write_bytes(urllib.request.urlopen(sys.argv[1]).read())
finally:
    os.kill(os.getppid(), signal.SIGINT)
"""
GIT = {f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
DRAFTS = {f"note-{number}": trigger(f"Announce version {number}.", True) for number in range(6)}


def writer(request):
    """Loads the Skill for anything but arithmetic, and knows the house style only if it has read it."""
    if "You are writing test cases" in request.text:
        return "Done." if request.position else {"shell": writing(**DRAFTS)}
    if request.position == 0 and "- release-notes:" in request.text and "17 times" not in request.text:
        return {"skill": "release-notes"}
    return "FIXED: Empty tables export." if "with FIXED:" in request.text else "Empty tables export."


@needs_bwrap
@needs_claude
def test_the_page_works_as_written(installed, project):  # noqa: F811
    install, *steps = (each.text for each in examples(PAGE, "sh"))
    assert install.endswith("pip install .\n")
    env = (
        without_slow_agents(without_docker(project)).env
        | GIT
        | {"BROWSER": str(project.write("../browser", BROWSER, 0o755))}
    )
    with ScriptedModel(writer) as model:
        result = installed.shell(SHELL + "".join(steps) + "skilled validate --strict\n", project.home, env | model.env)
    failures = re.findall(r"^exit (\d+): (.*)", result.out, re.MULTILINE)
    assert failures == [("1", "skilled run --against HEAD --bisect"), ("130", "skilled view")], result.text
    assert_page_shows(PAGE, result.out)
    for path in re.findall(r"`(\.\./release-notes-workspace/\S*)`", PAGES[PAGE].read_text()):
        assert (project.home / "release-notes" / path).exists()
    assert "release-notes" in (project.home / "viewed.html").read_text()
    assert result.out.count("model-written") > len(DRAFTS)
    output = project.home / "release-notes-workspace"
    rows = json.loads((output / "iteration-2/result.json").read_text())["case_results"]
    assert [(row["case_id"], row["configuration"]) for row in rows if row["status"] != "PASS"] == [
        ("bug-fix", "without_skill")
    ]
    first, second, third = map(int, re.findall(r"\| Trials: (\d+)", result.out))
    assert (first, second) == (3, 4) and third <= 20, "the page's table of costs"


def test_its_workflow_is_the_one_that_the_linters_check():
    ours, checked = (yaml.safe_load(examples(page, "yaml")[0].text) for page in (PAGE, "ci.md"))
    assert ours == {key: value for key, value in checked.items() if key != "concurrency"}
