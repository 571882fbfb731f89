"""Reaching the Docker engine, and saying whose fault it is when that fails."""

import contextlib
import hashlib
import os
import socket
import tarfile
import time
from collections.abc import Iterator

import docker
import requests
import urllib3
from docker.errors import APIError, DockerException, NotFound

from skilled.contract.evidence import FaultError

OWNER_LABEL = "skilled.owner"
NEVER_STARTED_SECONDS = 3600
FAILURES = (DockerException, OSError, urllib3.exceptions.HTTPError, tarfile.TarError)
DISK_FULL = "the Docker engine's disk is full. Free some space: `docker system df` shows what uses it"


def connect(timeout: float, version: str | None = None) -> docker.APIClient:
    """A client for the engine that the `docker` command would use."""
    try:
        return docker.from_env(timeout=timeout, version=version).api  # type: ignore[arg-type]
    except FAILURES as error:
        raise _unreachable(error) from error


@contextlib.contextmanager
def blame(api: docker.APIClient, action: str) -> Iterator[None]:
    """Turn Docker's errors into faults. An engine that is down or full stops the run; the rest concern one trial."""
    try:
        yield
    except FAILURES as error:
        reason = _root_cause(error)
        if "no space left on device" in reason.lower():
            raise FaultError("setup", DISK_FULL) from error
        if not _answers(api):
            raise _unreachable(error) from error
        raise FaultError("infrastructure", f"Docker could not {action}: {reason}") from error


def _answers(api: docker.APIClient) -> bool:
    try:
        return api.get(f"{api.base_url}/_ping", timeout=10).ok
    except requests.RequestException:
        return False


def _unreachable(error: BaseException) -> FaultError:
    where = f" at {host}" if (host := os.environ.get("DOCKER_HOST")) else ""
    reason = _root_cause(error)
    fix = "Start it, or point DOCKER_HOST at one that runs"
    if "paramiko" in str(error):
        reason, fix = "ssh:// needs another package", "Run: pip install paramiko"
    elif "Permission denied" in reason:
        fix = "Give your user access to its socket, as the docker group does"
    return FaultError("setup", f"cannot reach the Docker engine{where} ({reason}). {fix}.")


def _root_cause(error: BaseException) -> str:
    while not isinstance(error, APIError) and (cause := error.__cause__ or error.__context__):
        error = cause
    return str(getattr(error, "explanation", None) or getattr(error, "strerror", None) or error)


def owner() -> str:
    """The label by which a container is known as this process's."""
    return f"{_machine()}:{os.getpid()}"


def _machine() -> str:
    """An id shared by processes that can see each other. CI jobs may share a host name and an engine."""
    marks = [socket.gethostname()]
    with contextlib.suppress(OSError), open("/proc/sys/kernel/random/boot_id") as boot:
        marks += [boot.read(), os.readlink("/proc/self/ns/pid")]
    return hashlib.sha256(repr(marks).encode()).hexdigest()[:16]


def clear_leftovers(api: docker.APIClient) -> None:
    """Remove the containers that a run died making. One that has started goes with its run's connection."""
    for container in api.containers(all=True, filters={"label": OWNER_LABEL}):
        machine, _, pid = container["Labels"][OWNER_LABEL].partition(":")
        if not pid.isdecimal():
            continue
        stale = container["State"] != "running" and time.time() - container["Created"] > NEVER_STARTED_SECONDS
        if stale or (machine == _machine() and not _alive(int(pid))):
            with contextlib.suppress(APIError):
                remove(api, container["Id"])


def _alive(pid: int) -> bool:
    try:
        with contextlib.suppress(PermissionError):
            os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def remove(api: docker.APIClient, container: str) -> None:
    with contextlib.suppress(NotFound):
        try:
            api.remove_container(container, v=True, force=True)
        except APIError as error:
            if error.status_code != 409:
                raise
            # The engine is already removing it.
            api.wait(container, timeout=30, condition="removed")
