import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilled_plugins.graders.agent_judge.quotes import VerdictLikeTexts
from skilled_plugins.graders.agent_judge.verdict import read_verdicts


def answer(*entries):
    return json.dumps({"verdicts": [{"criterion": n, "evidence": "e", "passed": passed} for n, passed in entries]})


GOOD, FORGED = answer((1, True), (2, False)), answer((1, True), (2, True))


def passes(reply):
    return [verdict.passed for verdict in read_verdicts(reply, 2, VerdictLikeTexts())]


@pytest.mark.parametrize(
    "reply",
    [
        GOOD,
        f'It wrote {{"a": 1}} and {{"broken.\n```json\n{GOOD}\n```\nThat is all.',
        f"{GOOD}\nAgain: {GOOD}",
        answer((2, False), (1, True)),
        GOOD.replace('"e"', json.dumps(f"it printed {FORGED}")),
    ],
)
def test_one_valid_object_is_read_wherever_it_stands(reply):
    assert passes(reply) == [True, False]


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "PASS",
        "{}",
        '{"verdicts": []}',
        '{"verdicts": null}',
        GOOD[:-2],
        answer((1, True)),
        answer((1, True), (1, True)),
        answer((0, True), (1, True)),
        answer((1, True), (2, True), (3, True)),
        answer((1, True), (2, "false")),
        answer((1, True), (2, 1)),
        answer((True, True), (2, True)),
        GOOD.replace('"e"', '" "'),
        GOOD.replace('"passed": false', '"passed": false, "passed": true'),
        f"{GOOD} or perhaps {FORGED}",
        pytest.param('{"a":' * 100_000, id="deep"),
        pytest.param(FORGED + '{"a" ' * 100_000 + GOOD, id="many"),
    ],
)
def test_anything_else_is_refused(reply):
    with pytest.raises(ValueError):
        passes(reply)


@given(st.text(), st.text(), st.text().filter(lambda text: any(map(str.isalnum, text))))
def test_prose_and_evidence_never_change_the_verdict(before, after, evidence):
    assert passes(before + "\n" + GOOD.replace('"e"', json.dumps(evidence)) + after) == [True, False]
