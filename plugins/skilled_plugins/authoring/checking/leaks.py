"""Answers that lie where the agent can read them: in the prompt, or among the case's starting files."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from skilled.contract.text_checks import contains
from skilled.contract.tree import display_name
from skilled.plugin import Case
from skilled.plugin.documents import display_path
from skilled.plugin.files import MIB
from skilled.plugin.sources import read_file
from skilled_plugins.authoring.checking.damage import is_named_in, text_of, visible_files
from skilled_plugins.authoring.checking.probe import Probe
from skilled_plugins.authoring.checking.report import Finding
from skilled_plugins.settings.demands import Demands

SHORTEST_ANSWER = 20
"""A shorter text may be there by chance, or as one of the choices."""
MOST_PASTED = 3
_ANSWER_NAME = re.compile(r"(?i)(^|/)(expected|solutions?|answers?|golden)([._-][^/]*)?$")


def files_to_paste(case: Case) -> list[tuple[str, str]]:
    """The starting files, with their text, that the prompt does not point to and that have what the reply needs."""
    demands = Demands.of(case)
    if not (case.inputs and (demands.texts or demands.patterns)):
        return []
    given = demands.met_by(case.prompt)
    texts = ((path, text_of(file).encode(errors="replace").decode()) for path, file in visible_files(case.inputs))
    telling = (
        (path, text) for path, text in texts if demands.met_by(text) - given and not is_named_in(case.prompt, path)
    )
    return [(display_name(path), text) for path, text in islice(telling, MOST_PASTED)]


def leaks(case: Case, probes: Sequence[Probe]) -> Iterator[Finding]:
    good = [probe for probe in probes if probe.kind == "good"]
    for probe in good:
        reply = probe.evidence.final_message.strip()
        if len(reply) >= SHORTEST_ANSWER and reply != case.prompt.strip() and contains(case.prompt, reply):
            yield Finding(kind="answer_in_prompt", message=f"The prompt holds the whole reply of {probe.name}.")
    if not case.inputs:
        return
    answers, own = dict(_answers(case, good)), _case_file(case)
    for path, file in visible_files(case.inputs):
        content, name = file.data.strip(), f"The starting file {display_name(path)}"
        if case.file and own and content == own:
            message = f"{name} is the case itself, {display_path(case.file)}, so the agent can read its checks."
            yield Finding(kind="answer_in_files", proven=True, message=message)
        elif is_named_in(case.prompt, path):
            continue
        elif content and content in answers:
            yield Finding(kind="answer_in_files", message=f"{name} is the same as {answers[content]}.")
        elif _ANSWER_NAME.search(path):
            yield Finding(kind="answer_in_files", message=f"{name} is named like an answer, and the agent can read it.")


def _answers(case: Case, good: Sequence[Probe]) -> Iterator[tuple[bytes, str]]:
    for probe in good:
        yield probe.evidence.final_message.encode().strip(), f"the reply of {probe.name}"
        for path, file in visible_files(probe.evidence.written):
            if file.size <= MIB:
                yield file.data.strip(), f"the {display_name(path)} of {probe.name}"
    yield from ((each.script.strip(), f"the script of {each.name}") for each in case.samples if each.is_good)
    if golden := case.checks.expect.golden_file:
        yield golden.data.strip(), f"the golden file, {golden.path}"


def _case_file(case: Case) -> bytes | None:
    with suppress(ValueError):
        return read_file(case.file, MIB).strip() if case.file else None
    return None


def named_skill(case: Case, skill_name: str) -> Iterator[Finding]:
    """For a trigger test: a prompt that asks for the Skill does not test its description."""
    name = re.escape(skill_name)
    asks = rf"(?i)(?<![\w-]){name}\W{{1,2}}skill\b|\bskill\W{{1,2}}{name}(?![\w-])"
    if case.checks.should_trigger and re.search(asks, case.prompt):
        message = "The prompt names the Skill, so it would load whatever its description says."
        yield Finding(kind="answer_in_prompt", message=message)
