"""Moving a tar archive into or out of a container.

The engine may start a whole process of its own for each, which takes ten times as long as the image's `tar`.
So a small archive tries the container's init shell first. The engine's way needs no tools, permissions or spare memory.
"""

import io
import json
import posixpath
import time
from base64 import b64decode, encodebytes
from shlex import quote

import docker

from skilled.contract.tree import Tree
from skilled.plugin.files import MIB, Entries
from skilled_plugins.sandboxes.archives import LIST_ATTRIBUTES, entries_of, has_attributes, packed
from skilled_plugins.sandboxes.docker.init_shell import InitShell

SMALL_BYTES = MIB // 2
_FOLDER_BIT = 1 << 31
_WHOLE = "archive-is-whole"
_EXACTLY = "--preserve-permissions --delay-directory-restore"
"""GNU's `tar` then restores modes and times exactly. The others would not, and they refuse the second option."""


def send(
    api: docker.APIClient, container: str, init_shell: InitShell, folder: str, tree: Tree, owner: tuple[int, int]
) -> None:
    """Copy a tree into a folder of the container."""
    with packed(tree, owner, time.time()) as archive:
        if archive.tell() <= SMALL_BYTES:
            archive.seek(0)
            options = _EXACTLY if has_attributes(tree) else ""
            unpack = f"base64 -d <<'END.' | LC_ALL=C tar {options} -xof - -C {quote(folder)} && echo {_WHOLE}"
            if _WHOLE in init_shell.ask(f"{unpack}\n{encodebytes(archive.read()).decode()}END."):
                return
        archive.seek(0)
        api.put_archive(container, folder, archive)


def fetch(api: docker.APIClient, container: str, init_shell: InitShell, path: str) -> Entries:
    """What is at a path in the container, as `Sandbox.get` gives it."""
    # The SDK's get_archive can neither look first nor be abandoned halfway.
    url = f"{api.base_url}/v{api.api_version}/containers/{container}/archive"
    status = api.head(url, params={"path": path}, timeout=api.timeout).headers.get("X-Docker-Container-Path-Stat")
    if not status:
        _confirm_absent(init_shell, path)
        return
    is_folder = bool(json.loads(b64decode(status))["mode"] & _FOLDER_BIT)
    listing = _list_attributes(init_shell, path) if is_folder else b""
    if small := _pack(init_shell, *((path, ".") if is_folder else posixpath.split(path))):
        yield from entries_of(io.BytesIO(small), is_folder, listing)
        return
    wanted, plain = {"path": f"{path}/." if is_folder else path}, {"Accept-Encoding": "identity"}
    with api.get(url, params=wanted, headers=plain, stream=True, timeout=api.timeout) as reply:
        reply.raise_for_status()
        yield from entries_of(reply.raw, is_folder, listing)


def _list_attributes(init_shell: InitShell, folder: str) -> bytes:
    return b64decode(init_shell.ask(f"(cd {quote(folder)} && {LIST_ATTRIBUTES}) </dev/null | base64"))


def _pack(init_shell: InitShell, folder: str, name: str) -> bytes | None:
    pack = f"tar -cf - -C {quote(folder)} {quote(f'./{name}')} && printf {_WHOLE}"
    try:
        archive = b64decode(init_shell.ask(f"({pack}) </dev/null | head -c {SMALL_BYTES} | base64"))
    except ValueError:
        return None
    return archive if archive.endswith(_WHOLE.encode()) else None


def _confirm_absent(init_shell: InitShell, path: str) -> None:
    """Make sure that the path is missing and not the container, since the engine answers both alike."""
    if init_shell.ask(f"test -e {quote(path)} && echo exists"):
        raise OSError("the engine cannot find it, although it is there")
