"""One sandbox on an OpenSandbox server, through the few calls of the SDK that we rely on."""

import contextlib
import logging
import os
import shlex
import time
from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import IO

from opensandbox.config.connection_sync import ConnectionConfigSync
from opensandbox.exceptions import SandboxConnectionException, SandboxException
from opensandbox.models.execd import RunCommandOpts
from opensandbox.models.filesystem import WriteEntry
from opensandbox.sync.sandbox import SandboxSync

from skilled.contract.evidence import Cause, FaultError
from skilled.errors import SkilledError
from skilled_plugins.sandboxes.opensandbox import OpenSandbox

LEASE = timedelta(minutes=10)
"""How long a sandbox outlives a killed run. A live run keeps renewing it."""
RENEW_SECONDS = 60

# The SDK logs each failure that it also raises.
logging.getLogger("opensandbox").addHandler(logging.NullHandler())


class ServerSandbox:
    """The SDK's handle on one sandbox, with its errors turned into faults."""

    def __init__(self, settings: OpenSandbox) -> None:
        life = settings.sandbox_timeout_seconds
        self._renew_at = None if life else time.monotonic() + RENEW_SECONDS
        with _blame("start a sandbox", starting=True):
            self._sandbox = SandboxSync.create(
                settings.image,
                timeout=timedelta(seconds=life) if life else LEASE,
                ready_timeout=timedelta(seconds=settings.ready_timeout_seconds),
                entrypoint=list(settings.entrypoint),
                resource={"cpu": settings.kwargs.cpu, "memory": settings.kwargs.memory},
                extensions=settings.kwargs.extensions,
                metadata={"created-by": "skilled", **settings.metadata},
                connection_config=_connection(settings),
            )

    def shell(self, script: str, *arguments: str) -> list[str]:
        """The words that a script of ours prints. The server's stream keeps neither bytes nor line ends."""
        with _blame("run a command"):
            self._renew()
            ran = self._sandbox.commands.run(shlex.join(["sh", "-c", script, "sh", *arguments]))
        if ran.exit_code != 0:
            reason = " ".join(line.text.strip() for line in ran.logs.stderr) or (ran.error and ran.error.value)
            raise FaultError("infrastructure", f"a command failed in the OpenSandbox sandbox: {reason}")
        return " ".join(line.text for line in ran.logs.stdout).split()

    def launch(self, script_path: str, variables: Mapping[str, str]) -> None:
        options = RunCommandOpts(background=True, envs=dict(variables))
        with _blame("start a command"):
            self._sandbox.commands.run(shlex.join(["sh", script_path]), opts=options)

    def upload(self, files: Mapping[str, bytes | IO[bytes]]) -> None:
        with _blame("copy files in"):
            entries = [WriteEntry(path=path, data=data, mode=600) for path, data in files.items()]
            self._sandbox.files.write_files(entries)

    def download(self, path: str, start: int, end: int) -> Iterator[bytes]:
        if start < end:
            with _blame("copy files out"):
                yield from self._sandbox.files.read_bytes_stream(path, range_header=f"bytes={start}-{end - 1}")

    def _renew(self) -> None:
        if self._renew_at and time.monotonic() > self._renew_at:
            self._renew_at = time.monotonic() + RENEW_SECONDS
            self._sandbox.renew(LEASE)

    def close(self) -> None:
        # If the server cannot be told, the lease runs out.
        with contextlib.suppress(SandboxException):
            self._sandbox.destroy()


def _connection(settings: OpenSandbox) -> ConnectionConfigSync:
    url = settings.kwargs.base_url or os.environ.get("OPENSANDBOX_BASE_URL", "").strip()
    if not url.startswith(("http://", "https://")):
        raise SkilledError("set environment.kwargs.base_url or OPENSANDBOX_BASE_URL to the server's http(s) address")
    return ConnectionConfigSync(
        domain=url,
        # The SDK takes the scheme for a sandbox's own address from here, not from the server's.
        protocol=url.partition(":")[0],
        api_key=os.environ.get("OPENSANDBOX_API_KEY", "").strip() or None,
        request_timeout=timedelta(seconds=settings.kwargs.request_timeout_seconds),
        use_server_proxy=settings.use_server_proxy,
        disable_metrics=True,
    )


@contextlib.contextmanager
def _blame(action: str, starting: bool = False) -> Iterator[None]:
    try:
        yield
    except SandboxException as error:
        status = getattr(error, "status_code", None) or 0
        # Unlike a model's provider, this server answers 409 or 500 about one sandbox, which must not pause the run.
        cause: Cause = "outage" if status in (429, 502, 503, 504) else "infrastructure"
        fix = ""
        if status in (401, 403):
            cause, fix = "setup", ". Check OPENSANDBOX_API_KEY."
        elif starting and (isinstance(error, SandboxConnectionException) or status in (400, 404, 422)):
            cause, fix = "setup", ". Check the server's address and the suite's environment."
        raise FaultError(cause, f"OpenSandbox could not {action}: {error}{fix}") from error
