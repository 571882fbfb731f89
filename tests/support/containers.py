"""The test Docker engine of .ci/docker-engine, and what else the isolating sandboxes need."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import docker
import pytest

from skilled_plugins.sandboxes.docker import Docker

BUSYBOX, BASE, AGENTS = (f"skilled-test:{name}" for name in ("busybox", "base", "agents"))
HOST = "host.docker.internal"
"""Where a container finds a server that listens on all addresses in the engine's network namespace."""
ENGINE_SCRIPT = Path(__file__).parents[2] / ".ci" / "docker-engine"

needs_docker = pytest.mark.skipif(
    "DOCKER_HOST" not in os.environ, reason="needs the Docker engine of .ci/docker-engine"
)
needs_bubblewrap = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")


def client(host=None):
    return contextlib.closing(docker.APIClient(host or os.environ["DOCKER_HOST"]))


def containers_of(pid, host=None):
    """The containers that one skilled process made. Other tests share the engine."""
    with client(host) as api:
        found = api.containers(all=True, filters={"label": "skilled.owner"})
    return [each for each in found if each["Labels"]["skilled.owner"].endswith(f":{pid}")]


def in_docker(image=BUSYBOX, **settings):
    return Docker(type="docker", image=image, **settings)


@contextlib.contextmanager
def derived_image(changes):
    """The busybox image with some lines of a Dockerfile applied."""
    with client() as api:
        container = api.create_container(BUSYBOX)
        api.commit(container, "skilled-derived", tag := os.urandom(4).hex(), changes=changes)
        api.remove_container(container)
        yield f"skilled-derived:{tag}"
        api.remove_image(f"skilled-derived:{tag}", force=True)


class SpareEngine:
    """A second engine, on a small disk in memory, for a test to kill or to fill. Its one image is busybox."""

    def __init__(self, disk="256m"):
        # Short, as the paths of its sockets must be.
        self.folder = Path(tempfile.mkdtemp(prefix="engine-", dir="/tmp"))
        self.host, self._disk = f"unix://{self.folder}/docker.sock", disk

    def __enter__(self):
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={self._disk}", "tmpfs", self.folder], check=True)
        self.do("start")
        return self

    def __exit__(self, *error):
        self.do("stop")
        subprocess.run(["umount", "--lazy", self.folder], check=True)
        self.folder.rmdir()

    def do(self, action):
        variables = os.environ | {"SKILLED_ENGINE": str(self.folder)}
        subprocess.run([ENGINE_SCRIPT, action, "busybox"], env=variables, check=True, stdout=subprocess.DEVNULL)
