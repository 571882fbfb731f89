"""However alike the installed Skills are, only a call that shows the Skill's own instructions loads it."""

import json

from hypothesis import given
from hypothesis import strategies as st

from skilled.contract.evidence import ToolCall, ToolResult
from skilled.contract.tree import File
from skilled.plugin import Task
from skilled_plugins.engines.agent_cli.activation import SkillUse

NAMES = st.lists(st.sampled_from(["pdf", "pdf-forms", "my-pdf", "pdf.v2", "pdfs"]), min_size=2, max_size=3, unique=True)
BODIES = st.lists(st.sampled_from(["# Overview", "", 'Say "hi" to pdf.', "C:\\new", "Résumé"]), max_size=4)
STYLES = {
    "cat": "\n".join,
    "cat -n": lambda lines: "\n".join(f"{number:6}\t{line}" for number, line in enumerate(lines, 1)),
    "tail -n +5": lambda lines: "\n".join(lines[4:]),
    "script": lambda lines: json.dumps({"output": "\n".join(lines)}, ensure_ascii=False),
}


class Workspace:
    workspace = "/w"

    def __init__(self, files):
        self._files = files

    def get(self, path, *_, **__):
        return [(".", File("\n".join(self._files[path.removeprefix("/w/")]).encode()))]


@given(NAMES, BODIES, st.sampled_from(list(STYLES)), st.data())
def test_the_skill_that_was_read_gets_the_credit(names, shared, style, data):
    folders = {name: f".agents/skills/{name}" for name in names}
    files = {
        f"{folder}/SKILL.md": ["---", f"name: {name}", "description: d", "---", "# Use", *shared, *data.draw(BODIES)]
        for name, folder in folders.items()
    }
    read = data.draw(st.sampled_from(names))
    path = f"{folders[read]}/SKILL.md"
    use = SkillUse(Workspace(files), Task("case", skill=names[0], skill_folders=folders))
    call = ToolCall(name="Bash", arguments={"command": f"{style} {path}"})
    use.watch(call, ToolResult(status="success", content=STYLES[style](files[path])))
    assert use.state == ("loaded" if read == names[0] else "not_used")
