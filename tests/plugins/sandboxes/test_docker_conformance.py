from skilled.testing.sandbox import IsolatedSandboxConformance
from skilled_plugins.sandboxes.docker import Docker
from support.containers import BASE, needs_docker


@needs_docker
class TestDocker(IsolatedSandboxConformance):
    """As a user other than root, who has the most trouble with files."""

    def environment(self):
        return Docker(type="docker", image=BASE, kwargs={"user": "nobody"})
