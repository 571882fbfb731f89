"""Every example in the manual runs.

A page is followed from top to bottom, in the project that support/example_projects.py prepares for it. Commands are
typed, Python is executed, YAML is loaded as a suite, and output must be what was printed, numbers included. So a new
example is tested with no change here, and one of any other kind fails until it has a check below.
"""

import json
import re
import shlex
import subprocess
import tomllib
from contextlib import ExitStack

import click
import pytest
import yaml

from skilled.cli import cli
from skilled.errors import SkilledError
from support.agents import AGENTS, needs_claude, needs_codex
from support.example_projects import PREPARE, refund_policy
from support.examples import PAGES, Example, examples
from support.grading import agent_judge, judge_engine
from support.machine import needs_bwrap
from support.project import REPOSITORY, Project
from support.reader import Reader

# The commands that are only parsed, with the reason.
NOT_RUN = {
    r"(pip|npm) install |\.ci/small-model ": "It downloads",
    r"contrib/dev ": "It downloads, or starts these tests. CI starts them with it, and test_example.py runs the demo",
    r"docker |skilled .*--image skilled-agents": "The image has to be downloaded",
    r"(\S+ )?dask (scheduler|worker)": "It needs a fixed port or another machine. The test starts a cluster of its own",
    r"(\S+ )?python contrib/benchmarks": "It takes minutes",
}
# A page, a language and a pattern for how the example starts, with the test that reads it from the page and runs it.
RUN_ELSEWHERE = {
    ("README.md", "sh", "skilled run refund-policy"): "end_to_end/test_example.py",
    ("README.md", "text", ""): "end_to_end/test_example.py",
    ("getting-started.md", "sh", ""): "end_to_end/test_getting_started.py",
    ("getting-started.md", "text", ""): "end_to_end/test_getting_started.py",
    ("getting-started.md", "yaml", "name: Skills"): "end_to_end/test_getting_started.py",
    ("commands.md", "text", "Usage: "): "end_to_end/test_docs.py",
    ("ci.md", "yaml", "name: Skills"): "contrib/test_github_action.py",
    ("ci.md", "yaml", "repos:"): "plugins/commands/test_pre_commit.py",
    ("drafting.md", "sh", "skilled init --draft 4"): "end_to_end/test_drafting.py",
    ("drafting.md", "text", ""): "end_to_end/test_drafting.py",
    ("engines.md", "sh", ""): "end_to_end/test_five_agents.py",
    ("engines.md", "text", ""): "end_to_end/test_five_agents.py",
    ("plugins.md", "toml", "# skilled-(brief|csv|quiz)/"): "end_to_end/test_plugin_docs.py",
    ("plugins.md", "python", "# skilled-(brief|csv|quiz)/"): "end_to_end/test_plugin_docs.py",
    ("plugins.md", "sh", ".*(brief|csv|quiz)"): "end_to_end/test_plugin_docs.py",
    ("plugins.md", "yaml", "# evals/cases/brief"): "end_to_end/test_plugin_docs.py",
    ("plugins.md", "text", "france"): "end_to_end/test_plugin_docs.py",
    ("python-api.md", "python", ""): "kernel/test_api.py",
}
# These take long, and other tests do the same things. CI only parses their commands and tries their imports.
SLOW = {"drafting.md", "improving.md", *(f"engines/{name}.md" for name in ("copilot", "gemini", "qwen-code"))}
NEEDS = {
    **dict.fromkeys(("matrix.md", "network.md", "reports.md", "sandboxes.md"), (needs_bwrap,)),
    **dict.fromkeys(("drafting.md", "history.md", "improving.md"), (needs_bwrap, needs_claude)),
    **dict.fromkeys(("importing.md", "mcp.md", "scripted-model.md"), (needs_bwrap, needs_claude, needs_codex)),
    **{f"engines/{name.replace('_', '-')}.md": (needs_bwrap, agent.needs) for name, agent in AGENTS.items()},
}
CHECKS = {}


def checks(page, language, start=""):
    """In place of the usual way to try such an example."""
    return lambda check: CHECKS.update({(page, language, start): check}) or check


def entry_for(example, table):
    keys = (key for key in table if key[:2] == (example.page, example.language) and re.match(key[2], example.text))
    return next(keys, None)


def commands(example):
    return [re.sub(r" +# .*", "", line) for line in example.text.splitlines() if line and not line.startswith("#")]


