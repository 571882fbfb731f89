"""Someone who follows a page of the manual, typing its commands and trying its files."""

import os
import re
import subprocess
from unittest import mock

import yaml

from skilled import api
from support.examples import assert_printed, examples
from support.project import SKILL_MD, Project, finish
from support.viewing import viewing

# What the YAML examples name or count on, and the pages do not show.
NAMED_FILES = {
    "evals/agent.py": "",
    "evals/graders/check.py": "raise SystemExit(1)",
    "evals/order.schema.json": '{"type": "object"}',
    "evals/cases/judged.yaml": {
        "input": {"prompt": "Hi"},
        "judge": {"type": "agent_judge", "criteria": ["The reply greets"]},
    },
    "scripts/requirements.txt": "",
    "../sibling/SKILL.md": SKILL_MD.replace("greeter", "sibling"),
}


class Reader:
    """`names` has what to put in place of a page's own names. `printed` is all the output so far."""

    def __init__(self, project, page):
        self.project, self.page, self.printed, self.exit_codes = project, page, "", {0}
        self.names, self.files = {"my-skill": project.root.name}, dict(NAMED_FILES)
        for example in examples(page):
            if named := re.match(r"# (\S+\.\w+)\n", example.text):
                self.files[named[1]] = example.text

    def filled_in(self, text):
        for name, ours in self.names.items():
            text = re.sub(rf"(?<![\w-]){re.escape(name)}(?!\w)", str(ours), text)
        return text

    def skilled(self, *arguments, **options):
        result = self.project.skilled(*arguments, **options)
        self.printed += result.text
        return result

    def start(self, *argv):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(argv, cwd=self.project.root, env=self.project.env, encoding="utf-8", **pipes)

    def type(self, line):
        """The shell expands the words of a skilled command, which then runs in a fork. Any other is all the shell's."""
        line = self.filled_in(line)
        if not re.match(r"(\w+=\S+ )*skilled ", line):
            self.printed += finish(self.start("bash", "-ec", line), expect=0).out
            return
        words = finish(self.start("bash", "-ec", f"""exec 3>&1; skilled() {{ printf '%s\\0' "$@" >&3; }}; {line}"""), 0)
        arguments = words.out.split("\0")[:-1]
        if arguments[0] == "view":
            with viewing(self.project, *arguments[1:]) as client:
                assert self.project.root.name in client.get("", follow_redirects=True).text
            return
        result = self.skilled(*arguments, env=dict(re.findall(r"(\w+)=(\S+) ", line.partition("skilled ")[0])))
        assert result.code in self.exit_codes and "error: " not in result.err.lower(), (line, result)

    def run_python(self, example):
        self.printed += self.project.python(self.filled_in(example.text)).out

    def load_yaml(self, example):
        """Make a suite of it, by its shape or the name in its first line, and have skilled find nothing to warn of."""
        (folder := self.project.base / f"line-{example.line}").mkdir()
        skill, data = Project(folder), yaml.safe_load(example.text)
        suite = {"environment": {"type": "bubblewrap"}, "engine": {"name": "claude_code"}}
        case, name = {"input": {"prompt": "Hello"}, "expect": {"must_contain": "hello"}}, example.text.split()[1]
        if isinstance(data, list):
            case["judge"] = {"type": "rule_based", "success": data}
        elif name not in self.files:
            (case if "input" in data or "judges" in data else suite).update(data)
        if "case_files" in example.text:
            case["context"] = {"files": {"package.json": "{}"}}
        if case.get("should_trigger"):
            del case["expect"]
        if "user_simulator" not in suite:
            suite |= next((each for each in self._blocks() if list(each) == ["user_simulator"]), {})
        if name.startswith("evals/mcp/"):
            suite["mcp"] = self._blocks()[0]["mcp"]
        for path, content in ({"evals/eval.yaml": suite, "evals/cases/a.yaml": case} | self.files).items():
            skill.write(path, content)
        with mock.patch.dict(os.environ, skill.env | {"SEARCH_TOKEN": "a-token", "GH_TOKEN": "a-token"}, clear=True):
            assert not (warnings := api.validate_suite(skill.root).warnings), warnings

    def _blocks(self):
        return [yaml.safe_load(example.text) for example in examples(self.page, "yaml")]

    def see(self, example):
        assert_printed(example, self.printed, self.filled_in)
