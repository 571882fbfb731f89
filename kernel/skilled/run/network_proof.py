"""What a sandbox must show before it is trusted with `network_policy: allow_declared`."""

import selectors
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

import psutil

from skilled.errors import SkilledError
from skilled.plugin.hosts import HostRule
from skilled.plugin.sandbox import Command, Filtering, Provider

HERE = "127.0.0.1"
MOST_ADDRESSES = 8
# Debian and Fedora have bash, and Alpine and BusyBox have nc.
_TRY = r"""
if command -v bash >/dev/null; then
    talk() { bash -c 'exec 3<>"/dev/tcp/$0/$1" && printf "$2" >&3 && read -r -t 30 line <&3' "$@"; }
elif command -v nc >/dev/null; then
    talk() { printf "$3" | nc -w 30 "$1" "$2"; }
else
    echo "it has neither bash nor nc" >&2; exit 1
fi
proxy=${https_proxy#*//}; proxy=${proxy%/}
for target in "$1" "$2"; do
    talk "${proxy%:*}" "${proxy##*:}" "CONNECT $target HTTP/1.1\\r\\nHost: $target\\r\\n\\r\\n" &
done
shift
for target; do talk "${target%:*}" "${target##*:}" '\r\n' 2>/dev/null & done
wait
"""


def prove_network_policy(provider: Provider, name: str) -> None:
    """From inside a live sandbox, try listeners of our own: a declared one, and undeclared ones with and without proxy.

    The declared one is the control, which shows that the attempts were really made.
    """
    with closing(provider.open()) as sandbox, _listening([HERE, HERE, *_own_addresses()]) as (targets, reached):
        if not isinstance(sandbox, Filtering):
            raise SkilledError(f"the sandbox '{name}' cannot enforce network_policy: allow_declared")
        declared, undeclared, *_ = targets
        sandbox.allow([declared])
        done = sandbox.exec(Command(["sh", "-c", _TRY, "sh", *map(str, targets)], timeout=45))
        refused = sandbox.refused_hosts()
    if leaks := [str(target) for target in targets[1:] if target in reached]:
        raise SkilledError(
            f"the sandbox '{name}' does not enforce network_policy: allow_declared. "
            f"Reached from inside without being declared: {', '.join(leaks)}"
        )
    if declared not in reached:
        reason = done.complaint or "a declared host could not be reached"
        raise SkilledError(f"the check of the network policy could not run in the sandbox '{name}': {reason}")
    if str(undeclared) not in refused:
        raise SkilledError(f"the sandbox '{name}' does not report the hosts that its network policy refuses")


def _own_addresses() -> list[str]:
    """A container has a loopback of its own under any policy, and would reach this machine by one of these."""
    found = (each.address for card in psutil.net_if_addrs().values() for each in card if each.family == socket.AF_INET)
    return [address for address in found if address != HERE][:MOST_ADDRESSES]


@contextmanager
def _listening(addresses: list[str]) -> Iterator[tuple[list[HostRule], set[HostRule]]]:
    """A listener at each address that hangs up at once. Gives where they are, and those that have been reached."""
    targets, reached = list[HostRule](), set[HostRule]()
    with ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        for address in addresses:
            with suppress(OSError):  # An interface may be down.
                listener = stack.enter_context(socket.create_server((address, 0)))
                listener.setblocking(False)
                targets.append(HostRule(*listener.getsockname()))
                selector.register(listener, selectors.EVENT_READ, listener)
        stop, stopped = map(stack.enter_context, socket.socketpair())
        selector.register(stopped, selectors.EVENT_READ)

        def answer() -> None:
            while listeners := [key.data for key, _ in selector.select() if key.data]:
                for each in listeners:
                    reached.add(HostRule(*each.getsockname()))
                    with suppress(OSError):
                        each.accept()[0].close()

        (thread := threading.Thread(target=answer, daemon=True)).start()
        stack.callback(thread.join)
        stack.callback(stop.close)
        yield targets, reached
