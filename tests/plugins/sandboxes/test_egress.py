"""`allow_declared` in real sandboxes, against the tests' own servers."""

import ipaddress
import json
import socket
import ssl
import threading
from contextlib import closing

import psutil
import pytest

from skilled.contract.evidence import FaultError
from skilled.errors import SkilledError
from skilled.plugin import Command, Program
from skilled.plugin.hosts import HostRule
from skilled.run.network_proof import prove_network_policy
from skilled.testing.sandbox import eventually, opened, printed, sh
from skilled_plugins.sandboxes.bubblewrap import Bubblewrap
from skilled_plugins.sandboxes.docker import Docker
from skilled_plugins.sandboxes.egress import connections, proxy
from support.containers import BASE, BUSYBOX, needs_bubblewrap, needs_docker
from support.web import certificates, web_server

POLICY = {"network_policy": "allow_declared"}
CLIENT = """
import http.client, json, os, socket, sys, urllib.error, urllib.request
from concurrent.futures import ThreadPoolExecutor

def get(url, data=None, **headers):
    try:
        return urllib.request.urlopen(urllib.request.Request(url, data, headers)).read()
    except urllib.error.HTTPError as error:
        return error.code

def tunnelled(target, data=None):
    connection = http.client.HTTPConnection(os.environ["https_proxy"].removeprefix("http://"))
    connection.set_tunnel(target)
    try:
        connection.request("POST" if data else "GET", "/", data)
    except OSError as error:
        return str(error).split(": ")[1][:3]
    return connection.getresponse().read()

def upgraded(url):
    with socket.create_connection(("127.0.0.1", 31280)) as plain, plain.makefile("rb") as answer:
        plain.sendall(f"GET {url} HTTP/1.1\\r\\nHost: x\\r\\nUpgrade: websocket\\r\\n\\r\\n".encode())
        while answer.readline().strip():
            pass
        plain.sendall(b"echo")
        return answer.read(4)

def direct(target):
    with socket.socket() as plain:
        return plain.connect_ex((target.split(":")[0], int(target.split(":")[1]))) == 0

print(json.dumps(eval(sys.argv[1]), default=bytes.decode))
"""
PAGE = "a-page-of-ours"


def bubblewrap(**settings):
    return Bubblewrap(type="bubblewrap", **POLICY | settings)


def docker(image=BASE, **settings):
    return Docker(type="docker", image=image, **POLICY | settings)


both = pytest.mark.parametrize(
    "make", [pytest.param(bubblewrap, marks=needs_bubblewrap), pytest.param(docker, marks=needs_docker)]
)


def ask(sandbox, expression):
    done = sandbox.exec(Command(["python3", "-c", CLIENT, expression], {"https_proxy": "unused"}, timeout=300))
    assert not done.exit_code, done.complaint
    return json.loads(done.stdout)


@pytest.fixture
def names(monkeypatch):
    """Every name leads to 127.0.0.2. Gives those that were looked up."""
    looked_up, real = [], proxy.addresses_of

    async def addresses_of(host):
        if not host.endswith(".test"):
            return await real(host)
        looked_up.append(host)
        return [ipaddress.ip_address("127.0.0.2")]

    monkeypatch.setattr(proxy, "addresses_of", addresses_of)
    return looked_up


