"""YAML as plain data in which every scalar is text, so that `no` and `1.10` mean what they say."""

import re
from itertools import islice
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from skilled.plugin.block import UnquotedScalar

MAX_DEPTH = 64
MAX_VALUES = 500_000
MAX_CHARACTERS = 64 * 1024 * 1024
TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep"
TOO_LARGE = f"expands past the limit of {MAX_VALUES:,} values or 64 MiB of text"
_TAG_OF = {
    ScalarNode: "tag:yaml.org,2002:str",
    SequenceNode: "tag:yaml.org,2002:seq",
    MappingNode: "tag:yaml.org,2002:map",
}
_TAGS = frozenset(_TAG_OF.values())
_CURLY_QUOTES = "\u2018\u2019\u201c\u201d"
_IN_CURLY_QUOTES = re.compile("[\u201c\u201e][^\u201c\u201d]*[\u201c\u201d]|\u2018[^\u2018]*\u2019")
_USE_STRAIGHT_QUOTES = "has curly quotes, which YAML takes as part of the text. Use straight ones"
_NULLS = ("", "~", "null", "Null", "NULL")
_Keys = tuple[str | int, ...]


class YamlError(Exception):
    """YAML that cannot be read. Its arguments are a message and a line number."""


def _refuse(node: Node, message: str) -> YamlError:
    return YamlError(message, node.start_mark.line + 1)


class _Composer(yaml.CBaseLoader):
    """A loader that does not search for each value's type or track its path, and so is a quarter quicker."""

    def resolve(self, kind: type[Node], value: object, implicit: object) -> str:
        return _TAG_OF[kind]

    def descend_resolver(self, parent: object, index: object) -> None:
        pass

    def ascend_resolver(self) -> None:
        pass


def _compose(source: bytes) -> Node | None:
    try:
        # Composing takes far more memory than the file does, so a large one is counted first.
        if len(source) > MAX_VALUES and next(islice(yaml.parse(source, yaml.CBaseLoader), 2 * MAX_VALUES, None), None):
            raise YamlError(TOO_LARGE, None)
        documents = [node for node in yaml.compose_all(source, _Composer) if node.value]
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = mark.line + 1 if mark else None
        reason = " ".join(filter(None, (error.problem, error.context)))
        if "nesting depth" in reason:
            raise YamlError(TOO_DEEP, line) from None
        has_tab = line and b"\t" in b"".join(source.splitlines()[line - 1 : line])
        hint = (
            "Indent with spaces, not tabs"
            if has_tab
            else "Check the indentation, and put quotes around text with symbols"
        )
        raise YamlError(f"is not valid YAML: {reason}. {hint}.", line) from None
    except yaml.reader.ReaderError as error:
        line = source.count(b"\n", 0, error.position) + 1
        raise YamlError(f"is not UTF-8 text ({error.reason}); save it as UTF-8", line) from None
    except RecursionError:
        raise YamlError(TOO_DEEP, None) from None
    if len(documents) > 1:
        raise _refuse(documents[1], "holds a second YAML document; give each its own file")
    return documents[0] if documents else None


def parse(source: bytes, is_test: bool = False) -> Any:
    """The data in a YAML text. Raises `YamlError`.

    With `is_test`, a key's value may not be in curly quotes. Agents accept those in a Skill's own files.
    """
    root = _compose(source)
    return {} if root is None else _Builder(source, is_test).build(root, 0)


def _refuse_lookalikes(sequence: SequenceNode) -> None:
    """A forbidden text that is read wrongly is never found, which is a false pass."""
    for item in sequence.value:
        if isinstance(item, ScalarNode) and not item.style and not item.value.isascii():
            if item.value[0] in _CURLY_QUOTES and item.value[-1] in _CURLY_QUOTES:
                raise _refuse(item, _USE_STRAIGHT_QUOTES)
            if sequence.flow_style and "\N{FULLWIDTH COMMA}" in item.value:
                raise _refuse(item, "has a full-width comma in a list. Use ',' between items, or quote the text")


class _Builder:
    """The maker of plain data from YAML nodes. It counts, since aliases let a small file stand for a huge one."""

    def __init__(self, source: bytes, is_test: bool) -> None:
        self.values = self.characters = 0
        self.is_ascii = source.isascii()
        self.refuses_curly_values = is_test and not self.is_ascii
        may_be_cut = b" #" in source and re.search(rb" #[0-9]", source)
        self.lines = source.decode("utf-8-sig", "replace").split("\n") if may_be_cut else []

    def _is_cut(self, node: Node) -> bool:
        """As in `Close issue #12`."""
        line = "".join(self.lines[node.end_mark.line : node.end_mark.line + 1])
        return bool(re.match(" #[0-9]", line[node.end_mark.column :]))

    def build(self, node: Node, depth: int) -> Any:
        self.values += 1
        if depth > MAX_DEPTH:
            raise _refuse(node, TOO_DEEP)
        if self.values > MAX_VALUES or self.characters > MAX_CHARACTERS:
            raise _refuse(node, TOO_LARGE)
        if node.tag not in _TAGS:
            raise _refuse(node, f"has the YAML tag {node.tag}; put quotes around text that starts with '!'")
        if isinstance(node, ScalarNode):
            self.characters += len(node.value)
            if self.lines and not node.style and " " in node.value and self._is_cut(node):
                raise _refuse(
                    node, "has text that YAML would cut off at ' #'. Put quotes around it, or a space after '#'"
                )
            return node.value if node.style else UnquotedScalar(node.value)
        if isinstance(node, SequenceNode):
            if not self.is_ascii:
                _refuse_lookalikes(node)
            return [self.build(item, depth + 1) for item in node.value]
        return self._mapping(node, depth + 1)

    def _mapping(self, node: Node, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, item in node.value:
            if not isinstance(key, ScalarNode):
                raise _refuse(key, "has a key that is not text; put quotes around text that starts with '{'")
            if not (self.is_ascii or key.style) and key.value != key.value.strip():
                raise _refuse(
                    key, f"has the space U+{ord(key.value[0 if key.value[0].isspace() else -1]):04X} beside a key"
                )
            if key.value in own:
                raise _refuse(key, f"repeats the key '{key.value}'")
            value = self.build(item, depth)
            if self.refuses_curly_values and isinstance(value, UnquotedScalar) and _IN_CURLY_QUOTES.fullmatch(value):
                raise _refuse(item, _USE_STRAIGHT_QUOTES)
            if key.value != "<<" or key.style:
                own[key.value] = None if isinstance(value, UnquotedScalar) and value in _NULLS else value
                continue
            for other in value if isinstance(value, list) else [value]:
                if not isinstance(other, dict):
                    raise _refuse(item, "can only merge a mapping with '<<'")
                merged.update((name, each) for name, each in other.items() if name not in merged)
        return merged | own if merged else own


def line_numbers(source: bytes) -> dict[_Keys, int]:
    """The line of every key and list item, for a source that `parse` accepts."""
    root = _compose(source)
    lines: dict[_Keys, int] = {(): root.start_mark.line + 1 if root else 1}
    pending: list[tuple[_Keys, Node | None]] = [((), root)]
    while pending:
        place, node = pending.pop()
        if isinstance(node, MappingNode):
            children = [(key.value, key, item) for key, item in node.value]
        else:
            children = [(n, item, item) for n, item in enumerate(node.value)] if isinstance(node, SequenceNode) else []
        for name, start, item in children:
            lines[*place, name] = start.start_mark.line + 1
            pending.append(((*place, name), item))
    return lines
