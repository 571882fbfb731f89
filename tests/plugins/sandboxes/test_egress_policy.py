"""The rules of `allowed_egress`. Nothing here looks up a name or connects."""

import ipaddress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from skilled.errors import SkilledError
from skilled.plugin.hosts import HostRule, canonical
from skilled_plugins.sandboxes.bubblewrap import Bubblewrap
from skilled_plugins.sandboxes.docker import Docker
from skilled_plugins.sandboxes.egress.policy import Policy
from skilled_plugins.sandboxes.egress.upstream import Upstreams


def policy(*declared, servers=()):
    return Policy(tuple(map(HostRule.parse, declared)), tuple(map(HostRule.of_url, servers)))


def declaring(*hosts):
    return Bubblewrap(type="bubblewrap", network_policy="allow_declared", allowed_egress=hosts)


def test_entries_have_one_spelling_and_order_so_that_a_fingerprint_does_not_change():
    typed = [
        " Example.org. ",
        "example.org",
        "*.Bücher.example:8443",
        "[2001:DB8:0::1]:80",
        "::ffff:10.0.0.1",
        "10.0.0.0/8",
    ]
    read = ("*.xn--bcher-kva.example:8443", "10.0.0.0/8", "10.0.0.1", "[2001:db8::1]:80", "example.org")
    assert declaring(*typed).allowed_egress == read
    assert declaring(*reversed(read)).allowed_egress == read


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ("https://me:hunter2@a.example/x", "not a URL"),
        ("10.0.0.1/8", "not a URL"),
        *((each, "is not a host") for each in ("*", "a.*.example", "*a.example", "a b", "a..example", "a:b", "x" * 64)),
        *((each, "is not a host") for each in ("127.1", "2130706433", "0x7f.0x1", "*.10.0.0.1", "fe80::1%eth0")),
        *((each, "1 to 65535") for each in ("a.example:0", "a.example:65536")),
        *((each, "name the one port") for each in ("localhost", "127.0.0.2", "::1", "host.docker.internal")),
        *((each, "name the one port") for each in ("0.0.0.0", "::")),
    ],
)
def test_a_bad_entry_is_refused_with_the_reason(entry, reason):
    with pytest.raises(ValidationError) as refused:
        declaring(entry)
    message = refused.value.errors()[0]["msg"]
    assert reason in message
    assert "hunter2" not in message


def test_settings_under_which_the_list_would_not_hold_are_refused():
    with pytest.raises(ValidationError, match="needs network_policy: allow_declared"):
        Bubblewrap(type="bubblewrap", allowed_egress=["a.example"])
    with pytest.raises(ValidationError, match="cannot be joined"):
        Docker(type="docker", image="x", network_policy="allow_declared", kwargs={"network": "host"})
    with pytest.raises(ValidationError, match="at most 1000"):
        declaring(*(f"h{number}.example" for number in range(1001)))


def test_a_host_is_allowed_only_as_it_is_named():
    rules = policy("a.example", "*.b.example", "c.example:8443", "localhost:8000", servers=["https://m.example/v1"])
    allowed = ["A.Example.:22", "x.b.example:443", "y.x.b.example:80", "c.example:8443", "m.example:443"]
    allowed += ["localhost:8000", "127.0.0.1:8000", "[::ffff:127.0.0.1]:8000"]
    refused = ["x.a.example:443", "aa.example:443", "a.example.x:443", "b.example:443", "xb.example:443"]
    refused += ["c.example:443", "m.example:80", "localhost:8001", "127.0.0.2:8000", "0.0.0.0:8000", "8.8.8.8:443"]
    for target in (*allowed, *refused):
        asked = HostRule.parse(target)
        assert rules.allows_host(asked.host, asked.port) == (target in allowed), target


LOCAL = ["127.0.0.1", "::1", "0.0.0.0", "::"]
PRIVATE = ["10.1.2.3", "192.168.0.1", "100.64.0.1", "fd12::1", "fec0::1", "64:ff9b::a00:1", "2002:a00:1::1"]
METADATA = ["169.254.169.254", "fe80::1", "fd00:ec2::254", "100.100.100.200", "168.63.129.16", "64:ff9b::a9fe:a9fe"]
PUBLIC = ["8.8.8.8", "2606:4700::1", "64:ff9b::808:808"]


@pytest.mark.parametrize(
    ("rules", "reachable"),
    [
        (policy("a.example"), PUBLIC),
        (policy("a.example", "10.0.0.0/8", "192.168.0.1:80"), [*PUBLIC, "10.1.2.3"]),
        (policy("a.example", "0.0.0.0/0", "::/0"), [*PUBLIC, *PRIVATE]),
        (policy("a.example", "localhost:443", "169.254.169.254"), [*PUBLIC, "127.0.0.1", "::1", "169.254.169.254"]),
        (policy(servers=["https://a.example"]), [*PUBLIC, *PRIVATE, *LOCAL]),
        (policy(servers=["https://*.example"]), PUBLIC),
    ],
)
def test_a_name_leads_to_a_private_address_only_if_that_is_named_too(rules, reachable):
    addresses = [*LOCAL, *PRIVATE, *METADATA, *PUBLIC]
    found = {each for each in addresses if rules.allows_address("a.example", ipaddress.ip_address(each), 443)}
    assert found == set(reachable)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*"a.*:/[]@%1 A\n\0。ß", "example", "::1", "0x", ".b.example"])).map("".join))
def test_any_text_is_refused_or_has_a_lasting_spelling_that_matches_only_whole_labels(text):
    try:
        rule = HostRule.parse(text)
    except ValueError:
        return
    assert HostRule.parse(str(rule)) == rule
    if "*" not in rule.host and not rule.network:
        assert canonical(rule.host) == rule.host
        is_below = rule.host.split(".")[-2:] == ["b", "example"] and rule.host.count(".") > 1
        assert policy("*.b.example").allows_host(rule.host, 443) == is_below


def test_the_users_proxy_is_chosen_as_programs_choose_it():
    variables = {"HTTPS_PROXY": "me:p%40ss@proxy.example:3128", "all_proxy": "https://other.example"}
    upstreams = Upstreams(variables | {"NO_PROXY": ".inner.example"})
    secure, plain = (upstreams.choose(scheme, HostRule("a.example", 443)) for scheme in ("https", "http"))
    assert (str(secure.server), secure.uses_tls) == ("proxy.example:3128", False)
    assert secure.headers == ((b"Proxy-Authorization", b"Basic bWU6cEBzcw=="),)
    assert (str(plain.server), plain.uses_tls, plain.headers) == ("other.example:443", True, ())
    for host in ("x.inner.example", "localhost", "127.0.0.2", "host.docker.internal"):
        assert upstreams.choose("https", HostRule(host, 443)) is None
    with pytest.raises(SkilledError, match="ALL_PROXY names neither"):
        Upstreams({"ALL_PROXY": "socks5://proxy.example:1080"})
