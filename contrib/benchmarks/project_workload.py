"""A workload shaped like coding tasks: a git fixture, cases from a CSV file, a long transcript and a grading script.

The agent is a shell script, so nearly all of the time is skilled's and the sandbox's. It passes a case if the Skill
still has the rule for that case's table.
"""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from workloads import write

TABLES = ("orders", "users", "invoices", "stock")
TOOL_CALLS = 30
AGENT = """\
#!/bin/sh
grep -qs "Lock $1 first" "$2/SKILL.md" && lock="LOCK $1;"
mkdir -p migrations
echo "$lock ALTER TABLE $1 ADD note text;" > "migrations/$1.sql"
echo "# The table $1 has a note." >> src/0/0.py
cat "$2/references/$1.md" > /dev/null 2>&1
cat <<'END'
{result}
END
"""
CASE = """\
for_each: evals/changes.csv
id: change-{{number}}
input: {prompt: "{{table}}"}
context: {repo_fixture: evals/project, git: {init: true}}
expect: {files_exist: ["migrations/{{table}}.sql"]}
judges:
  - {id: reply, type: rule_based, success: [{output_matches: {all: ['added .* column']}}]}
  - {id: locks, type: script, script_path: evals/graders/locks.sh}
samples:
  good: [{reply: I added the column., files: {"migrations/{{table}}.sql": "LOCK {{table}};"}}]
  bad: [{reply: I added the column., files: {"migrations/{{table}}.sql": "ALTER TABLE {{table}};"}}]
"""


def _result() -> str:
    transcript = []
    for number in range(TOOL_CALLS):
        call = {"id": f"t{number}", "name": "Read", "arguments": {"file_path": f"src/0/{number}.py"}}
        result = {"call_id": call["id"], "status": "success", "content": _module(number)}
        transcript += [{"role": "tool_call", "tool_call": call}, {"role": "tool_result", "tool_result": result}]
    usage = {"input_tokens": 9000, "output_tokens": 400, "cost_usd": 0.03, "skills_used": ["migrations"]}
    return json.dumps(
        {"exit_code": 0, "final_message": "I added the **note** column.", "transcript": transcript} | usage
    )


def _module(number: int) -> str:
    return "".join(f"def step_{number}_{line}(rows):\n    return rows[{line}:]\n\n\n" for line in range(40))


@dataclass
class ProjectWorkload:
    folder: Path
    cases: int
    fixture_files: int
    environment: dict[str, str]

    def __post_init__(self) -> None:
        self.skill = self.folder / "migrations"
        self.edit()
        for table in TABLES:
            write(self.skill / f"references/{table}.md", f"The table {table} is large.\n" * 50)
        for number in range(self.fixture_files):
            write(self.skill / f"evals/project/src/{number // 20}/{number}.py", _module(number))
        rows = (f"{number},{TABLES[number % len(TABLES)]}\n" for number in range(self.cases))
        write(self.skill / "evals/changes.csv", "number,table\n" + "".join(rows))
        write(self.skill / "evals/cases/change.yaml", CASE)
        write(self.skill / "evals/graders/locks.sh", "#!/bin/sh\ngrep -q LOCK migrations/*.sql\n")
        write(self.skill / "evals/agent.sh", AGENT.format(result=_result()))
        local = {"command": "sh", "args": ["evals/agent.sh", "${prompt}", "${skill_dir}"]}
        suite = {"environment": self.environment, "engine": {"name": "shell", "custom": {"local": local}}}
        write(self.skill / "evals/eval.yaml", json.dumps(suite | {"cases": {"parallelism": 4}}))
        for command in ("init -q", "add -A", "-c user.name=a -c user.email=a@example.com commit -qm First"):
            subprocess.run(["git", *command.split()], cwd=self.folder, check=True)

    def edit(self, ending: str = "", without: str = "") -> None:
        """Write SKILL.md with more text at its end, or without the rule for one table."""
        rules = (
            f"## {table}\nLock {table} first. See references/{table}.md.\n\n" for table in TABLES if table != without
        )
        start = "---\nname: migrations\ndescription: Writes database migrations.\n---\n"
        write(self.skill / "SKILL.md", start + "".join(rules) + "## Style\nWrite SQL in capitals.\n" + ending)
