"""A container's proxy and its relay, which runs in a second container if the first has no Perl."""

from contextlib import ExitStack, suppress

from skilled.contract.evidence import FaultError
from skilled.errors import SkilledError
from skilled.plugin import Say
from skilled.plugin.hosts import HostRule
from skilled_plugins.sandboxes.docker import Docker, DockerOptions, pull
from skilled_plugins.sandboxes.docker.container import RELAY_ENDED, Container
from skilled_plugins.sandboxes.docker.relay import Relay, RelayLost
from skilled_plugins.sandboxes.egress.proxy import Proxy

_NEEDS_PERL = (
    "network_policy: allow_declared needs Perl. Add it to the image, "
    "or name an image that has it in environment.kwargs.relay_image"
)


class WayOut:
    """All that leads out of one container under `allow_declared`. `pid` is the relay's, if it runs in there."""

    def __init__(self, settings: Docker, container: Container, say: Say) -> None:
        self.proxy, self.pid = Proxy(settings, self._listen), None
        with ExitStack() as self._open:
            self._open.callback(self.proxy.close)
            if relay := self._relay_in(container):
                self.pid = relay.pid
            elif not (relay := self._relay_in(self._beside(container, settings, say))):
                raise FaultError("setup", f"{_NEEDS_PERL}. It does not run in {settings.kwargs.relay_image}.")
            self._relay = relay
            self._open.callback(relay.close)
            self.proxy.start()
            self._open = self._open.pop_all()

    @property
    def is_lost(self) -> bool:
        return self._relay.is_lost

    def close(self) -> None:
        self._open.close()

    def _listen(self, inside: HostRule) -> None:
        try:
            self._relay.listen(inside)
        except RelayLost:
            raise FaultError("infrastructure", RELAY_ENDED) from None

    def _relay_in(self, container: Container) -> Relay | None:
        with suppress(RelayLost):
            if container.init_shell.ask("command -v perl"):
                return Relay(container.api, container.id, self.proxy.serve)
        return None

    def _beside(self, container: Container, settings: Docker, say: Say) -> Container:
        """A container that shares the first one's loopback, and so has no network either."""
        try:
            image = pull.find_or_pull(container.api, settings.kwargs.relay_image, say)["Id"]
        except SkilledError as error:
            raise FaultError("setup", f"{_NEEDS_PERL}: {error}") from None
        options = DockerOptions(network=f"container:{container.id}")
        plain = settings.model_copy(update={"network_policy": "allow_all", "kwargs": options})
        second = Container(plain, container.api.api_version, image, {})
        self._open.callback(second.close)
        return second
