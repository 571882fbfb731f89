"""Listening on loopback, and opening the browser."""

import os
import socket
import sys
import threading
import webbrowser
from collections.abc import Callable

import uvicorn

from skilled.errors import SkilledError
from skilled_plugins.servers.view.app import make_app
from skilled_plugins.servers.view.folder import ViewedFolder
from skilled_plugins.servers.view.guard import HOST, AccessToken
from skilled_plugins.servers.view.site import Site


def serve(folder: ViewedFolder, port: int, open_browser: bool, on_ready: Callable[[str], None]) -> None:
    """Serve until interrupted. `on_ready` gets the address. The port 0 means any that is free."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise SkilledError(f"cannot listen on port {port}: {os.strerror(error.errno or 0)}. Choose another") from None
    # Otherwise each answer's body waits up to 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    access = AccessToken(listener.getsockname()[1])
    if open_browser and _has_browser():
        threading.Thread(target=webbrowser.open, args=[access.address(access.launch_token)], daemon=True).start()
    site = Site(folder, access.files_path)
    site.prepare()
    config = uvicorn.Config(
        make_app(site, access),
        http="h11",
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        timeout_graceful_shutdown=2,
    )
    config.load()
    on_ready(access.address())
    with listener:
        uvicorn.Server(config).run([listener])


def _has_browser() -> bool:
    """Without a display, `webbrowser` would take over the terminal with one that runs no scripts."""
    return sys.platform == "darwin" or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))
