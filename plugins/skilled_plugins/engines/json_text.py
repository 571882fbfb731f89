"""JSON as agents write it."""

import json
import re
from typing import Any

_SURROGATE_ESCAPE = re.compile(rb"\\u[dD][89a-fA-F]")
_STRING = r'("(?:\\.|[^"\\])*")'
_STRING_OR_COMMENT = re.compile(rf"{_STRING}|//.*|/\*[\s\S]*?\*/")
_STRING_OR_LAST_COMMA = re.compile(_STRING + r"|,(?=\s*[}\]])")


def parse_commented_json(text: str) -> Any:
    """A settings file in which JavaScript's comments and trailing commas are allowed."""
    return json.loads(_STRING_OR_LAST_COMMA.sub(r"\1", _STRING_OR_COMMENT.sub(r"\1", text)))


def parse_json(data: bytes) -> Any:
    """JavaScript can cut a string through an emoji. The half that is left would be unfit to store, so mend it."""
    try:
        value = json.loads(data.decode("utf-8-sig", errors="replace"), parse_constant=str)
        if _SURROGATE_ESCAPE.search(data):
            whole = json.dumps(value, ensure_ascii=False).encode("utf-16", errors="surrogatepass")
            value = json.loads(whole.decode("utf-16", errors="replace"))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    return value
