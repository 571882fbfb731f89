"""A label's note, made fit for a file that is committed."""

import os
import re

from skilled.errors import SkilledError
from skilled.plugin.credentials import redacted, secrets_among, secrets_handed_in, stored_keys

MAX_NOTE_CHARACTERS = 10_000
_WORD = re.compile(r"\w[\w.-]{14,}\w")


def storable_note(note: str) -> str:
    """The note, less the credentials that this machine holds and anything that has the shape of one."""
    if len(note) > MAX_NOTE_CHARACTERS:
        raise SkilledError(f"the note is longer than the limit of {MAX_NOTE_CHARACTERS:,} characters")
    note = note.encode(errors="replace").decode().replace("\r\n", "\n").strip()
    # Any variable may have been handed to the agent, and so be in what the person quotes.
    held = secrets_handed_in(os.environ) | stored_keys() if note else {}
    shaped = (secret for text in (note, *_WORD.findall(note)) for secret in secrets_among({"note": text}).values())
    found = held | {f"credential {number}": secret for number, secret in enumerate(dict.fromkeys(shaped), 1)}
    return redacted(note, {label: secret.strip() for label, secret in found.items()})
