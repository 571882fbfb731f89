import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skilled.plugin import yaml_data
from skilled_plugins.authoring.files import comments, creating, to_yaml

PIECES = st.sampled_from([" ", "  ", "\n", "\t", "\r", "\x85", "\u2028", "word " * 25, "#", ": ", "---", "null", "<<"])
TEXT = st.lists(PIECES | st.text(max_size=3), max_size=8).map("".join)


@settings(max_examples=300)
@given(TEXT)
def test_text_reads_back_as_it_was_written(text):
    data = {"top": text, "deep": {"list": [text], f"key{text}": "x"}, "last": text}
    assert yaml_data.parse((comments([text]) + to_yaml(data)).encode()) == data


def test_prose_is_written_as_people_would():
    assert to_yaml({"a": "日本語 🎉\ntwo", "b": ["no"]}) == "a: |-\n  日本語 🎉\n  two\nb:\n  - 'no'\n"


def test_a_failure_takes_back_every_file_and_folder(tmp_path):
    with pytest.raises(OSError), creating({tmp_path / "a/b/one": "1", tmp_path / "a" / ("x" * 300): "2"}):
        pass
    assert not list(tmp_path.iterdir())
