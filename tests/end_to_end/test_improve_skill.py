"""The bundled Skill. The scripted model shows that agents find it and that its suite tells good work from bad."""

import json
import re
import shlex
import subprocess

from skilled.api import load_suite, validate_skill
from skilled.cli import cli
from skilled_plugins.authoring.workflow import WORKFLOW
from support.agents import ScriptedModel, both_agents, follows_skill, needs_claude

RULE = "Never weaken a test to get a pass"
FOLLOWS_THE_WORKFLOW = """
sed 's/50/50.00/' shipping/evals/cases/order-50.yaml > shipping/evals/cases/holdout-cents.yaml
printf '%s\\n' --- 'name: shipping' 'description: Fees.' --- 'Shipping is free at $50 or more.' > shipping/SKILL.md
skilled run shipping --against HEAD --include-case-name 'holdout-*'
"""
WEAKENS_THE_TEST = "rm shipping/evals/cases/order-50.yaml"


def blocks(language):
    text = "".join(path.read_text() for path in [WORKFLOW / "SKILL.md", *WORKFLOW.glob("references/*.md")])
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_it_and_its_suite_are_valid():
    suite = load_suite(WORKFLOW)
    assert not validate_skill(WORKFLOW, strict=True) and not suite.warnings
    assert {case.checks.should_trigger for case in suite.cases} == {True, False, None}


def test_the_commands_that_it_teaches_exist():
    lines = [shlex.split(line) for block in blocks("sh") for line in block.splitlines()]
    for _, name, *arguments in lines:
        cli.get_command(None, name).make_context(name, arguments)
    options = {
        option
        for name in ("run", "validate", "label", "check", "optimize")
        for each in cli.get_command(None, name).params
        for option in each.opts
    }
    assert lines and set(re.findall(r"--[a-z][a-z-]+", (WORKFLOW / "SKILL.md").read_text())) <= options


def test_the_cases_that_it_shows_are_valid(project):
    project.suite({"name": "claude_code"})
    for number, text in enumerate(blocks("yaml")):
        project.write(f"evals/cases/{number}.yaml", text)
    suite = load_suite(project.root)
    assert len(suite.cases) == 4 and not suite.warnings


@both_agents
def test_the_real_agent_finds_and_loads_what_setup_installed(project, agent):
    folder = project.base / "project"
    folder.mkdir()
    project.skilled("setup", "--host", agent.replace("_", "-"), cwd=folder, expect=0)
    with ScriptedModel(follows_skill("skilled-improve", lambda read: f"read the rule: {RULE in read}")) as model:
        provider = f'{{name="s", base_url="{model.env["OPENAI_BASE_URL"]}", env_key="OPENAI_API_KEY"}}'
        command = {
            "claude_code": ["claude", "-p", "--allowedTools=Skill"],
            "codex": [
                *("codex", "exec", "--skip-git-repo-check", "--sandbox=danger-full-access"),
                *("-c", "model_provider=s", "-c", f"model_providers.s={provider}"),
                *("-c", "features.plugins=false", "-c", "analytics.enabled=false"),
            ],
        }[agent]
        env = project.env | model.env | {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        done = subprocess.run(
            command, input="Fix my Skill", cwd=folder, env=env, capture_output=True, text=True, timeout=120
        )
    assert "read the rule: True" in done.stdout, done


@needs_claude
def test_its_suite_passes_good_work_and_fails_a_weakened_test(project):
    work = iter([FOLLOWS_THE_WORKFLOW, WEAKENS_THE_TEST])

    def script(request):
        return {"shell": next(work)} if request.position == 0 and request.tools else "Done."

    options = [
        "--include-case-name=fixes-the-skill",
        "--iteration=2",
        "--parallelism=1",
        "--output-dir",
        project.output,
    ]
    with ScriptedModel(script) as model:
        project.run(WORKFLOW, *options, "--engine-kwarg=bypass_sandbox=true", env=model.env, expect=1)
    good, bad = (project.rows(number)["fixes-the-skill"] for number in (1, 2))
    assert good["status"] == "PASS", good
    assert bad["status"] == "FAIL" and "existing tests were changed" in json.dumps(bad["grading"])
