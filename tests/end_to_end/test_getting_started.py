"""docs/getting-started.md, exactly as written, from an installed wheel in an empty folder."""

import json
import re

from support.agents import ScriptedModel, needs_claude
from support.drafts import trigger, writing
from support.machine import needs_bwrap, without_docker
from support.project import REPOSITORY
from support.wheel import installed, wheel  # noqa: F401

PAGE = (REPOSITORY / "docs/getting-started.md").read_text()
# The page is typed into one shell, which goes on after a failure.
SHELL = """set +e; trap 'echo "exit $?: $BASH_COMMAND"' ERR\n"""
DRAFTS = {f"note-{number}": trigger(f"Announce version {number}.", True) for number in range(6)}


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```$", PAGE, re.MULTILINE | re.DOTALL)


def any_number(text):
    return re.sub(r"\d+", "N", text)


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
    (folder := project.base / "empty").mkdir()
    with ScriptedModel(writer) as model:
        script = SHELL + "".join(blocks("sh")) + "skilled validate --strict\n"
        result = installed.shell(script, folder, without_docker(project).env | model.env)
    failures = re.findall(r"^exit (\d+): (\S+ \S+ \S+)?", result.out, re.MULTILINE)
    assert failures == [("1", "skilled run --against")], result.text
    assert all(any_number(shown.strip()) in any_number(result.out) for shown in blocks("text")), result.out
    for path in re.findall(r"`(\.\./release-notes-workspace/\S*)`", PAGE):
        assert (folder / "release-notes" / path).exists()
    assert result.out.count("model-written") > len(DRAFTS)
    output = folder / "release-notes-workspace"
    rows = json.loads((output / "iteration-2/result.json").read_text())["case_results"]
    assert [(row["case_id"], row["configuration"]) for row in rows if row["status"] != "PASS"] == [
        ("bug-fix", "without_skill")
    ]
    assert json.loads((output / "iteration-3/verdict.json").read_text())["verdict"] == "regressed"
