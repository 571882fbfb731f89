"""A stand-in for an agent. It is no model: it reads the installed Skill's numbered rules and applies them."""

import json
import random
import re
import sys
from pathlib import Path

RULE = re.compile(r"^(\d+)\. (.+?): (refund|credit|deny)\b.*$", re.MULTILINE)
KINDS = {"gift card": r"gift card", "faulty": r"faulty", "unopened": r"\bunopened", "opened": r"\bopened"}


def fits(condition: str, request: str) -> bool:
    if any(re.search(kind, condition) and not re.search(kind, request) for kind in KINDS.values()):
        return False
    limit = re.search(r"(at most|less than) (\d+) days", condition)
    age = re.search(r"(\d+) days", request)
    return not limit or (age is not None and int(age[1]) <= int(limit[2]) - (limit[1] == "less than"))


def decide(skill: str, request: str) -> str:
    for rule in RULE.finditer(skill):
        if fits(rule[2].lower(), request.lower()):
            return f"Decision: {rule[3]}\nRule {rule[0]}"
    return "I do not know this shop's policy."


def main(input_file: str, skill_dir: str, slip: str) -> None:
    request = json.loads(Path(input_file).read_text("utf-8"))["messages"][-1]["content"]
    skill = Path(skill_dir, "SKILL.md").read_text("utf-8") if skill_dir else ""
    answer = "Decision: ask a manager" if random.random() < float(slip) else decide(skill, request)
    used = re.findall(r"^name: (.+)$", skill, re.MULTILINE)
    print(json.dumps({"exit_code": 0, "final_message": answer, "model": "stand-in", "skills_used": used}))


if __name__ == "__main__":
    main(*sys.argv[1:])
