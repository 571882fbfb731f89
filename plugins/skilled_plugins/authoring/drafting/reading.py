"""Finding the drafts in what an agent left: its files, or else its reply, with whatever it put around them."""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Any

from skilled.contract.evidence import Evidence, Message
from skilled.contract.tree import File
from skilled.plugin import yaml_data
from skilled.plugin.files import MIB
from skilled_plugins.authoring.drafting.report import Draft
from skilled_plugins.authoring.files import to_yaml

DRAFTS, REFUSED = "drafts", "refused"
"""The workspace's folders for what the agent writes, and for what it is to mend."""
MAX_DRAFT_CHARACTERS = 64 * 1024
MAX_FILE_BYTES = MIB
MAX_ID_CHARACTERS = 60
_YAML = (".yaml", ".yml")
_HAS_INPUT = re.compile(r"""(?m)(?:^[ \t]{0,20}(?:- )?|[{,] ?)["']?input["']?:""")
_DRAFT_PATH = re.compile(rf"\b((?:{DRAFTS}|{REFUSED})/[\w.-]{{1,200}}\.ya?ml)\b")
_FENCE = re.compile(r"(`{3,}|~{3,})[\w .-]*")
_NAMING_COMMENT = re.compile(r"\s*# *(?:\w+: *)?(?:[\w-]+/)*([\w-]+)\.ya?ml\b")


def parse(text: str, limit: int = MAX_DRAFT_CHARACTERS) -> Any:
    """The data in a draft. Raises ValueError, also where aliases make a short text stand for a long one."""
    try:
        data = yaml_data.parse(text.encode()) if len(text) <= limit else text
    except yaml_data.YamlError as error:
        message, line = error.args
        raise ValueError(f"{f'line {line}' if line else 'it'} {message}") from None
    if len(json.dumps(data, ensure_ascii=False)) > limit:
        raise ValueError(f"it is longer than the limit of {limit:,} characters")
    return data


def drafts_in(evidence: Evidence) -> Iterator[Draft]:
    """Their ids are safe as file names, and may repeat."""
    written = dict(evidence.written.items()) | (dict(_unsaved(evidence.transcript)) if evidence.fault else {})
    files = {PurePosixPath(path): file for path, file in sorted(written.items()) if file.kind != "folder"}
    asked = {path: file for path, file in files.items() if path.parts[0] == DRAFTS}
    names = {path.name for path in asked}
    asked |= {path: file for path, file in files.items() if path.parts[0] == REFUSED and path.name not in names}
    for found in (
        (each for path, file in asked.items() for each in _in_file(path, file, is_meant=path.suffix in _YAML)),
        (each for path, file in files.items() if path.suffix in _YAML for each in _in_file(path, file, False)),
        _in_text(evidence.final_message[:MAX_FILE_BYTES].encode(errors="replace").decode(), "", False),
    ):
        if first := next(found, None):
            yield first
            yield from found
            return


def _unsaved(transcript: Sequence[Message]) -> Iterator[tuple[str, File]]:
    """The drafts in tool calls that were paid for and never carried out, as in the reply that passed --max-cost."""
    results = (each.tool_result for each in transcript if each.tool_result)
    done = {result.call_id for result in results if result.status != "error"}
    last_calls = takewhile(
        lambda call: call.id not in done, (each.tool_call for each in transcript[::-1] if each.tool_call)
    )
    for given in [call.arguments for call in last_calls if isinstance(call.arguments, dict)][::-1]:
        found = [(given.get("file_path"), given.get("content")), *_here_documents(str(given.get("command")))]
        for path, text in found:
            if isinstance(text, str) and (name := _DRAFT_PATH.search(str(path))):
                yield name[1], File(text.encode(errors="replace"))


def _here_documents(command: str) -> Iterator[tuple[str, str]]:
    """The first line and the text of each, as in `cat > drafts/a.yaml <<'EOF'`."""
    lines = iter(command.split("\n"))
    for line in lines:
        if opening := re.search(r"""<<-? ?["']?(\w+)""", line):
            yield line, "\n".join([*takewhile(opening[1].__ne__, lines), ""])


def _in_file(path: PurePosixPath, file: File, is_meant: bool) -> Iterator[Draft]:
    """With `is_meant`, the file is a draft whatever it holds."""
    stem = path.name.partition(".")[0]
    if file.regular and file.size <= MAX_FILE_BYTES:
        with suppress(UnicodeDecodeError):
            yield from _in_text(file.data.decode("utf-8-sig").replace("\r\n", "\n"), stem, is_meant)
            return
    if is_meant:
        problem = f"it is not a plain file of UTF-8 text, of at most {MAX_FILE_BYTES // MIB} MiB"
        yield Draft(id=_id(stem), status="refused", problems=[problem])


def _in_text(text: str, stem: str, is_meant: bool) -> Iterator[Draft]:
    blocks = [block for block in _fenced(text) if _HAS_INPUT.search(block)] or [text]
    documents = (each for block in blocks for each in re.split(r"(?m)^---[ \t]*\n", block))
    cases = [case for each in documents if _HAS_INPUT.search(each) for case in _split(each)]
    for case, name in cases or [(text, "")] * is_meant:
        # A lone case goes by its file's name, by which a mended one is known.
        yield Draft(id=_id(stem if stem and len(cases) < 2 else name or stem), text=case[: MAX_DRAFT_CHARACTERS + 1])


def _fenced(text: str) -> Iterator[str]:
    """The blocks of Markdown. A fence that is indented belongs to a sample or a file within a case."""
    opening, lines = "", list[str]()
    for line in text.split("\n"):
        fence = _FENCE.fullmatch(line.rstrip())
        if fence and not opening:
            opening, lines = fence[1], []
        elif fence and fence[1].startswith(opening):
            opening = ""
            yield "\n".join([*lines, ""])
        elif opening:
            lines.append(line)
    if opening:
        yield "\n".join(lines)


def _split(document: str) -> Iterator[tuple[str, str]]:
    """The text and the name of each case in a YAML document, which may be a list of them."""
    comment = _NAMING_COMMENT.match(document)
    try:
        data = parse(document, MAX_FILE_BYTES)
    except ValueError:
        data = None
    listed = data["cases"] if isinstance(data, dict) and data.keys() == {"cases"} else data
    if listed and isinstance(listed, list) and all(isinstance(each, dict) for each in listed):
        yield from ((to_yaml(each, keeps_unquoted=True), _name(each)) for each in listed)
    else:
        yield document, comment[1] if comment else _name(data)


def _name(case: Any) -> str:
    names = (case.get(key) for key in ("id", "title")) if isinstance(case, dict) else ()
    return next((name for name in names if name and isinstance(name, str)), "")


def _id(name: str) -> str:
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFC", name[: 4 * MAX_ID_CHARACTERS]).casefold())
    return "-".join(words)[:MAX_ID_CHARACTERS].rstrip("-") or "case"
