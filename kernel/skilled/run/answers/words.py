"""Text in a form that is the same however a tool printed it."""

import re

MIN_PART_CHARACTERS = 8
"""Less of a line than this could match by chance."""
_WORD = re.compile(r"\w+")
_ESCAPE = re.compile(r"\\[nrt]")


def words_of(text: str) -> str:
    """Text without its spacing, quotes and escapes, in a form whose parts are whole words."""
    return f" {' '.join(_WORD.findall(_ESCAPE.sub(' ', text)))} "
