"""The prerequisites in `expect`. They never become assertions and never earn credit."""

import io
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter

from skilled.contract.file import CHUNK_BYTES, File
from skilled.contract.fingerprints import first_few
from skilled.contract.identity import digest
from skilled.contract.report import GateFailure, Gates
from skilled.contract.text_checks import as_shown, comparable, holds, lacks, lacks_all, quoted
from skilled.contract.workspace import Workspace
from skilled.plugin.case import Checks
from skilled.plugin.expect import document_reader
from skilled.plugin.sources import Content
from skilled.run.own_work import did_nothing

_NO_WORK = (
    "work",
    "the agent does something, unless a rule asks for silence with output_matches: {all: '^$'}",
    "it gave no reply, and no tool call or changed file was seen",
)


def check_gates(checks: Checks, workspace: Workspace) -> Gates | None:
    """None when there is nothing to check. A broken post-condition counts as a failed gate, and so does no work."""
    rules, broken = checks.expect.rules, workspace.evidence.broken_post_condition
    needs_work = checks.needs_work and checks.should_trigger is None
    is_idle = needs_work and did_nothing(workspace) and not checks.accepts_silence
    if not (rules or broken or is_idle):
        return None
    found = list(
        [("post_condition", "each turn meets its post-condition", broken)] if broken else _findings(checks, workspace)
    )
    if is_idle and not any(detail for _, _, detail in found):
        found.append(_NO_WORK)
    failures = [GateFailure(rule=rule, expected=expected, detail=detail) for rule, expected, detail in found if detail]
    ids = {rule: digest(value) for rule, value in checks.expect.model_dump(mode="json", include={*rules}).items()}
    asked = {rule: first_few([expected for _, expected, _ in same]) for rule, same in groupby(found, itemgetter(0))}
    return Gates(passed=not failures, failures=failures, configured_rules=rules, rule_ids=ids, expected=asked)


def _findings(checks: Checks, workspace: Workspace) -> Iterator[tuple[str, str, str | None]]:
    """Each rule's name, what it expects, and what was found instead, if anything."""
    expect, message, exit_code = checks.expect, workspace.evidence.final_message, workspace.evidence.exit_code
    searches = [[word] for word in (*expect.must_contain, *expect.must_not_contain)]
    for words in filter(None, (*searches, checks.also_any, expect.must_contain_any)):
        workspace.evidence.require_real("the response", message, unless_it_has=words)
    for rule, verb, words, fault_in in (
        ("must_contain", "contains", expect.must_contain, lacks),
        ("must_not_contain", "contains none of", expect.must_not_contain, holds),
        ("must_contain_any", "contains any of", checks.also_any, lacks_all),
        ("must_contain_any", "contains any of", expect.must_contain_any, lacks_all),
    ):
        if words:
            fault = fault_in(message, words)
            yield rule, f"the response {verb} {quoted(words)}", fault and f"the response {fault}"
    if (code := expect.exit_code) is not None:
        yield "exit_code", f"the exit code is {code}", None if code == exit_code else f"the exit code is {exit_code}"
    for path in expect.files_exist:
        yield "files_exist", f"{path} exists", None if workspace.exists(path) else f"{path} does not exist"
    for path in expect.files_not_exist:
        yield "files_not_exist", f"{path} does not exist", None if workspace.is_absent(path) else f"{path} exists"
    for check in expect.file_contains:
        fault = _files_lack(workspace.named_files(check.path), check.content)
        yield "file_contains", f"{check.path} contains {quoted([check.content])}", fault and f"{check.path} {fault}"
    if golden := expect.golden_file:
        workspace.evidence.require_real("the response", message)
        yield "golden_file", f"the response is the same as {golden.path}", _golden_difference(message, golden)


def _files_lack(files: Iterable[tuple[str, File]], wanted: str) -> str | None:
    """Of the files that a glob matches, one that has the text is enough."""
    fault: str | None = "does not exist"
    for fault in (fault for name, file in files for fault in _faults_of_parts(name, file, wanted)):
        if not fault:
            break
    return fault


def _faults_of_parts(name: str, file: File, wanted: str) -> Iterable[str | None]:
    if reader := document_reader(name):
        return [reader.mismatch(name, file, wanted)]
    return (lacks(text, [wanted]) for text in _overlapping_parts(file, len(wanted)))


def _overlapping_parts(file: File, length: int) -> Iterator[str]:
    """A file's text in parts, of which one holds any given stretch of that length however its letters are encoded."""
    with io.TextIOWrapper(file.open(), "utf-8-sig", errors="replace", newline="") as stream:
        text, part = "", stream.read(CHUNK_BYTES)
        while ahead := stream.read(CHUNK_BYTES):
            # A letter stays with its accents, and CR with its LF.
            cut = next((n for n, letter in enumerate(ahead) if letter != "\n" and not unicodedata.combining(letter)), 0)
            yield (text := (text[-4 * length :] + part + ahead[:cut]).replace("\r\n", "\n"))
            part = ahead[cut:]
        yield (text[-4 * length :] + part).replace("\r\n", "\n")


def _text(data: bytes) -> str:
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def _golden_difference(message: str, golden: Content) -> str | None:
    texts = as_shown(_text(message.encode()), model := _text(golden.data)), model
    ours, wanted = (comparable(text).strip().split("\n") for text in texts)
    if ours == wanted:
        return None
    for number, (line, expected) in enumerate(zip(ours, wanted, strict=False), 1):
        if line != expected:
            return f"line {number} of the response is {quoted([line])}, where {golden.path} has {quoted([expected])}"
    return f"the response has {len(ours)} lines, where {golden.path} has {len(wanted)}"
