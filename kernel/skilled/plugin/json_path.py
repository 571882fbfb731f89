"""JSONPath, with RE2 for the patterns in filters, so that none can hang."""

import json
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from jsonpath import JSONPathEnvironment, JSONPathError
from jsonpath.filter import StringLiteral
from jsonpath.function_extensions import ExpressionType, FilterFunction
from jsonpath.token import TOKEN_RE_PATTERN
from pydantic import JsonValue

from skilled.plugin.block import regex, search


class _PatternFunction(FilterFunction):
    arg_types = (ExpressionType.VALUE, ExpressionType.VALUE)
    return_type = ExpressionType.LOGICAL

    def __init__(self, anchored: Callable[[str], str]) -> None:
        self._anchored = anchored

    def __call__(self, value: object, pattern: object) -> bool:
        try:
            return isinstance(value, str) and isinstance(pattern, str) and bool(search(self._anchored(pattern), value))
        except ValueError:  # A pattern that comes from the data, and is not valid, matches nothing.
            return False


class _Environment(JSONPathEnvironment):
    def setup_function_extensions(self) -> None:
        super().setup_function_extensions()
        self.function_extensions |= {"match": _PatternFunction("^(?:{})$".format), "search": _PatternFunction(str)}

    def validate_function_extension_signature(self, token: Any, args: list[Any]) -> list[Any]:
        if token.value in ("match", "search") and args and isinstance(args[-1], StringLiteral):
            regex(args[-1].value)
        return super().validate_function_extension_signature(token, args)


@cache
def compiled(path: str, strict: bool = True) -> Any:
    """Raises ValueError. With `strict` it must be as RFC 9535 has it, since the library's additions let slips by."""
    environment = _Environment(strict=strict)
    try:
        if any(token.kind == TOKEN_RE_PATTERN for token in environment.lexer.tokenize(path)):
            raise ValueError(f"'{path}' has a /pattern/, which could hang. Write match(@.name, 'pattern')")
        return environment.compile(path)
    except JSONPathError as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(f"'{path}' is not a JSONPath such as $.items[0]['unit-price']: {reason}") from None


def select(path: str, data: JsonValue, strict: bool = True) -> list[tuple[Sequence[str | int], JsonValue]]:
    """Each value that a path selects, with its place."""
    # The library takes a string for the text of a document.
    found = compiled(path, strict).finditer(json.dumps(data) if isinstance(data, str) else data)
    return [(match.parts, match.obj) for match in found]
