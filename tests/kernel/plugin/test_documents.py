import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilled.api import InvalidInput, SkilledError, load_suite, read_results, validate_skill
from skilled.plugin import Block, yaml_data
from skilled.plugin.block import Data
from skilled.plugin.documents import Document
from support.project import Project
from support.report_data import report, row

CASE = "title: Grüße\ninput:\n  prompt: |\n    two\n    lines\n"
KEYS = ["input", "prompt", "turns", "judge", "type", "success", "expect", "context", "files", "git", "id"]
WORDS = [*KEYS, "rule_based", "3", "null", "true", "../x", ".", "{{a}}"]
DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(WORDS) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=4),
)


def read(tmp_path, content):
    (path := tmp_path / "x.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return Document.from_yaml(path).data


@pytest.mark.parametrize(
    "saved",
    [
        CASE.encode("utf-8-sig"),
        CASE.encode("utf-16"),
        CASE.replace("\n", "\r\n"),
        CASE.replace("\n", "\r"),
        f"---\n{CASE}...\n",
        f"---\n{CASE}---\n",
    ],
)
def test_yaml_reads_the_same_however_it_was_saved(tmp_path, saved):
    assert read(tmp_path, saved) == {"title": "Grüße", "input": {"prompt": "two\nlines\n"}}


def test_scalars_stay_text_until_a_field_asks_for_data(tmp_path):
    class Holder(Block):
        words: list[str]
        data: Data

    held = Holder(**read(tmp_path, 'words: [no, 1.10, 010, null]\ndata: [3, "3", true, no, 1.5, 010, null]'))
    assert held.words == ["no", "1.10", "010", "null"]
    assert json.dumps(held.data) == '[3, "3", true, "no", 1.5, "010", null]'


def test_anchors_and_merges_work(tmp_path):
    assert read(tmp_path, "a: &a {x: one, y: two}\nb: {<<: *a, y: three}")["b"] == {"x": "one", "y": "three"}


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a: 1\nb: 2\na: 3\n", "x.yaml:3: repeats the key 'a'"),
        ("a:\n\t- b\n", "x.yaml:2: .*spaces, not tabs"),
        ("a: [!important]\n", "x.yaml:1: .*quotes"),
        ("a: 1\n---\nb: 2\n", "x.yaml:3: holds a second YAML document"),
        ("a: b\ntitle: Grüße\n".encode("cp1252"), "x.yaml:2: is not UTF-8"),
        ("a: b\n\u00a0\u00a0failure: [c]\n", "x.yaml:2: has the space U.00A0"),
        ("a: 3 #5 min\nprompt: Close issue #12\n", "x.yaml:2: .*cut off"),
        ("a: [“sorry”]\n", "curly quotes"),
        ("a: [好的，坏的]\n", "full-width comma"),
        ("a: &a [*a]\n", "nested more than 64"),
        pytest.param("a: " + "[" * 100_000 + "]" * 100_000, "nested more than 64", id="deep"),
        pytest.param(BOMB, "expands past the limit", id="aliases"),
        pytest.param(b"#" * (17 << 20), "larger than the limit of 16 MiB", id="large"),
    ],
)
def test_yaml_that_is_ambiguous_or_past_a_limit_is_refused(tmp_path, content, message):
    with pytest.raises(InvalidInput, match=message):
        read(tmp_path, content)


@given(st.binary(max_size=60) | st.text("ab:-[]{}&*!|>'\"#%<? \t\n", max_size=30).map(str.encode))
def test_no_bytes_crash_the_yaml_reader(source):
    with contextlib.suppress(yaml_data.YamlError):
        yaml_data.parse(source)
        assert yaml_data.line_numbers(source)[()] >= 1


@pytest.fixture(scope="module")
def reused(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("p"))


def reads_or_says_why(read, path):
    try:
        return read(path) is not None
    except SkilledError as error:
        return bool(str(error))


@given(st.sampled_from(["id", "input", "context", "expect", "judge", "judges", "mcp", "constraints", "tag"]), DATA)
def test_no_case_crashes_the_suite_reader(reused, key, value):
    reused.suite()
    reused.write("evals/cases/a.yaml", {"input": {"prompt": "p"}, key: value})
    assert reads_or_says_why(load_suite, reused.root)


@given(st.sampled_from(["engine", "environment", "cases", "skills", "judge", "report", "user_simulator"]), DATA)
def test_no_settings_crash_the_suite_reader(reused, key, value):
    reused.case("a")
    reused.write("evals/eval.yaml", {"environment": {"type": "none"}, "engine": reused.shell_agent(""), key: value})
    assert reads_or_says_why(load_suite, reused.root)


@given(st.sampled_from([*row(), "gates", "judge_results", "turn_results", "duration_ms"]), DATA)
def test_no_row_crashes_the_report_reader(reused, key, value):
    assert reads_or_says_why(read_results, reused.write("r.json", json.dumps(report(row() | {key: value}))))


@given(st.text("name:desc -[]()`{}&*!|>'\"#%./\0\x07\t\n", max_size=40), st.text("[]()`<>a./%0\n ", max_size=30))
def test_no_text_crashes_the_skill_reader(reused, frontmatter, body):
    assert reads_or_says_why(validate_skill, reused.write("other/SKILL.md", f"---\n{frontmatter}\n---\n{body}"))