def type_commands(reader, example):
    for line in commands(example):
        if not any(re.match(pattern, line) for pattern in NOT_RUN):
            reader.type(line)


USUAL = {"sh": type_commands, "python": Reader.run_python, "yaml": Reader.load_yaml, "text": Reader.see}


@checks("README.md", "sh", "skilled init")
def is_in_getting_started(reader, example):
    assert set(commands(example)) <= {line for each in examples("getting-started.md", "sh") for line in commands(each)}


@checks("architecture.md", "text")
def names_real_folders(reader, example):
    found = {path.name for top in ("kernel", "plugins") for path in (REPOSITORY / top).rglob("*")}
    assert set(re.findall(r"(\w+)/(?!\w)", example.text) + re.findall(r"\w+\.py", example.text)) <= found


@checks("runs.md", "text", "<skill>-workspace")
@checks("view.md", "text", "iteration-1/")
@checks("repositories.md", "text", "skills/notes|skilled-workspace")
def names_real_files(reader, example):
    if reader.page == "runs.md":
        reader.skilled("run", expect=0)
    names = re.findall(r"[\w<>*/-]+\.[a-z]+\b", example.text)
    assert names
    for name in names:
        assert list(reader.project.base.rglob(re.sub(r"<\w+>", "*", name))), name


@checks("ci.md", "yaml", r" +- id:")
def is_one_of_our_hooks(reader, example):
    (hook,) = yaml.safe_load(example.text)
    assert hook["id"] in [each["id"] for each in yaml.safe_load((REPOSITORY / ".pre-commit-hooks.yaml").read_text())]
    parse(["run", *hook["args"]])


@checks("custom-engines.md", "yaml")
def is_an_agent(reader, example):
    reader.project.write("evals/eval.yaml", "environment: {type: none}\n" + example.text)
    reader.project.write("evals/agent.py", "import sys; print(sys.argv[1], open(sys.argv[2] + '/SKILL.md').read())")
    reader.project.case("a", "asked", expect={"must_contain": ["asked", "Apply the first rule"]})
    reader.skilled("run", "--include-case-name", "a", expect=0)


@checks("custom-engines.md", "json")
def is_what_an_agent_gets(reader, example):
    reader.project.suite(reader.project.python_agent("answer(json.dumps(request))"))
    reader.project.case("a", "Hello", expect={"exit_code": 0})
    reader.skilled("run", "--include-case-name", "a", expect=0)
    assert json.loads(reader.project.rows()["a"]["response"]) | {"workspace": "/workspace"} == json.loads(example.text)


def debug_judge(reader, **given):
    sample = json.loads(examples("graders.md", "json")[-1].text)
    reader.project.write("input.json", json.dumps(sample | given))
    reader.skilled("debug", "judge", "input.json", expect=0)
    assert json.loads((reader.project.root / "grading.json").read_text())["summary"]["pass_rate"] == 1


@checks("graders.md", "python")
def is_a_grading_script(reader, example):
    reader.project.write("evals/graders/check.py", example.text)
    debug_judge(reader, judge={"type": "script", "script_path": "evals/graders/check.py"})


@checks("graders.md", "json", '{"verdicts"')
def is_a_judges_answer(reader, example):
    debug_judge(reader, judge=agent_judge(judge_engine(reader.project, f"reply({example.text!r})"), "It refunds"))


@checks("graders.md", "json", r'{\s*"case_id"')
def is_input_for_debug_judge(reader, example):
    debug_judge(reader, **json.loads(example.text))


@checks("many-cases.md", "yaml")
@checks("many-cases.md", "text", "order,")
def is_loaded_with_its_rows(reader, example):
    reader.files["evals/orders.csv"] = examples(reader.page, "text")[0].text
    if example.language == "yaml":
        reader.load_yaml(example)


@checks("reports.md", "json")
def is_a_line_of_the_event_log(reader, example):
    shown, events = json.loads(example.text), map(json.loads, (reader.project.base / "events").read_text().splitlines())
    real = next(event for event in events if event["event"] == shown["event"])
    assert (list(shown), list(shown["payload"])) == (list(real), list(real["payload"]))


