"""Replacing texts wherever they occur in a trial's evidence, its files included."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from skilled.contract.evidence import Evidence
from skilled.contract.file import Attributes, File, has_any
from skilled.contract.tree import Tree
from skilled.plugin.spool import Spool
from skilled.run.redaction.streams import replaced
from skilled.run.redaction.texts import TextReplacer

LAYERS = ("written", "originals", "prepared", "artifacts")


def not_kept(file: File, reason: str) -> File:
    return File(reason.encode(), "listed", *file.attributes)


class FileRewrite:
    """One pass over some files. `change` gives a file's new content, or None to leave it as it is."""

    def __init__(self, texts: TextReplacer, change: Callable[["FileRewrite", File], File | None]) -> None:
        self.texts, self._change, self._spool = texts, change, Spool()
        self.old = [os.fsencode(text) for text in texts.replacements]
        self._done: dict[tuple[int, str], File | None] = {}

    def evidence(self, evidence: Evidence) -> Evidence:
        text = self.texts.text
        fields: dict[str, Any] = {name: self.tree(getattr(evidence, name)) for name in LAYERS}
        fields["deleted"] = [*map(text, evidence.deleted)]
        fields["attributes"] = {text(path): self._attributes(each) for path, each in evidence.attributes.items()}
        return self.texts.model(evidence).model_copy(update=fields)

    def tree(self, tree: Mapping[str, File]) -> Tree:
        return Tree({self.texts.text(path): self._file(file) for path, file in tree.items()})

    def substituted(self, file: File) -> File | None:
        if not has_any(file.chunks(), self.old):
            return None
        chunks = replaced(file.chunks(), self.old, lambda old: os.fsencode(self.texts.text(os.fsdecode(old))))
        return File(self._spool.add(chunks) if file.regular else b"".join(chunks), file.kind)

    def _file(self, file: File) -> File:
        # A file with several names, or that is an artifact too, is gone through once.
        if file.size and file.kind != "listed" and (id(file.content), file.kind) not in self._done:
            self._done[id(file.content), file.kind] = self._change(self, file)
        changed = self._done.get((id(file.content), file.kind)) or file
        return changed.with_attributes(self._attributes(file.attributes))

    def _attributes(self, attributes: Attributes) -> Attributes:
        link = attributes.hard_link
        return attributes._replace(hard_link=self.texts.text(link)) if link else attributes
