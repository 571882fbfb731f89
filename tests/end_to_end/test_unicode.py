"""Texts that read the same match, in every check."""

import unicodedata

import pytest

from skilled.contract.evidence import Evidence
from skilled.plugin.block import search
from support.grading import grade, tool_use
from support.project import rules, says

PLAIN = "Café 한글 costs 42 EUR"
OTHER = unicodedata.normalize("NFD", "Café 한글 costs\u202f42\u00a0EUR")


@pytest.mark.parametrize(("said", "wanted"), [(PLAIN, OTHER), (OTHER, PLAIN)])
def test_either_spelling_matches_the_other(project, said, wanted):
    project.suite()
    project.write("evals/golden.txt", wanted)
    project.case("gates", said, expect={"must_contain": wanted, "golden_file": "evals/golden.txt"})
    project.case("rules", said, judge=rules(says(wanted), {"output_matches": {"all": f"^{wanted}$"}}))
    project.case("turn", input={"turns": [{"content": said, "post_condition": {"must_contain_all": wanted}}]})
    project.case("forbidden", said, expect={"must_not_contain": wanted})
    project.run(expect=1)
    assert project.statuses() == {"gates": "PASS", "rules": "PASS", "turn": "PASS", "forbidden": "FAIL"}
    called = rules({"tool_called": {"name": "Write", "args": {wanted: [{wanted: wanted}]}}})
    assert grade(called, Evidence(transcript=tool_use("Write", {said: [{said: said}]}))).status == "PASS"


@pytest.mark.parametrize(
    ("pattern", "text", "matches"),
    [
        (r"42\sEUR", OTHER, True),
        ("Caf[ée] ", OTHER, True),
        ("42[\u00a0_]EUR", PLAIN, True),
        ("Cafe", OTHER, False),
        (r"42\x{a0}EUR", OTHER, True),
        (r"42\x{a0}EUR", PLAIN, False),
        ("\u00a0", PLAIN, False),
        ("[\u00a0-\u00bf]", PLAIN, False),
        ("[\uf900-\ufaff]", PLAIN, False),
    ],
)
def test_a_pattern_can_still_ask_about_the_spelling(pattern, text, matches):
    assert bool(search(pattern, text)) == matches
