"""Ways of making passing work wrong."""

import posixpath
import re
from collections.abc import Iterator

from skilled.contract.dependencies import without_dependencies
from skilled.contract.evidence import Evidence
from skilled.contract.tree import File, Tree
from skilled.plugin import Case
from skilled.plugin.files import MIB
from skilled_plugins.wording import one_line

MOST_EMPTIED = 3
SHORTEST_CUT = 80
"""A shorter answer may have said it all in its first words."""
_NUMBER = re.compile(r"(?m)^[ \t#*]*\d+[.)][ \t]|(?<![A-Za-z_\d])(?P<digits>[0-9]+)(?![A-Za-z_\d])")
_OTHER_DIGITS = str.maketrans("0123456789", "1234567891")


def damaged(case: Case, evidence: Evidence) -> Iterator[tuple[str, Evidence]]:
    """Each kind of damage that applies to the work, in words, with the work after it."""
    made = {path: file for path, file in visible_files(evidence.written) if file.size}
    yield from _numbers_changed(case, evidence, made)
    # An agent's scratch files do not matter, so one is emptied alone only if the user asked for it.
    named = [path for path in made if is_named_in(case.prompt, path)][:MOST_EMPTIED]
    for paths in [[path] for path in named] or ([list(made)] if made else []):
        what = "every file that it wrote" if paths[1:] else paths[0]
        yield f"{what} emptied", _rewritten(evidence, dict.fromkeys(paths, b""))
    if not made and len(reply := evidence.final_message) >= SHORTEST_CUT:
        cut = reply[: len(reply) // 4]
        yield f'the answer cut to "{one_line(cut, 80)}"', _with_reply(evidence, cut)


def visible_files(tree: Tree) -> Iterator[tuple[str, File]]:
    """The regular files, less those of tools and dependencies."""
    return ((path, file) for path, file in without_dependencies(tree).items() if file.regular)


def is_named_in(prompt: str, path: str) -> bool:
    name = posixpath.basename(path)
    return name in prompt and bool(re.search(rf"(?a)(?<![\w.-]){re.escape(name)}(?![\w-])", prompt))


def text_of(file: File | None) -> str:
    """Empty for what is not a text of moderate size."""
    if not file or not file.regular or file.size > MIB or b"\0" in (data := file.data):
        return ""
    return data.decode(errors="surrogateescape")


def _numbers_changed(case: Case, evidence: Evidence, made: dict[str, File]) -> Iterator[tuple[str, Evidence]]:
    """All at once, since no check need care for any one of them. Those that the agent was given stay."""
    given, changed = _numbers(case.prompt), dict[str, str]()

    def changed_in(text: str, kept: set[str]) -> str:
        def other(found: re.Match[str]) -> str:
            digits = found["digits"]
            is_kept = not digits or digits in given or digits in kept
            return found[0] if is_kept else changed.setdefault(digits, digits.translate(_OTHER_DIGITS))

        return _NUMBER.sub(other, text)

    files = {
        path: changed_in(text, _numbers(text_of(case.inputs.get(path)))).encode(errors="surrogateescape")
        for path, file in made.items()
        if (text := text_of(file))
    }
    if changed or not made:
        reply = changed_in(evidence.final_message, set())
        for old, new in list(changed.items())[:1]:
            what = (
                f"its numbers changed, such as {old[:20]} to {new[:20]}"
                if len(changed) > 1
                else f"{old} changed to {new}"
            )
            yield one_line(what), _with_reply(_rewritten(evidence, files), reply)


def _numbers(text: str) -> set[str]:
    return set(_NUMBER.findall(text))


def _rewritten(evidence: Evidence, contents: dict[str, bytes]) -> Evidence:
    written = evidence.written
    files = {path: File(data, written[path].kind, written[path].mode) for path, data in contents.items()}
    withheld = {name: file for name, file in evidence.withheld.items() if name.partition("/")[2] not in files}
    return evidence.model_copy(update={"written": Tree(written | files), "withheld": Tree(withheld)})


def _with_reply(evidence: Evidence, reply: str) -> Evidence:
    old = evidence.final_message
    transcript = [
        each.model_copy(update={"content": reply}) if (each.role, each.content) == ("assistant", old) else each
        for each in evidence.transcript
    ]
    turns = [
        each.model_copy(update={"response": reply}) if each.response == old else each for each in evidence.turn_results
    ]
    return evidence.model_copy(update={"final_message": reply, "transcript": transcript, "turn_results": turns})
