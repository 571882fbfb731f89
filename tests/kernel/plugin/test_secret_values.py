import base64
import json
import random
import string
import uuid

import pytest

from skilled.plugin.credentials import fingerprinted, header_secrets, secrets_filled_into
from skilled.plugin.secret_values import secrets_among, secrets_handed_in

KEY = "q7Zp2LmX9vRt4KwB"
LINES = ["MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7", "VJTUt9Us8cKjMzEfYyjiWA4R4/M2bS1GB4t7NXp98C3SC6dV"]
PEM = "\n".join(["-----BEGIN PRIVATE KEY-----", *LINES, "-----END PRIVATE KEY-----\n"])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("JIRA_PROJECT_KEY", "BILLING"),
        ("SONAR_PROJECT_KEY", "my-org_billing-service"),
        ("SECRET_NAME", "orders-db-password"),
        ("PARTITION_KEY", "customer_id"),
        ("POSTGRES_PASSWORD", "postgres"),
        ("DATABASE_URL", "postgres://postgres:postgres@db.internal:5432/orders?sslmode=require"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/tmp/x8Kq2Zr9/key.json"),
        ("SSH_AUTH_SOCK", "/tmp/ssh-XXq81bZk/agent.12"),
        ("TOKEN_URL", "https://login.example.com/oauth2/v2.0/token"),
        ("AWS_REGION", "ap-southeast-2"),
        ("MAX_OUTPUT_TOKENS", "128000"),
        ("ACCOUNT", "123456789012"),
        ("USE_TOKEN", "true"),
        ("TOKENIZERS_PARALLELISM", "false"),
        ("ENGINE", "claude-sonnet-4-5-20250929"),
        ("GITHUB_SHA", "58af1261f0c7e3b9a2d4c6e8f0a1b3c5d7e9f123"),
        ("GREETING", "Grüß Gott, dear customer!"),
        ("CONTACT", "maria.schmidt@example.com"),
        ("REMOTE", "ssh://git@example.com/team/app.git"),
        ("SINCE", "2026-01-02T10:00:00Z"),
        ("OPTIONS", '{"region": "eu-west-1", "retries": 3}'),
        ("NODE_OPTIONS", "--max-old-space-size=4096 --enable-source-maps"),
    ],
)
def test_an_ordinary_value_is_shown_and_fingerprinted(name, value):
    assert secrets_handed_in({name: value}) == secrets_among({name: value}) == {}
    assert list(fingerprinted("variable", {name: value})) == [f"variable {name}"]


@pytest.mark.parametrize(
    ("name", "value", "hidden", "shown"),
    [
        ("MYSQL_PWD", "sunshine", ["sunshine"], []),
        ("GPG_PASSPHRASE", "correct horse battery", ["correct horse battery"], ["horse"]),
        ("API_TOKENS", f"{KEY},{KEY[::-1]}", [KEY, KEY[::-1]], []),
        ("X", f"https://{KEY}@example.com/app.git", [KEY], ["example.com"]),
        ("X", "mysql://reporting:p%40ssword@db/orders", ["p%40ssword", "p@ssword"], ["reporting"]),
        ("X", "hunter2!Xq9#", ["hunter2!Xq9#"], []),
        ("X", "my-super-secret", ["my-super-secret"], []),
        ("X", "postgres://billing:billing@db/billing", ["billing:billing@"], ["billing"]),
        ("X", "http://me:pw@proxy", ["me:pw@"], ["pw"]),
        ("X", f"https://hooks.example.com/services/{KEY}", [KEY], ["services"]),
        ("X", f"https://example.com/file?version=2&sig={KEY}", [KEY], ["2"]),
        ("X", "Server=orders;User Id=app;Password=sunshine", ["sunshine"], ["orders"]),
        ("X", f"Bearer {KEY}", [KEY], []),
        ("X", f"Basic {base64.b64encode(b'me:sunshine').decode()}", ["sunshine"], []),
        ("X", PEM, LINES, ["PRIVATE"]),
        ("X", json.dumps({"type": "service_account", "private_key": PEM}), LINES, ["service_account"]),
        (
            "AZURE_CREDENTIALS",
            json.dumps({"a": [{"clientSecret": "sunshine"}], "b": "orders"}),
            ["sunshine"],
            ["orders"],
        ),
    ],
)
def test_the_parts_of_a_credential_are_known_alone(name, value, hidden, shown):
    found = set(secrets_handed_in({name: value}).values())
    assert found >= set(hidden)
    assert not found & set(shown)


def test_a_random_value_from_the_host_is_a_credential_whatever_its_name():
    chance = random.Random(13)
    letters = string.ascii_letters + string.digits
    for _ in range(500):
        alphabet = chance.choice([letters, letters + "+/", letters + "-_", "0123456789abcdef", string.digits])
        key = "".join(chance.choices(alphabet, k=chance.randint(20, 64)))
        for value in (key, str(uuid.UUID(int=chance.getrandbits(128)))):
            assert secrets_handed_in({"SETTING": value}).get("SETTING") == value
            assert not fingerprinted("variable", {"SETTING": value})


def test_a_value_that_is_not_handed_in_needs_a_sign():
    token = f"ghp_{KEY}{KEY}"
    values = {"ORDER": KEY, "DB_PASSWORD": "timeout", "STRIPE_KEY": KEY, "BOT": token}
    assert secrets_among(values) == {"STRIPE_KEY": KEY, "BOT": token}


def test_an_address_is_fingerprinted_less_its_password():
    first, rotated, moved = (
        fingerprinted("variable", {"DB": f"postgres://app:{password}@{host}/orders"})
        for password, host in ((KEY, "one"), (KEY[::-1], "one"), (KEY, "two"))
    )
    assert first == rotated != moved


def test_what_a_variable_fills_is_a_sign(monkeypatch):
    for name in ("A", "B", "C", "TEAM"):
        monkeypatch.setenv(name, "sunshine")
    headers = {"X-Api-Key": "${A}", "X-Login": "Bearer ${B}", "X-Team": "${TEAM}", "X-Gate": KEY, "Accept": "text/html"}
    assert header_secrets(headers) == {"A": "sunshine", "B": "sunshine", "X-Gate": KEY}
    assert secrets_filled_into({"url": "https://me:${C}@example.com/${TEAM}"}) == {"C": "sunshine"}
