"""labels.jsonl, as git, editors and crashes leave it."""

import codecs
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skilled.contract.report import Assertion, Grading, JudgeResult, Row
from skilled.errors import SkilledError
from skilled_plugins.labels import Label, checks_of, read_labels
from skilled_plugins.labels.file import append_line
from skilled_plugins.labels.notes import storable_note


def line(check, verdict="pass", second=0, note="café \u2028 ok"):
    time = datetime(2026, 1, 1, 0, 0, second, tzinfo=UTC)
    return Label(time=time, case_id="c", work="w", check=check, verdict=verdict, note=note).model_dump_json()


def standing(path):
    return {label.check: label.verdict for label in read_labels(path)}


@settings(max_examples=40)
@given(
    order=st.permutations([line("a", "fail"), line("a", "pass", 1), line("b"), line("b", None, 2), line("c")] * 2),
    noise=st.sampled_from(["", "  ", "<<<<<<< HEAD", "=======", "||||||| base", ">>>>>>> other"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    start=st.sampled_from(["", "\ufeff"]),
)
def test_the_latest_word_stands_in_any_order_and_spelling(tmp_path_factory, order, noise, ending, start):
    path = tmp_path_factory.mktemp("l") / "labels.jsonl"
    path.write_bytes(f"{ending}{noise}{ending}".join(start + each for each in order).encode())
    assert standing(path) == {"a": "pass", "c": "pass"} and not read_labels(path).problems


def test_a_line_that_is_cut_anywhere_costs_only_itself(tmp_path):
    path, torn = tmp_path / "labels.jsonl", line("b").encode()
    for length in (1, torn.index("é".encode()) + 1, len(torn) - 1):
        path.write_bytes(f"{line('a')}\n".encode() + torn[:length])
        append_line(path, line("c"))
        assert standing(path) == {"a": "pass", "c": "pass"}
        assert [problem.line for problem in read_labels(path).problems] == [2]


def test_writers_at_once_lose_nothing(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        [*pool.map(lambda n: append_line(tmp_path / "labels.jsonl", line(str(n), note="x" * 9000)), range(24))]
    assert len(standing(tmp_path / "labels.jsonl")) == 24


def test_nothing_is_written_through_a_link_or_into_utf16(tmp_path):
    (wide := tmp_path / "wide").write_bytes(before := codecs.BOM_UTF16_LE + line("a").encode("utf-16-le"))
    (tmp_path / "link").symlink_to(wide)
    for name, reason in (("wide", "save it as UTF-8"), ("link", "is a link")):
        with pytest.raises(SkilledError, match=reason):
            append_line(tmp_path / name, line("b"))
    assert wide.read_bytes() == before and "UTF-16" in str(read_labels(wide).problems[0])


def test_a_note_loses_credentials_and_nothing_else(tmp_path, monkeypatch):
    (tmp_path / ".skilled").mkdir()
    (tmp_path / ".skilled/credentials.yaml").write_text("providers:\n  local:\n    api_key: 77aa88bb99cc\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    plain = (
        "Tokens: too many. See https://example.com/docs/refund-policy, commit 4a9b45e4e1a87ebe, and the key: brevity"
    )
    assert storable_note(plain) == plain
    leaky = "It printed 77aa88bb99cc, (ghp_aB3dE5fG7hJ9kL1mN3pQ5r) and postgres://app:s3cr3t-Pw9@db/x"
    hidden = re.sub(r"\[redacted credential \d]", "X", storable_note(leaky))
    assert hidden == "It printed [redacted LOCAL_API_KEY], (X) and postgres://app:X@db/x"


def test_judges_share_a_check_only_if_it_is_the_same_criterion():
    def member(name, text):
        checks = [Assertion(id="same", text="Polite", passed=True), Assertion(id="1", text=text, passed=True)]
        return JudgeResult(id=name, status="PASS", result=Grading(assertion_results=checks))

    row = Row(case_id="c", status="PASS", judge_results=[member("x", "Short"), member("y", "Right")])
    assert [check.id for check in checks_of(row)] == ["same", "1@x", "same", "1@y"]
