"""Telling a script from other files."""

from skilled.contract.tree import File

SCRIPT_ENDINGS = (".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".ps1")


def is_script(path: str, file: File) -> bool:
    return path.endswith(SCRIPT_ENDINGS) or next(file.chunks(), b"").startswith(b"#!")
