import time
from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilled.contract.evidence import Fault
from skilled_plugins.provider_errors import cause_of, http_error, retry_after


@pytest.mark.parametrize(
    ("status", "message", "cause"),
    [
        (429, "Quota exceeded for requests per minute", "outage"),
        (429, '{"code": "insufficient_quota"}', "setup"),
        (400, "The 'x' model requires a newer version of Codex.", "setup"),
        (403, '{"code": "content_policy_violation"}', "infrastructure"),
        (400, "This model's window is not that large: context_length_exceeded", "agent"),
        (302, "", "setup"),
    ],
)
def test_the_words_decide_where_the_status_cannot(status, message, cause):
    assert cause_of(status, message, answered=False) == cause


def test_a_wait_is_given_in_seconds_or_as_a_date():
    assert [retry_after(each) for each in ("60", "1.5", "-3", formatdate(0), "", "soon", "nan", "1e999")] == [
        *(60, 1.5, 0, 0),
        *(None, None, None, None),
    ]
    assert retry_after(formatdate(time.time() + 86_400, usegmt=True)) == pytest.approx(86_400, rel=0.01)


DATES = st.from_regex(r"Mon, \d{1,3} Jan \d{1,30} \d{1,3}:\d\d:\d\d (GMT|\+\d{1,9})", fullmatch=True)


@given(st.integers(300, 599), st.text() | DATES, st.binary())
def test_any_error_reply_gives_a_fault_that_is_not_the_agents_and_can_be_stored(status, header, body):
    fault = http_error(status, {"retry-after": header}, body, "refused").fault
    assert fault.kind == "infrastructure"
    assert Fault.model_validate_json(fault.model_dump_json()) == fault
