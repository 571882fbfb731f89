"""Taking credentials out of evidence."""

from collections.abc import Collection, Mapping

from skilled.contract.evidence import Evidence
from skilled.contract.file import File
from skilled.contract.tree import Tree, display_name
from skilled.plugin.expect import document_reader
from skilled.run.redaction.files import LAYERS, FileRewrite, not_kept
from skilled.run.redaction.formats import is_packed
from skilled.run.redaction.markers import check_digits, variable_of
from skilled.run.redaction.search import Search
from skilled.run.redaction.texts import FragmentReplacer

_HOLDS_ONE = "it holds a credential"


class Redactor(FragmentReplacer):
    """Replaces credentials with markers. `replacements` gives each credential's marker."""

    def __init__(self, replacements: Mapping[str, str]) -> None:
        super().__init__(replacements)
        self._clean, self._search = set[str](), Search(replacements)

    def host(self, name: str) -> str:
        """A host's name, in which a credential has lost its capitals and may have been cut short."""
        lowered = {secret.lower(): marker for secret, marker in self.replacements.items()}
        return FragmentReplacer(lowered).message(name.lower())

    def tree(self, tree: Tree) -> Tree:
        return self._rewrite(Tree()).tree(tree) if self.replacements else tree

    def evidence(self, evidence: Evidence) -> Evidence:
        """A file that has to go is in the result's `withheld`, which is never stored."""
        if not self.replacements:
            return evidence.model_copy(update={"redactions": {}})
        hidden = (rewrite := self._rewrite(evidence.prepared)).evidence(evidence)
        used = sorted(rewrite.texts.found.items())
        hidden.redactions = {marker: check_digits(variable_of(marker), secret) for marker, secret in used}
        hidden.withheld = Tree()
        for layer in LAYERS:
            for path, file in getattr(evidence, layer).items():
                if file.regular and getattr(hidden, layer)[name := self.text(path)].kind == "listed":
                    hidden.withheld[f"{layer}/{name}"] = file
        if paths := sorted({path.partition("/")[2] for path in hidden.withheld}):
            warning = f"{len(paths)} file(s) may hold a credential, and are neither stored nor shown to a judge"
            hidden.warnings = [*hidden.warnings, f"{warning}: {display_name(paths[0])}"]
        return hidden

    def _rewrite(self, prepared: Tree) -> FileRewrite:
        from skilled.run.redaction.packed import PackedSearch

        made_by_set_up, packed = {id(file) for file in prepared.values()}, PackedSearch(self._search.finds)

        def change(rewrite: FileRewrite, file: File) -> File | None:
            # Set-up makes much the same in every trial, and the hashes of that are known already.
            if (is_prepared := id(file) in made_by_set_up) and file.sha256 in self._clean:
                return None
            changed, reason = None, None
            if file.regular and is_packed(file):
                reason = packed.reason_to_withhold(file) or (
                    _HOLDS_ONE if _shows_any(file, self.replacements) else None
                )
            elif self._search.finds_in(file):
                changed = rewrite.substituted(file)
                reason = _HOLDS_ONE if file.regular and self._search.finds_in(changed or file) else None
            if is_prepared and not (changed or reason):
                self._clean.add(file.sha256)
            return not_kept(file, f"{reason}, so only its first grading had it") if reason else changed

        return FileRewrite(self.afresh(), change)


def _shows_any(file: File, secrets: Collection[str]) -> bool:
    """Whether the preview of a PDF would spell out a credential that the file's bytes do not."""
    with file.open() as stream:
        start = stream.read(5)
    return start == b"%PDF-" and bool((reader := document_reader(".pdf")) and reader.shows_any("a.pdf", file, secrets))