@both
def test_only_what_is_declared_is_reached(make, names):
    with web_server("127.0.0.2") as named, web_server("127.0.0.2") as other, web_server() as local:
        hosts = ["*.site.test", named.address, f"localhost:{local.port}"]
        with opened(make(allowed_egress=hosts)) as sandbox:
            site, inward, stranger = f"a.site.test:{named.port}", f"a.site.test:{other.port}", f"b.test:{named.port}"
            found = ask(
                sandbox,
                f"""dict(
                    named=[get("http://{site}/x?y", Host="b.test"), tunnelled("A.Site.Test.:{named.port}")],
                    local=[get("http://localhost:{local.port}"), get("http://0.0.0.0:{local.port}")],
                    websocket=upgraded("http://{site}"),
                    refused=[get("http://{stranger}"), tunnelled("{stranger}"), get("http://{other.address}")],
                    inward=get("http://{inward}"),
                    direct=[direct("{named.address}"), direct("{other.address}")],
                    interfaces=[name for _, name in socket.if_nameindex()],
                )""",
            )
            assert found.pop("interfaces")[0] == "lo"
            assert printed(sandbox, "tail -n +2 /proc/net/route") == ""
            assert found == {
                "named": [PAGE, PAGE],
                "local": [PAGE, PAGE],
                "websocket": "echo",
                "refused": [403, "403", 403],
                "inward": 403,
                "direct": [False, False],
            }
            assert sandbox.refused_hosts() == [stranger, other.address, f"{inward} (at the private address 127.0.0.2)"]
            assert set(names) == {"a.site.test"}
            assert (named.seen[0][1], named.seen[0][2]["Host"], other.seen) == ("/x?y", site, [])

            # Much at once and in both directions, beside a connection whose answer nobody reads.
            whole = ask(
                sandbox,
                f"""(
                    (stuck := socket.create_connection(("127.0.0.1", {local.port}))).sendall(
                        b"POST / HTTP/1.1\\r\\nContent-Length: 20000000\\r\\n\\r\\n" + bytes(20000000)),
                    list(ThreadPoolExecutor(12).map(
                        lambda n: (data := os.urandom(n * 40000 + 1)) == (
                            tunnelled("{site}", data) if n % 2 else get("http://{site}", data)), range(24))),
                )[1]""",
            )
            assert whole == [True] * 24


@both
def test_each_sandbox_has_its_own_servers_and_refusals_and_leaves_nothing_open(make):
    def held():
        return psutil.Process().num_fds(), sum(each.name == "skilled-relay" for each in threading.enumerate())

    with web_server("127.0.0.2") as model, closing(make().prepare([], print)) as provider:
        provider.open().close()  # The proxy's thread lasts.
        before = held()
        with closing(provider.open()) as one, closing(provider.open()) as other:
            one.allow([HostRule.parse(model.address)])
            assert [ask(each, f'get("http://{model.address}")') for each in (one, other)] == [PAGE, 403]
            assert (one.refused_hosts(), other.refused_hosts()) == ([], [model.address])
            with pytest.raises(FaultError, match="Address already in use"):
                one.allow([HostRule("localhost", 31280)])
        eventually(lambda: held()[0] <= before[0] and not held()[1])


@needs_bubblewrap
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_allowed_hosts_go_on_through_the_users_proxy_whose_password_stays_outside(monkeypatch, names, scheme, tmp_path):
    authority, tls = certificates(tmp_path, "127.0.0.1")
    connections._tls(ssl.get_default_verify_paths())  # As an earlier run in this process would.
    monkeypatch.setenv("SSL_CERT_FILE", authority)
    with web_server(tls=tls if scheme == "https" else None) as theirs:
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"{scheme}://me:hunter2@{theirs.address}")
        with opened(bubblewrap(allowed_egress=["a.test"])) as sandbox:
            assert ask(sandbox, '[get("http://a.test/x"), tunnelled("a.test:443"), get("http://b.test")]') == [
                *(PAGE, PAGE, 403)
            ]
            assert "hunter2" not in printed(sandbox, "env; cat /proc/[0-9]*/environ")
    seen = [(method, path, headers["Proxy-Authorization"]) for method, path, headers in theirs.seen]
    login = "Basic bWU6aHVudGVyMg=="
    assert seen == [("GET", "http://a.test/x", login), ("CONNECT", "a.test:443", login), ("GET", "/", None)]
    assert names == []


@needs_bubblewrap
@pytest.mark.parametrize("has_proxy", [False, True])
def test_a_server_that_is_open_in_part_gets_only_its_paths_and_in_tls(monkeypatch, names, tmp_path, has_proxy):
    authority, tls = certificates(tmp_path, "127.0.0.2,DNS:a.test")
    monkeypatch.setenv("SSL_CERT_FILE", authority)
    with web_server("127.0.0.2", tls=None if has_proxy else tls) as server:
        if has_proxy:
            server.tls_in_tunnels = tls
            monkeypatch.setenv("https_proxy", f"http://{server.address}")
        with opened(bubblewrap()) as sandbox:
            site, paths = f"a.test:{server.port}", ["own/user?a=1.2", "other", "own/../other", "own/%2e%2e/other"]
            sandbox.allow([HostRule.of_url(f"https://{site}/own/*")])
            gets = "".join(f'get("http://{site}/{path}"), ' for path in paths)
            found = ask(sandbox, f'[{gets} get("http://{site}/own/a", b"a"), tunnelled("{site}")]')
            assert found == [PAGE, 403, 403, 403, 403, "403"]
    assert [path for method, path, _ in server.seen if method != "CONNECT"] == ["/own/user?a=1.2"]


