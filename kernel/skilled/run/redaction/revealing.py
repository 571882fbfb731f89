"""Putting credentials back into evidence, so that a check sees what the agent really wrote."""

import os
from collections.abc import Iterator, Mapping
from itertools import chain

from skilled.contract.evidence import Evidence
from skilled.contract.file import File, has_any
from skilled.contract.tree import Tree
from skilled.run.redaction.files import LAYERS, FileRewrite, not_kept
from skilled.run.redaction.finding import label_of
from skilled.run.redaction.markers import MARKER, check_digits, variable_of, whole_of
from skilled.run.redaction.texts import TextReplacer


class Unredactor:
    """Replaces markers with the credentials that they stand for."""

    def __init__(self, markers: Mapping[str, str]) -> None:
        self._values = {marker: value for value, marker in markers.items()}

    def evidence(self, evidence: Evidence) -> Evidence:
        """A marker whose credential is gone stays, and is in the result's `unrevealed`. A file with one is not kept."""
        stored = dict.fromkeys(_markers_in(evidence)) if evidence.redactions is None else evidence.redactions
        if not (stored or evidence.withheld):
            return evidence
        values = {marker: self._value(marker, digits) for marker, digits in stored.items()}
        lost = {marker: self._why_lost(marker) for marker, value in values.items() if value is None}

        def change(rewrite: FileRewrite, file: File) -> File | None:
            reasons = (why for marker, why in lost.items() if has_any(file.chunks(), [os.fsencode(marker)]))
            return not_kept(file, why) if (why := next(reasons, None)) else rewrite.substituted(file)

        texts = TextReplacer({marker: value for marker, value in values.items() if value is not None})
        real = FileRewrite(texts, change).evidence(evidence) if stored else evidence
        trees = {layer: Tree(getattr(real, layer)) for layer in LAYERS} if evidence.withheld else {}
        for name, file in evidence.withheld.items():
            layer, _, path = name.partition("/")
            trees[layer][texts.text(path)] = file
        return real.model_copy(update={**trees, "unrevealed": lost}) if trees or lost else real

    def tree(self, tree: Tree) -> Tree:
        """A stored Skill, with the values that its credentials have now. A file whose own key is gone is not kept."""
        real = FileRewrite(TextReplacer(self._values), FileRewrite.substituted).tree(tree) if self._values else tree
        lost = (path for path, file in real.items() if has_any(file.chunks(), [f"[redacted {label_of(path)}".encode()]))
        reason = "it was stored with a credential redacted, which the Skill has no more"
        return Tree(real | {path: not_kept(real[path], reason) for path in lost})

    def _value(self, marker: str, digits: str | None) -> str | None:
        """A marker's number depends on what else was known at the time, so it may have had another."""
        variable, (marker, part) = variable_of(marker), whole_of(marker)
        if digits is None:
            return self._values.get(marker)
        namesakes = sorted((each for each in self._values if variable_of(each) == variable), key=marker.__ne__)
        values = map(self._values.__getitem__, namesakes)
        return next((value[part] for value in values if check_digits(variable, value) == digits), None)

    def _why_lost(self, marker: str) -> str:
        variable = variable_of(marker)
        state = "has changed since" if variable in map(variable_of, self._values) else "is not set now"
        return f"it was stored with {variable} redacted, and that credential {state}"


def _markers_in(evidence: Evidence) -> Iterator[str]:
    """For evidence of format 1, which does not list them. What `debug judge` is given was never stored."""
    if not evidence.sample_id:
        return
    yield from (found[0] for found in MARKER.finditer(evidence.model_dump_json()))
    for path, file in (*evidence.written.items(), *evidence.prepared.items()):
        text = path
        for chunk in chain([b""], file.chunks()):
            text = text[-300:] + os.fsdecode(chunk)
            yield from (found[0] for found in MARKER.finditer(text))
