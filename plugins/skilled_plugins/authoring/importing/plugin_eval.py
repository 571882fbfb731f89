"""The cases of `claude plugin eval`: folders with a prompt.md and graders/*.md, a case.yaml, or both."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from skilled.plugin import yaml_data
from skilled.plugin.block import Many, Positive, Seconds
from skilled.plugin.documents import MAX_YAML_BYTES, Document, display_path, read_text, refuse
from skilled.plugin.frontmatter import split_frontmatter
from skilled_plugins.authoring.importing.plugin_graders import PluginGrader, add_grader
from skilled_plugins.loaders.eval_yaml.layout import read_mapping
from skilled_plugins.loaders.evals_json.checks import brief
from skilled_plugins.loaders.evals_json.draft import CaseData, CaseDraft
from skilled_plugins.loaders.evals_json.inputs import Inputs
from skilled_plugins.loaders.evals_json.source import ForeignTests

CASE_FILES = ("prompt.md", "case.yaml")

_PART_OF_THE_TASK = ("scaffold_script", "history_file", "append_system_prompt", "env")
_INSTEAD = {
    "runs": "use `skilled run --iteration N`",
    "model": "set engine.model in eval.yaml",
    "allowed_tools": "the agent has all its tools, inside the sandbox",
    "disallowed_tools": "the agent has all its tools, inside the sandbox",
    "plugins": "list their Skills under `skills` in eval.yaml",
    "scaffold_script": "use environment.setup_steps or context",
    "history_file": "use input.turns",
    "env": "set environment.env in eval.yaml",
}


class _Case(BaseModel):
    model_config = ConfigDict(extra="allow")

    schema_version: str = ""
    name: str = ""
    description: str = ""
    expected_outcome: str = ""
    tags: Many[str] = ()
    prompt: str = ""
    max_turns: Positive | None = None
    timeout_seconds: Seconds | None = None
    add_dirs: Many[str] = ()
    graders: list[PluginGrader] = []


def case_folders(folder: Path) -> list[Path]:
    found = []
    for place, below, files in os.walk(folder):
        below[:] = sorted(name for name in below if name not in ("results", "mocks", "node_modules", ".git"))
        if any(name in files for name in CASE_FILES):
            found.append(Path(place))
            if has_graders(found[-1]):
                below.clear()
    return found


def has_graders(folder: Path) -> bool:
    """Whether a folder is a case. A prompt.md alone may be anything: a fixture, or a part of the Skill."""
    return (folder / "case.yaml").exists() or (folder / "graders").is_dir()


def read_plugin_cases(
    folders: Sequence[Path], evals: Path, root: Path, skills: Sequence[str], tested: Sequence[str]
) -> ForeignTests:
    """The tests in case folders. `evals` is the folder around them, and `tested` are those of `skills` under test."""
    cases = list(filter(has_graders, folders))
    losses = [f"{display_path(folder)} has a prompt.md but no graders" for folder in folders if not has_graders(folder)]
    if (other := evals / "evals.json").exists():
        losses.append(f"{display_path(other)} is another set of tests. Import it with --add")
    answers = [*cases, *filter(Path.exists, [evals / "results"])]
    return ForeignTests([_draft(folder, evals, root, skills, tested) for folder in cases], losses, answers)


def _draft(folder: Path, evals: Path, root: Path, skills: Sequence[str], tested: Sequence[str]) -> CaseDraft:
    case = _read(folder)
    draft = CaseDraft(case.name or folder.name, case.prompt.strip(), tags=list(case.tags))
    draft.notes = list(filter(None, [case.description, case.expected_outcome and f"Expected: {case.expected_outcome}"]))
    draft.constraints = case.model_dump(include={"max_turns", "timeout_seconds"}, exclude_none=True)
    inputs = Inputs(root, folder, [folder / name for name in (*CASE_FILES, "graders")])
    for name in case.add_dirs:
        inputs.add_folder(draft, name)
    for grader in case.graders:
        add_grader(draft, grader, skills, tested)
    for key in (key for key, value in (case.model_extra or {}).items() if value):
        message = f"{brief(key)} has no counterpart in a case" + (f": {_INSTEAD[key]}" if key in _INSTEAD else "")
        (draft.obstacles if key in _PART_OF_THE_TASK else draft.losses).append(message)
    if any((place / "mocks").is_dir() for place in (folder, *folder.parents) if place.is_relative_to(evals)):
        draft.obstacles.append("its MCP mocks have another form here: use mcp.servers with `mode: mocked`")
    return draft


def _read(folder: Path) -> _Case:
    fields: CaseData = {}
    for document in _documents(folder):
        fields |= document.read(_Case).model_dump(exclude_unset=True)
    graders = [
        _markdown(path, "body", name=path.stem).read(PluginGrader) for path in sorted(folder.glob("graders/*.md"))
    ]
    case = _Case.model_validate(fields)
    case.graders += graders
    if not case.prompt.strip():
        raise refuse(folder, "has no prompt, in prompt.md or under execution.prompt in case.yaml")
    return case


def _documents(folder: Path) -> Iterator[Document]:
    if (path := folder / "case.yaml").exists():
        document = read_mapping(path)
        for key in [key for key in ("context", "execution") if isinstance(document.data.get(key), dict)]:
            document.data |= document.data.pop(key)
        document.data = _given(document.data)
        yield document
    if (path := folder / "prompt.md").exists():
        yield _markdown(path, "prompt")


def _markdown(path: Path, body_key: str, **defaults: str) -> Document:
    text = read_text(path, MAX_YAML_BYTES)
    # Frontmatter that was taken for a part of the prompt would tell the agent the expected outcome.
    head, body = split_frontmatter(trimmed := text.lstrip())
    lines_above = 1 + text.count("\n", 0, len(text) - len(trimmed))
    source = b"" if head is None else ("\n" * lines_above + head).encode()  # So that its lines keep their numbers.
    try:
        data = yaml_data.parse(source, is_test=True)
    except yaml_data.YamlError as error:
        raise refuse(path, *error.args) from None
    if not isinstance(data, dict):
        raise refuse(path, "should have a mapping of keys to values as its frontmatter", lines_above + 1)
    return Document(path, _given({**defaults, **data, body_key: body.strip() or None}), source)


def _given(data: CaseData) -> CaseData:
    return {key: value for key, value in data.items() if value is not None}
