"""The prerequisites in `expect`. They never become assertions and never earn credit."""

import io
import unicodedata
from collections.abc import Iterable, Iterator

from skilled.contract.file import CHUNK_BYTES, File
from skilled.contract.identity import digest
from skilled.contract.report import GateFailure, Gates
from skilled.contract.text_checks import comparable, holds, lacks, lacks_all, quoted
from skilled.contract.workspace import Workspace
from skilled.plugin.case import Checks
from skilled.plugin.sources import Content


def check_gates(checks: Checks, workspace: Workspace) -> Gates | None:
    """None when there is nothing to check. A broken post-condition counts as a failed gate."""
    rules, broken = checks.expect.rules, workspace.evidence.broken_post_condition
    if not (rules or broken):
        return None
    found = [("post_condition", broken)] if broken else _findings(checks, workspace)
    failures = [GateFailure(rule=rule, detail=detail) for rule, detail in found if detail]
    ids = {rule: digest(value) for rule, value in checks.expect.model_dump(mode="json", include={*rules}).items()}
    return Gates(passed=not failures, failures=failures, configured_rules=rules, rule_ids=ids)


def _findings(checks: Checks, workspace: Workspace) -> Iterator[tuple[str, str | None]]:
    expect, message, exit_code = checks.expect, workspace.evidence.final_message, workspace.evidence.exit_code
    searches = [[word] for word in (*expect.must_contain, *expect.must_not_contain)]
    for words in filter(None, (*searches, checks.also_any, expect.must_contain_any)):
        workspace.evidence.require_real("the response", message, unless_it_has=words)
    yield "must_contain", _of("the response", lacks(message, expect.must_contain))
    yield "must_not_contain", _of("the response", holds(message, expect.must_not_contain))
    for alternatives in (checks.also_any, expect.must_contain_any):
        yield "must_contain_any", _of("the response", lacks_all(message, alternatives))
    if expect.exit_code not in (None, exit_code):
        yield "exit_code", f"the exit code is {exit_code}, not {expect.exit_code}"
    yield from (("files_exist", f"{path} does not exist") for path in expect.files_exist if not workspace.exists(path))
    yield from (
        ("files_not_exist", f"{path} exists") for path in expect.files_not_exist if not workspace.is_absent(path)
    )
    for check in expect.file_contains:
        yield "file_contains", _of(check.path, _files_lack(workspace.files(check.path), check.content))
    if expect.golden_file:
        workspace.evidence.require_real("the response", message)
        yield "golden_file", _golden_difference(message, expect.golden_file)


def _files_lack(files: Iterable[File], wanted: str) -> str | None:
    """Of the files that a glob matches, one that has the text is enough."""
    fault: str | None = "does not exist"
    for text in (text for file in files for text in _overlapping_parts(file, len(wanted))):
        if not (fault := lacks(text, [wanted])):
            break
    return fault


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


def _of(subject: str, fault: str | None) -> str | None:
    return fault and f"{subject} {fault}"


def _text(data: bytes) -> str:
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def _golden_difference(message: str, golden: Content) -> str | None:
    ours, wanted = (comparable(_text(data)).strip().split("\n") for data in (message.encode(), golden.data))
    if ours == wanted:
        return None
    for number, (line, expected) in enumerate(zip(ours, wanted, strict=False), 1):
        if line != expected:
            return f"line {number} of the response is {quoted([line])}, where {golden.path} has {quoted([expected])}"
    return f"the response has {len(ours)} lines, where {golden.path} has {len(wanted)}"
