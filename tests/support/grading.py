"""For tests of graders: grading in this process, and judges that are small programs."""

import json
import sys

from skilled.contract.evidence import Evidence, Message, ToolCall, ToolResult
from skilled.contract.tree import File, Tree
from skilled.plugin import registry
from skilled.testing.grader import copies_in, graded
from skilled_plugins.settings.judges import JudgeSettings, SuiteSources
from support.project import with_paths

# Judges in Python get `request`, `prompt`, `criteria`, `said`, `calls`, `logged`, `reply(...)` and `decide(...)`.
_JUDGE = """\
import json, os, re, sys, time
def read(path):
    with open(path, encoding="utf-8", errors="replace") as file:
        return file.read()
request = json.loads(read(sys.argv[1]))
prompt, case_id = request["messages"][-1]["content"], request["case_id"]
criteria = re.findall(r"^\\d+\\. (.*)", prompt.rpartition("\\nCriteria:\\n")[2], re.M)
said = "".join(re.findall(r": final message>>>\\n(.*?)\\n<<<END", prompt, re.S))
paths = [os.path.join(folder, name)[2:] for folder, _, names in os.walk(".") for name in names]
files = {{path: read(path) for path in paths if os.path.isfile(path)}}
log = {log!r}
with open(log, "a") as lines:
    lines.write(json.dumps({{"request": request, "prompt": prompt, "files": files}}) + "\\n")
logged = [json.loads(line) for line in read(log).split("\\n")[:-1]]  # Another judge may be writing the last.
calls = sum(each["request"]["case_id"] == case_id for each in logged)
def reply(text, **fields):
    print(json.dumps({{"exit_code": 0, "final_message": text, "input_tokens": 50, "output_tokens": 5, **fields}}))
    sys.exit(0)
def verdicts(*passed):
    entries = [{{"criterion": n, "evidence": "seen", "passed": each}} for n, each in enumerate(passed, 1)]
    return json.dumps({{"verdicts": entries}})
def decide():
    reply(verdicts(*(criterion.split()[-1] in said for criterion in criteria)))
"""


def judge_engine(project, code="decide()"):
    """An engine block. `decide()` passes each criterion whose last word is in the final message."""
    project.write("evals/judge.py", _JUDGE.format(log=str(project.base / "judge.log")) + with_paths(code))
    local = {"command": sys.executable, "args": ["-SE", "evals/judge.py", "${input_file}"]}
    return {"name": "test-judge", "custom": {"local": local}}


def judge_calls(project):
    """What the judge was given in each call: `request`, `prompt` and `files`."""
    log = project.base / "judge.log"
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def agent_judge(engine, *criteria, **settings):
    return {"type": "agent_judge", "criteria": list(criteria), **({"engine": engine} if engine else {}), **settings}


def script(project, name, content, **settings):
    project.write(name, content)
    return {"type": "script", "script_path": name, **settings}


def host():
    return registry.load("sandboxes", "none")(type="none")


def read_grader(block, project=None, engine=None):
    context = SuiteSources(project.root, judges=JudgeSettings(default_engine=engine)) if project else None
    return registry.load("graders", block["type"]).model_validate(block, context=context)


def grade(block, evidence=None, project=None):
    grader = read_grader(block, project)
    return graded(grader, evidence or Evidence(), copies_in(host(), grader))


def tree(files):
    return Tree({path: File(text.encode()) if isinstance(text, str) else text for path, text in files.items()})


def tool_use(name, arguments, output="", turn=1):
    """A call and its result."""
    call = ToolCall(id=json.dumps([name, arguments]), name=name, arguments=arguments)
    result = ToolResult(call_id=call.id, status="success", content=output)
    return [
        Message(role="tool_call", tool_call=call, turn=turn),
        Message(role="tool_result", tool_result=result, turn=turn),
    ]


def outcomes(row):
    """Whether each assertion of a stored row passed."""
    return [assertion["passed"] for assertion in row["grading"]["assertion_results"]]
