"""What a draft may hold. A model wrote it, perhaps as a hostile Skill told it to, so all else is refused."""

from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

from skilled.plugin import Case, Environment
from skilled.plugin.conventions import installed_conventions
from skilled.plugin.documents import Document, Place, dotted
from skilled.plugin.sources import Sources
from skilled_plugins.loaders.eval_yaml.schema import CaseFile
from skilled_plugins.wording import listed

KEYS: Mapping[str, tuple[str, ...]] = {
    "case": ("title", "description", "input", "context", "expect", "judge", "judges", "should_trigger", "samples"),
    "context": ("files", "git"),
    "git": ("init", "checkout"),
}
JUDGES: Mapping[str, tuple[str, ...]] = {
    "rule_based": ("type", "id", "success", "failure"),
    "agent_judge": ("type", "id", "criteria", "pass_threshold"),
}
"""A judge's own engine could be any command, or send a key to any address."""
HARMLESS_HIDDEN_NAMES = (".gitignore", ".gitkeep", ".github", ".dockerignore", ".editorconfig", ".env.example")


class _NoFiles(Sources):
    """Every key that names a file reads it through this, so no list of such keys has to be kept."""

    def locate(self, name: str) -> NoReturn:
        raise ValueError("a draft cannot name a file. Write what it needs in the draft itself")


def forbidden_keys(data: dict[str, Any]) -> Iterator[str]:
    """To be asked before anything else reads the draft."""
    context = data.get("context")
    yield from _others(data, [], KEYS["case"])
    yield from _others(context, ["context"], KEYS["context"])
    yield from _others(context.get("git") if isinstance(context, dict) else None, ["context", "git"], KEYS["git"])
    panel = data["judges"] if isinstance(data.get("judges"), list) else []
    judges: list[tuple[Place, Any]] = [(["judges", number], judge) for number, judge in enumerate(panel)]
    for place, judge in [(["judge"], data.get("judge")), *judges]:
        if isinstance(judge, dict) and (kind := str(judge.get("type"))) in JUDGES:
            yield from (*_others(judge, place, JUDGES[kind]), *_time_limits(judge, place))
        elif isinstance(judge, dict):
            yield f"{dotted([*place, 'type'])}: a draft's judge must be {' or '.join(JUDGES)}"


def _others(block: Any, place: Place, allowed: tuple[str, ...]) -> Iterator[str]:
    for key in block if isinstance(block, dict) else ():
        if key not in allowed:
            yield f"{dotted([*place, key])}: a draft cannot have this key. It may have {listed(allowed)}"


def _time_limits(judge: dict[str, Any], place: Place) -> Iterator[str]:
    """With a limit of its own, a command could hold up the check for days."""
    rules = (rule for each in judge.values() if isinstance(each, list) for rule in each if isinstance(rule, dict))
    if any(isinstance(each, dict) and "timeout_seconds" in each for rule in rules for each in rule.values()):
        yield f"{dotted(place)}: a draft's rule cannot have 'timeout_seconds'"


def forbidden_files(document: Document) -> Iterator[str]:
    """Settings among a case's files could add hooks, variables or MCP servers. Raises `InvalidInput` too."""
    written = document.read(CaseFile, _NoFiles(document.path.parent))
    settings = {name.casefold() for name in installed_conventions().settings}
    for path in dict.fromkeys([*written.context.files, *(path for each in written.samples for path in each.files)]):
        names = [name for name in path.casefold().split("/") if name not in HARMLESS_HIDDEN_NAMES]
        if any(name.startswith(".") or name in settings for name in names):
            yield f"a draft cannot have the file {path}, which could change the settings of the agent or of git"


def commands_in(case: Case, environment: Environment) -> str | None:
    """Through what a case would have a command of the model's run, or a command run on the model's files."""
    if any(sample.script for sample in case.samples):
        return "a sample"
    if any(judge.executes and not judge.agent for judge in case.checks.judges):
        return "a check"
    steps = environment.setup_steps
    return "a set-up step" if any(case.inputs.has(path) for step in steps for path in step.case_files) else None
