"""No pattern in a JSONPath can hang, in a capture or in a rule."""

import json

import pytest

from skilled.plugin.json_path import select
from skilled.plugin.turns import Capture
from skilled.run.conversation import captured


def test_a_captures_filter_is_matched_by_re2():
    reply = json.dumps({"all-orders": [{"id": "a" * 64 + "!"}, {"id": "aa"}]})
    for function in ("match", "search"):
        capture = Capture(variable="a", jsonpath=f"$.all-orders[?{function}(@.id, '^(a+)+$')].id")
        assert captured(capture, reply) == "aa"


@pytest.mark.parametrize(("test", "complaint"), [("@.id =~ /(a+)+$/", "could hang"), ("match(@.id, '(?!a)')", "RE2")])
def test_a_pattern_that_is_not_re2s_is_refused(test, complaint):
    with pytest.raises(ValueError, match=complaint):
        Capture(variable="a", jsonpath=f"$[?{test}]")


def test_a_broken_pattern_in_the_data_matches_nothing():
    assert select("$[?search(@.a, @.b)].b", [{"a": "x", "b": "("}, {"a": "x", "b": "."}]) == [((1, "b"), ".")]