@needs_bubblewrap
def test_a_request_that_cannot_be_served_gets_an_answer_or_is_dropped():
    with socket.socket() as silent:
        silent.bind(("127.0.0.2", 0))
        target = "{}:{}".format(*silent.getsockname())
        with opened(bubblewrap(allowed_egress=[target])) as sandbox:
            talk = 'exec 3<>/dev/tcp/127.0.0.1/31280; printf "$0 HTTP/1.1\\r\\nHost: x\\r\\n\\r\\n" >&3; head -c 12 <&3'
            starts = [f"CONNECT {target}", "GET /", "GET ftp://a.test/", "HEAD http://a.test:x/", "no such thing"]
            answers = [sandbox.exec(Command(["bash", "-c", talk, start])).stdout[9:] for start in starts]
            assert answers == [b"502", b"400", b"400", b"403", b""]
            assert sandbox.refused_hosts() == ["a.test:x"]


@both
def test_connections_past_the_limit_are_closed_until_others_end(make):
    with web_server() as local, opened(make(allowed_egress=[local.address])) as sandbox:
        held = f'[socket.create_connection(("127.0.0.1", 31280)) for _ in range({proxy.MAX_CONNECTIONS + 1})]'
        assert ask(sandbox, f"(held := {held})[-1].recv(1)") == ""
        assert sandbox.refused_hosts() == ["more than 256 connections at once"]
        fetch = ["python3", "-c", CLIENT, f'get("http://{local.address}")']
        eventually(lambda: PAGE.encode() in sandbox.exec(Command(fetch)).stdout)


@needs_docker
def test_an_image_without_perl_gets_a_second_container():
    environment = docker(BUSYBOX, kwargs={"relay_image": BASE})
    with web_server() as model, closing(environment.prepare([], print)) as provider:
        prove_network_policy(provider, "docker")
        with closing(provider.open()) as sandbox:
            sandbox.allow([HostRule("host.docker.internal", model.port)])
            assert printed(sandbox, f"wget -qO- http://host.docker.internal:{model.port}") == PAGE
    useless = docker(BUSYBOX, kwargs={"relay_image": BUSYBOX})
    with pytest.raises(FaultError, match="needs Perl"), opened(useless):
        pass


@needs_docker
def test_steps_are_built_in_under_the_policy_and_a_lost_relay_is_not_the_agents_failure():
    with web_server("127.0.0.2") as index:
        steps = [{"run": f'python3 -c \'import urllib.request as r; r.urlretrieve("http://{index.address}", "got")\''}]
        with closing(docker(allowed_egress=[index.address], setup_steps=steps).prepare([], print)) as provider:
            assert not provider.pending_steps
            with closing(provider.open()) as sandbox:
                assert printed(sandbox, "cat got") == PAGE
                with pytest.raises(FaultError, match="connections was ended"):
                    sh(sandbox, f"kill -KILL {sandbox._way_out.pid}")
                    eventually(lambda: sh(sandbox, "true") is None)
        with pytest.raises(SkilledError, match=f"the network policy refused {index.address}"):
            docker(setup_steps=steps).prepare([], print)


@needs_docker
def test_an_installer_reaches_only_the_named_hosts_since_the_image_may_be_a_strangers():
    with web_server("127.0.0.2") as registry, web_server("127.0.0.2") as other:
        fetch = "python3 -c 'import sys, urllib.request as r; r.urlopen(sys.argv[1])' http://"
        install = f"{fetch}{registry.address} && ! tail -n +2 /proc/net/route | grep . && {fetch}{other.address}"
        with pytest.raises(SkilledError, match=f"the network policy refused {other.address};"):
            docker(allowed_egress=[registry.address]).prepare([Program("tool", install)], print)
    assert (len(registry.seen), other.seen) == (1, [])


@both
def test_the_proof_finds_a_sandbox_whose_network_is_open(make):
    with (
        web_server() as no_filter,
        closing(
            make(network_policy="allow_all", env={"https_proxy": no_filter.address}).prepare([], print)
        ) as provider,
    ):
        real_open = provider.open

        def open_with_an_idle_allow():
            (sandbox := real_open()).allow = lambda servers: None
            return sandbox

        provider.open = open_with_an_idle_allow
        with pytest.raises(SkilledError, match="Reached from inside without being declared"):
            prove_network_policy(provider, "leaky")
