"""What to tell someone who names an engine that does not come with skilled."""

import json
import shlex
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

_OPENCODE = "contrib/skilled-opencode"


def opencode() -> str:
    if source := _beside_our_source(_OPENCODE):
        return f"It is a package of its own. Install it beside skilled: pip install {shlex.quote(source)}"
    return f"It is a package of its own. Install it beside skilled, from a clone of skilled: pip install ./{_OPENCODE}"


def qodercli() -> str:
    return (
        "Qoder's CLI is not supported, because it needs its maker's login and so cannot be tested. "
        "Name another engine in the suite, or give `skilled run` one with --engine. It can also be a custom engine."
    )


def _beside_our_source(folder: str) -> str | None:
    """What pip calls a folder of the clone or repository from which skilled was installed, if that is known."""
    origin = json.loads(distribution("skilled-eval").read_text("direct_url.json") or "{}")
    if vcs := origin.get("vcs_info"):
        return f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}#subdirectory={folder}"
    path = Path(url2pathname(urlsplit(origin.get("url", "")).path), folder)
    return str(path) if "dir_info" in origin and path.is_dir() else None
