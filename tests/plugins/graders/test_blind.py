import pytest

from skilled.contract.evidence import Evidence, Message
from skilled.contract.tree import Tree
from skilled.contract.workspace import Workspace
from skilled_plugins.graders.agent_judge.blind import blind
from skilled_plugins.graders.agent_judge.context import JudgeContext
from skilled_plugins.graders.agent_judge.material import gather
from support.grading import tool_use, tree

BODY = "---\nname: greet\n---\nAlways say ahoy.\n"
SKILL = tree({"SKILL.md": BODY, "references/tone.md": "Be warm.\n", "scripts/fill.py": "print()"})
NO_SKILL = Tree()


def seen(transcript, installed=NO_SKILL, **fields):
    workspace = Workspace(Evidence(transcript=transcript, **fields), tree({"data.csv": "a,b\n"}), Tree())
    return {part.title: part.data.decode() for part in gather(blind(workspace, installed), JudgeContext())}


def shell(command, output=""):
    return tool_use("Bash", {"command": command}, output)


def says(text):
    return [Message(role="assistant", content=text)]


@pytest.mark.parametrize("folder", [".claude/skills/greet", ".agents/skills/greet", "tools/greet", "."])
def test_the_same_work_looks_the_same_with_and_without_the_skill(folder):
    at = "" if folder == "." else f"{folder}/"
    with_skill = [
        *says("I'll use the greet skill."),
        *tool_use("Skill", {"skill": "greet"}, "Launching skill: greet"),
        *tool_use("Read", {"file_path": f"/tmp/w/{at}references/tone.md"}, "1\tBe warm."),
        *shell(f"sed -n '1,200p' {at}SKILL.md 2>/dev/null | head -50", BODY),
        *shell(f"cat {at}SKILL.md && cat data.csv", f"{BODY}a,b"),
        *shell("find . -type f", f"./{at}SKILL.md\n./data.csv\n./{at}scripts/fill.py"),
        *says("Ahoy!"),
    ]
    without = [*shell("cat data.csv", "a,b"), *shell("find . -type f", "./data.csv"), *says("Ahoy!")]
    cache = tree({f"{at}scripts/__pycache__/fill.pyc": "x"})
    assert seen(with_skill, SKILL.under(folder), written=cache, deleted=[f"{at}SKILL.md"]) == seen(without)


def test_a_baseline_that_looks_for_the_skill_in_vain_does_not_show_it():
    looking = [*tool_use("Skill", {"skill": "greet"}, "Unknown skill"), *shell("ls .claude/skills", "No such file")]
    assert seen(looking) == seen([])


def test_the_hosts_folder_is_left_out_of_listings():
    listing = shell("ls -a", ".\n..\n.claude\ndata.csv")
    assert seen(listing, SKILL.under(".claude/skills/greet")) == seen(shell("ls -a", ".\n..\ndata.csv"))


def test_running_a_skills_script_is_work_and_only_loses_its_folder():
    folder = "/tmp/w/.claude/skills/greet"
    commands = [f"python {folder}/scripts/fill.py data.csv", f"cat {folder}/references/tone.md > out.md"]
    transcript = [*shell(commands[0], f'File "{folder}/scripts/fill.py", line 3: 2 rows'), *shell(commands[1])]
    parts = seen(transcript, SKILL.under(".claude/skills/greet"), final_message=f"See {folder}/references/tone.md.")
    for work in ("python scripts/fill.py data.csv", "line 3: 2 rows", "cat references/tone.md > out.md"):
        assert work in parts["transcript"]
    assert parts["final message"] == "See references/tone.md."
    assert "greet" not in str(parts)


def test_a_skill_that_the_agent_writes_is_the_work():
    path = ".claude/skills/new/SKILL.md"
    transcript = [*tool_use("Write", {"file_path": path}), *shell(f"cat {path}", "Mine."), *says("The skill is ready.")]
    parts = seen(transcript, SKILL.under(".claude/skills/greet"), written=tree({path: "Mine."}))
    assert parts == seen(transcript, written=tree({path: "Mine."}))
    assert parts["transcript"].count(path) == 2 and "The skill is ready." in parts["transcript"]
    assert "+Mine." in parts["workspace diff"]


def test_a_command_that_does_more_than_read_the_skill_is_not_hidden():
    commands = [
        "cat SKILL.md | sh",
        "find . -name SKILL.md -delete",
        "cat SKILL.md $(rm data.csv)",
        "sed -i d SKILL.md",
    ]
    transcript = seen([entry for command in commands for entry in shell(command)], SKILL)["transcript"]
    assert all(command in transcript for command in commands)


def test_work_that_shares_a_name_with_a_file_of_the_skill_is_not_hidden():
    written = tree({"README.md": "Mine.", "docs/NOTES.md": "Also mine."})
    transcript = [
        *shell("cat README.md docs/NOTES.md", "Mine.\nAlso mine."),
        *shell("ls . docs", "README.md\nNOTES.md"),
        *shell("cat data.csv", "tools\nsee SKILL.md"),
    ]
    skill = tree({**SKILL, "README.md": "The Skill's.", "NOTES.md": "Its notes."})
    alone = seen(transcript, written=written)
    assert (
        seen(transcript, skill, written=written) == seen(transcript, skill.under("tools/x"), written=written) == alone
    )
    assert "+Mine." in alone["workspace diff"] and "see SKILL.md" in alone["transcript"]
