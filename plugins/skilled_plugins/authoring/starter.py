"""The first suite for a Skill."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from skilled_plugins.authoring.files import to_yaml
from skilled_plugins.machine.choice import Choice
from skilled_plugins.machine.manual_skills import call_sign, is_manual

_ISOLATED = "The agent sees only its own workspace, so `skilled run --baseline` can be believed."
_OPEN = "This sandbox does not isolate trials. `skilled doctor` lists the others; --baseline needs one that does."
_UNRELATED = """\
# The other half of a trigger test. A request that is near the Skill's subject, but not its job, tells you more.
title: The agent leaves the Skill alone for an unrelated request
input:
  prompt: What is 17 times 23?
should_trigger: false
"""
_PROMPT = "Summarise notes.txt in summary.md."
_TASK = f"""\
# To add a case, copy this file to a name that ends in .yaml and fill it in.
title: What this case shows
input:
  prompt: {_PROMPT}

# Files that the workspace starts with.
context:
  files:
    notes.txt: The launch moves to Friday.

# Gates cost nothing. If one fails, the case fails and the judge is not called.
expect:
  files_exist: [summary.md]
  # must_contain: [Friday]

# A model grades what a rule cannot. The other types are rule_based and script.
judge:
  type: agent_judge
  criteria:
    - summary.md gives Friday as the day of the launch.
"""
_REPLY = """\
# This engine has no tools, so a case can check only the reply. To add a case, copy this file.
title: What this case shows
input:
  prompt: "Summarise this in one line: the launch moves to Friday."

# Gates cost nothing. If one fails, the case fails and the judge is not called.
expect:
  must_contain: [Friday]

# A model grades what a rule cannot. The other types are rule_based and script.
judge:
  type: agent_judge
  criteria:
    - The reply gives Friday as the day of the launch.
"""
_OPTIONAL_MODEL = """\
  # Name a model, so that runs stay comparable when the agent's default changes.
  # model:
  #   name: MODEL
"""
_NEEDED_MODEL = """\
  # Name a model here, or with --model.
  # model: PROVIDER/MODEL
  # model: {name: MODEL, base_url: "http://localhost:8080/v1"}
"""
_PARALLELISM = """\
  # Trials run side by side where they cannot disturb each other, as in Docker, and elsewhere one at a time.
  # If yours use no fixed port and nothing else that they would share, have them do so anywhere:
  # parallelism: auto
"""
_NO_TOOLS = "The model sees only what it is sent, so `skilled run --baseline` can be believed in any sandbox."


def eval_yaml(choice: Choice, **more: Any) -> str:
    """The text of an eval.yaml. `more` are further top-level keys."""
    environment, cases = choice.environment, more.pop("cases", {})
    sandbox = {"type": environment.type} | ({"image": environment.image} if environment.image else {})
    has_tools = choice.engine.capabilities.has_tools
    about_sandbox = _NO_TOOLS if not has_tools else _ISOLATED if environment.isolated else _OPEN
    model = {"model": {"name": choice.engine.model.name}} if choice.engine.model.name else {}
    about_model = "" if model else _OPTIONAL_MODEL if has_tools else _NEEDED_MODEL
    blocks = [
        "# Paths here and in the cases start at the Skill's folder.\nschema_version: v1alpha1\n",
        f"# {about_sandbox}\n{to_yaml({'environment': sandbox})}",
        to_yaml({"engine": {"name": choice.engine.name, **model}}) + about_model,
        *(to_yaml({key: value}) for key, value in more.items() if value),
        (to_yaml({"cases": cases}) if cases else "cases:\n") + _PARALLELISM,
    ]
    return "\n".join(blocks)


def starter(evals: Path, frontmatter: Mapping[str, Any], choice: Choice) -> dict[Path, str]:
    """The files of a first suite, by path."""
    files = {evals / "eval.yaml": eval_yaml(choice)}
    if not choice.engine.capabilities.has_tools:
        return files | {evals / "cases/task.yaml": _REPLY}
    if not choice.engine.capabilities.reports_activation or is_manual(evals.parent):
        task = _TASK.partition("\n")[2]
        if sign := call_sign(evals.parent, choice.engine):
            name = frontmatter.get("name") or evals.parent.resolve().name
            task = task.replace(_PROMPT, json.dumps(f"{sign}{name} {_PROMPT}", ensure_ascii=False))
        return files | {evals / "cases/task.yaml": task}
    prompt = f"I need help with this: {' '.join(frontmatter['description'].split())}"
    case = {"title": "The agent loads the Skill when it applies", "input": {"prompt": prompt}, "should_trigger": True}
    advice = "# This prompt only repeats the Skill's description. Replace it with what a user would really type.\n"
    return files | {
        evals / "cases/triggers.yaml": advice + to_yaml(case),
        evals / "cases/stays-quiet.yaml": _UNRELATED,
        evals / "cases/task.yaml.example": _TASK,
    }