@checks("tracing.md", "text")
def names_real_spans(reader, example):
    """A repository and a tool call are left to test_tracing.py."""
    assert len(reader.collector.requests) >= 2, "the command and the program each send a trace"
    reader.collector.requests.clear()
    reader.skilled("run", expect=0)
    span, names = reader.collector.take_trace(), re.findall(r"(?m)^ *(\w+)", example.text)
    (trial,) = span.children
    found = [each.name.split()[0] for each in (span, trial, *trial.children)]
    assert found == [name for name in names if name not in ("repository", "execute_tool")]


@checks("small-model.md", "text")
def is_worded_as_a_regression_is(reader, example):
    """It was measured once, on a model that has to be downloaded."""
    assert re.sub(r"\d+|returns", "", example.text.strip()) in re.sub(
        r"refund-day-30|\d+", "", examples("verdicts.md", "text")[0].text
    )


@checks("engines/copilot.md", "dockerfile")
def names_the_engines_variable(reader, example):
    """Building it would download an image."""
    sources = (REPOSITORY / "plugins/skilled_plugins/engines/copilot").glob("*.py")
    assert re.match(r"ENV (\w+)=", example.text)[1] in "".join(path.read_text() for path in sources)


def marked(page):
    return pytest.param(page, marks=[*NEEDS.get(page, ()), *[pytest.mark.slow] * (page in SLOW)])


@pytest.mark.parametrize("page", [marked(page) for page in PAGES if examples(page)])
@pytest.mark.ci
def test_the_page_works_as_written(page, tmp_path_factory):
    name = "greeter" if page in PREPARE else "refund-policy"
    reader = Reader(Project(tmp_path_factory.mktemp("p"), name), page)
    with ExitStack() as stack:
        PREPARE.get(page, refund_policy)(reader, reader.project, stack)
        # Output comes last, since a page may show it above the command that prints it.
        for example in sorted(examples(page), key=lambda example: example.language == "text"):
            if not entry_for(example, RUN_ELSEWHERE):
                print(example)
                (CHECKS.get(entry_for(example, CHECKS)) or USUAL[example.language])(reader, example)


def test_every_example_has_a_test_and_every_entry_an_example():
    found = [example for page in PAGES for example in examples(page)]
    special = RUN_ELSEWHERE | CHECKS
    assert [str(each) for each in found if each.language not in USUAL and not entry_for(each, special)] == []
    assert special.keys() == {entry_for(example, special) for example in found} - {None}
    lines = [line for example in found if example.language == "sh" for line in commands(example)]
    assert [pattern for pattern in NOT_RUN if not any(re.match(pattern, line) for line in lines)] == []
    assert [file for file in RUN_ELSEWHERE.values() if not (REPOSITORY / "tests" / file).exists()] == []


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("sh", "skilled run --baseline-days 3"),
        ("yaml", "input: {prompt: Hi}\nexpect: {must_contian: Hello}"),
        ("yaml", "notes: A key that skilled passes over"),
        ("python", "raise SystemExit(1)"),
        ("text", "All 16 cases failed."),
        ("text", "All 17 cases passed."),
        ("text", "6 cases passed."),
    ],
)
def test_a_wrong_example_would_be_noticed(project, language, text):
    (reader := Reader(project, "limits.md")).printed = "All 16 cases passed."
    with pytest.raises((AssertionError, SkilledError)):
        USUAL[language](reader, Example(reader.page, 1, language, text))


def parse(words, command=cli):
    """Refuse an unknown command or option, or an option that lacks its value."""
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        name, *words = words
        command = command.get_command(None, name)
        assert command, name
    command.make_parser(click.Context(command, **cli.context_settings)).parse_args(words)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page, "sh")])
def test_every_command_parses_and_names_what_exists(page):
    extras = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    script = "\n".join(example.text for example in examples(page, "sh"))
    subprocess.run(["bash", "-n", "-c", script], check=True)
    for line in re.findall(r"(?m)(?:^|-- |=\S+ )skilled (.*)", script):
        parse(shlex.split(line.partition(" > ")[0], comments=True))
    for path in re.findall(r"(?<= )(?:contrib|\.ci|plugins)/\S+", f" {script}".replace("\n", " ")):
        assert (REPOSITORY / path).exists(), path
    assert set(re.findall(r"skilled-eval\[(\w+)]", script)) <= extras.keys()
    for example in examples(page, "python") * (page in SLOW):
        exec("\n".join(re.findall(r"(?m)^from .*", example.text)), {})
    for package in re.findall(r"npm install -g (\S+)", script):
        assert f"{package}@" in (REPOSITORY / ".ci/run").read_text()
