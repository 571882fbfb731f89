import pytest

from skilled.errors import SkilledError
from skilled.plugin import Model
from skilled.plugin.credentials import access, fill_host_variables


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (path := tmp_path / ".skilled/credentials.yaml").parent.mkdir()
    path.write_text("providers:\n  my-gateway: {api_key: from-file, base_url: 'http://127.0.0.1:1'}\n")
    return path


def test_variables_come_before_the_file(monkeypatch):
    assert access(Model(provider="my-gateway")).api_key == "from-file"
    monkeypatch.setenv("MY_GATEWAY_API_KEY", "from-variable")
    found = access(Model(provider="my-gateway"))
    assert (found.api_key, found.base_url) == ("from-variable", "http://127.0.0.1:1")
    assert "from-variable" not in repr(found)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ({"name": "anthropic/sonnet"}, ("anthropic", "sonnet")),
        ({"name": "my-gateway/a/b"}, ("my-gateway", "a/b")),
        ({"name": "meta/llama"}, (None, "meta/llama")),
        ({"provider": "my-gateway", "name": "openai/gpt"}, ("my-gateway", "openai/gpt")),
    ],
)
def test_a_model_is_split_only_at_a_known_provider(model, expected):
    found = access(Model(**model))
    assert (found.provider, found.model) == expected


def test_a_broken_file_is_named_without_quoting_it(stored):
    stored.write_text("providers:\n  x:\n    api_key: 'sk-very-secret\n")
    with pytest.raises(SkilledError, match=r"credentials\.yaml") as raised:
        access(Model(provider="x"))
    assert "very-secret" not in str(raised.value)


def test_host_variables(monkeypatch):
    monkeypatch.setenv("HERE", "yes")
    assert fill_host_variables("${HERE} ${GONE:-default} ${HERE?why}") == "yes default yes"
    with pytest.raises(SkilledError, match="GONE is not set: needed for login"):
        fill_host_variables("${GONE?needed for login}")
