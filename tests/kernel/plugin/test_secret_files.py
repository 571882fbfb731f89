"""Which values in a file are credentials."""

import base64
import random

import pytest

from skilled.contract.file import CHUNK_BYTES, File
from skilled.contract.tree import Tree
from skilled.errors import SkilledError
from skilled.plugin.secret_files import MOST_IN_ONE_FILE, secrets_in_file
from skilled.run.redaction.finding import secrets_in_trees

KEY = "q8Zr4Lw0Xv7Tn2Kd9Hs5Jb3M"


@pytest.mark.parametrize(
    ("name", "text", "found"),
    [
        ("a.json", f'{{"clientSecret": "{KEY}", "region": "eu-west-1"}}', [KEY]),
        ("a.ini", f"[default]\r\naws_secret_access_key = {KEY}\r\n", [KEY]),
        ("a.yaml", f"api_key: {KEY}  # Ours.\n", [KEY]),
        ("a.py", f"API_KEY = '{KEY}'\n", [KEY]),
        ("a.toml", f'url = "postgres://app:{KEY}@db/main"', [KEY]),
        ("a.sh", f'curl -H "Authorization: Bearer {KEY}"', [KEY]),
        ("notes.txt", f"Use ghp_{KEY}.", [f"ghp_{KEY}"]),
        ("api_key.txt", f"{KEY}\n", [KEY]),
        ("deploy", f"-----BEGIN PRIVATE KEY-----\n{KEY * 2}\n-----END PRIVATE KEY-----\n", [KEY * 2]),
        ("checksum.txt", f"{KEY}\n", []),
        ("config.example.yaml", f"api_key: {KEY}", [KEY]),
        ("SKILL.md", f"**API key:** `{KEY}`", [KEY]),
        ("SKILL.md", f"The password is {KEY}.", [KEY]),
        ("SKILL.md", f"| Token | {KEY} |", [KEY]),
        ("SKILL.md", f'curl -H "X-Api-Key: {KEY}" a.test', [KEY]),
        ("SKILL.md", f"Run `tool --token {KEY}` or GET /a?api_key={KEY[::-1]}&b=1", [KEY[::-1], KEY]),
        ("SKILL.md", f"Bearer eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.eyJzdWIiOiIxMjM0NTY3ODkwIn0.{KEY}", []),
        ("a.xml", f"<password>{KEY}</password>", [KEY]),
        ("SKILL.md", "Pass the token oauth2RefreshTokenValue, or `--token YOUR_TOKEN_1234567890`.", []),
        ("a.js", f"token = b64urlToken; secret = x509v3Key2(a)\n//# map=data:;base64,eyJ{KEY}", []),
        ("a.json", f'{{"nextPageToken": "{KEY}", "token_address": "{KEY}", "max_token": "100000000"}}', []),
        ("a.yaml", 'token: ${GH_TOKEN_2}\nsecret: "sk-your-key-h3re-q8Zr4Lw0"\npassword: changeme\n', []),
        ("a.py", 'token = self.b64token\nsecret = os.environ["S3_KEY"]\npassword = "<y0ur pw>"', []),
    ],
)
def test_a_value_must_look_the_part(name, text, found):
    assert secrets_in_file(name, File(text.encode())) == found


def test_a_key_is_found_anywhere_in_a_large_file():
    for before in (CHUNK_BYTES - 4, CHUNK_BYTES - 20, 3 * CHUNK_BYTES):
        assert KEY in secrets_in_file("a.txt", File(b"\n" * before + f"api_key: {KEY}\n".encode()))


@pytest.mark.parametrize("encoding", ["ascii", "utf-16-le", "utf-16-be", "utf-16"])
def test_a_key_is_found_among_binary_data(encoding):
    noise, text = random.Random(1).randbytes(9999) + b"\xff", f"api_key={KEY}\n".encode(encoding)
    assert secrets_in_file("a.jpg", File(noise + text + noise)) == secrets_in_file("a.ini", File(text)) == [KEY]


def test_a_key_is_found_in_base64_wherever_its_lines_end():
    for before in range(60):
        wrapped = base64.encodebytes(f"{'#' * before}\napi_key: {KEY}".encode()).replace(b"\n", b"\r\n  ")
        assert secrets_in_file("a.yaml", File(b"data: |\n  " + wrapped + b"\nother: 1\n")) == [KEY]


def test_a_long_list_of_ids_is_data_but_a_key_in_it_is_not():
    ids = "".join(f"token: {KEY}{number}\n" for number in range(MOST_IN_ONE_FILE + 1))
    assert secrets_in_file("a.yaml", File(f"{ids}ghp_{KEY}\napi_key: {KEY}".encode())) == [f"ghp_{KEY}", KEY]


@pytest.mark.parametrize("start", ["password: ", "access_token: ", "ghp_"])
def test_a_file_with_too_many_credentials_to_hide_is_refused(start):
    lines = [f"{start}{KEY}{number}\n".encode() for number in range(MOST_IN_ONE_FILE + 1)]
    assert len(secrets_in_trees([Tree({"a.yaml": File(b"".join(lines[1:]))})])) == MOST_IN_ONE_FILE
    with pytest.raises(SkilledError, match=r"a\.yaml has more than 200"):
        secrets_in_trees([Tree({"a.yaml": File(b"".join(lines))})])
