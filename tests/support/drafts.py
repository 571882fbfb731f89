"""Drafts whose worth is known, and agents that hand them in."""

import json
import shlex

import yaml

from support.project import rules, says

SKILL_MD = "---\nname: greeter\ndescription: Greets sailors.\n---\nGreet a sailor with Ahoy.\n"


def task(prompt="Greet Ann, who sails.", **changes):
    """A sound draft, unless it is changed."""
    samples = {"good": ["Ahoy, Ann!"], "bad": ["Hello, Ann!"]}
    case = {"input": {"prompt": prompt}, "judge": rules(says("Ahoy")), "samples": samples} | changes
    return yaml.safe_dump({key: value for key, value in case.items() if value is not None}, sort_keys=False)


def trigger(prompt, should):
    return yaml.safe_dump({"input": {"prompt": prompt}, "should_trigger": should})


def writing(**drafts):
    """A shell command that hands in these drafts."""
    return " && ".join(f"printf %s {shlex.quote(text)} > drafts/{name}.yaml" for name, text in drafts.items())


def drafter(project, *turns, sandbox="none", **settings):
    """Write a suite whose agent does one of `turns` each time that it is asked to draft.

    A turn has `files` to write and `code` to run, and its other keys are the agent's result. In a trial the agent says
    Ahoy if it has the Skill. Each call costs a dollar.
    """
    code = f"""
        turns = json.loads({json.dumps(turns)!r})
        if case_id != "drafting":
            answer("Ahoy!" if list(Path().rglob("SKILL.md")) else "Hello!", cost_usd=1.0)
        turn = turns[calls() - 1 if log.exists() else int("last\\x20chance" in prompt)]
        if log.exists():
            seen = {{str(path): path.read_text() for path in Path().rglob("*") if path.is_file()}}
            log.with_name(f"seen-{{calls()}}.json").write_text(json.dumps([prompt, seen, dict(os.environ)]))
        for name, text in turn.pop("files", {{}}).items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        exec(turn.pop("code", ""))
        answer(turn.pop("reply", "Done."), **{{"cost_usd": 1.0, **turn}})
    """
    project.write("SKILL.md", SKILL_MD)
    project.suite(project.python_agent(code), sandbox, **settings)
    return project


def handing_in(**drafts):
    return {"files": {f"drafts/{name}.yaml": text for name, text in drafts.items()}}


def seen(project, turn):
    """The prompt, the files and the variables that a `drafter` had in a turn."""
    return json.loads((project.base / f"seen-{turn}.json").read_text())
