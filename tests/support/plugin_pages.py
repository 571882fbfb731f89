"""The examples in a page of the manual about plugins."""

import re


def section(page, title):
    return page.partition(f"\n## {title}")[2].partition("\n## ")[0]


def fences(text, *languages):
    return [code for language, code in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", text) if language in languages]


def write_files(text, project):
    """Write each example at the path in its first line: a package beside the Skill, and a suite's file inside it."""
    for code in fences(text, "toml", "python", "yaml"):
        path = code.partition("\n")[0].removeprefix("# ")
        project.write(path if path.startswith("evals/") else f"../{path}", code)
