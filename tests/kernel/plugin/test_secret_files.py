"""Which values in a file are credentials."""

import pytest

from skilled.contract.tree import File
from skilled.plugin.secret_files import secrets_in_file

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
        ("guide.md", f"api_key: {KEY}", []),
        ("config.example.yaml", f"api_key: {KEY}", []),
        ("a.json", f'{{"nextPageToken": "{KEY}", "token_address": "{KEY}", "max_token": "100000000"}}', []),
        ("a.yaml", 'token: ${GH_TOKEN_2}\nsecret: "sk-your-key-h3re-q8Zr4Lw0"\npassword: changeme\n', []),
        ("a.py", 'token = self.b64token\nsecret = os.environ["S3_KEY"]\npassword = "<y0ur pw>"', []),
    ],
)
def test_a_value_must_look_the_part(name, text, found):
    assert secrets_in_file(name, File(text.encode())) == found
