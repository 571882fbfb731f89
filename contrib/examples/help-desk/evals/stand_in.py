"""A stand-in for an agent. It is no model: it picks a Skill by the words of its description, and quotes from it."""

import json
import re
import sys
from pathlib import Path

LINK = re.compile(r"\]\(([^)]+\.md)\)")


def words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]{4,}", text.lower()))


def choose(descriptions: dict[str, str], prompt: str) -> str | None:
    """The Skill whose description has most words in common with the prompt."""
    common = {name: len(words(text) & words(prompt)) for name, text in sorted(descriptions.items())}
    return max(filter(common.get, common), key=common.__getitem__, default=None)


def quote(name: str, read: str) -> str:
    """The line on a Skill's subject, from all that was read."""
    line = re.search(rf"- ({re.escape(name.replace('-', ' '))} .*?\.)", read, re.IGNORECASE)
    return line[1] if line else "I do not know."


def field(skill: Path, key: str) -> str:
    found = re.search(rf"^{key}: (.+)$", skill.read_text("utf-8"), re.MULTILINE)
    return found[1] if found else ""


def main(input_file: str, skill_dir: str) -> None:
    prompt = json.loads(Path(input_file).read_text("utf-8"))["messages"][-1]["content"]
    installed = [*Path().rglob("SKILL.md"), *Path(skill_dir).glob("SKILL.md")]
    skills = {field(skill, "name"): skill for skill in installed}
    answer, used = "I do not know.", []
    if name := choose({name: field(skill, "description") for name, skill in skills.items()}, prompt):
        text = skills[name].read_text("utf-8")
        linked = filter(Path.is_file, (skills[name].parent / link for link in LINK.findall(text)))
        answer, used = quote(name, text + "".join(file.read_text("utf-8") for file in linked)), [name]
    print(json.dumps({"exit_code": 0, "final_message": answer, "model": "stand-in", "skills_used": used}))


if __name__ == "__main__":
    main(*sys.argv[1:])
