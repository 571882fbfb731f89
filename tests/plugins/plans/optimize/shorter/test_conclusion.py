from types import SimpleNamespace

import pytest

from skilled.contract.tree import File, Tree
from skilled_plugins.plans.optimize.shorter.belief import CutResult
from skilled_plugins.plans.optimize.shorter.bound import Pairs
from skilled_plugins.plans.optimize.shorter.check import CutCheck
from skilled_plugins.plans.optimize.shorter.conclusion import CutFindings
from skilled_plugins.plans.optimize.shorter.parts import DividedSkill
from skilled_plugins.plans.optimize.shorter.search import CutSearch

TEXT = b"# A\n```\ncat references/named.md\n```\n# B\nb\n# C\nc\n"
FILES = {f"references/{name}.md": File(b"x" * 400) for name in ("named", "read", "unread")}


def concluded(ending, *reads):
    skill = DividedSkill(Tree({"SKILL.md": File(TEXT), **FILES}))
    search = CutSearch([1] * 6, ["a"], ["z"], 100, "seed")
    search.cut, search.ending, search.makes_a_difference = frozenset({2, 3, 4, 5}), ending, True
    search.tracing.needs["a"], search.put_back_for = [0], {0: "a", 1: "z"}
    search.checks = [CutCheck(search.cut, 0.04, 15, Pairs(1, 0, 29), 30, 29, is_clearing=True)]
    for case, results in search.trials.results.items():
        results += [CutResult(frozenset(), 1)] * 15 + [CutResult(search.cut, 1)] * 14
        results.append(CutResult(search.cut, case == "a"))
    rows = [SimpleNamespace(skill_files_read=read, skill_activation="loaded") for read in reads]
    return CutFindings(skill, search, {search.cut: "cut-1"}, rows, "skills/s").conclusion(["z"], 150)


def findings(conclusion):
    return [(part.finding, part.is_cut) for part in conclusion.shortening.parts]


def test_dead_weight_is_told_from_what_is_untested_only_where_reads_are_known():
    found = concluded("cut", ["skills/s/references/read.md"], [])
    assert findings(found) == [
        *[("needed", False), ("in_doubt", False), ("not_needed", True)],
        *[("mentioned", False), ("read_but_not_needed", True), ("never_read", True)],
    ]
    assert "200 tokens (67%) of the files" in found.summary
    assert "29 of 30 fresh trials and the original 30" in found.notes[0]
    assert "may lose up to 21 points" in found.summary and "a single case could lose up to 28 points" in found.summary
    assert found.possible_loss == pytest.approx(0.28)  # 14 of 15 passes fit a failure rate of 28%.
    assert found.notes[1] == "These cases passed less often with the cut, which may be chance: z."
    assert "About 100 tokens of the cut are in files that no trial opened" in found.notes[2]
    assert findings(concluded("cut", [], None))[-1] == ("not_needed", True)


def test_without_a_checked_cut_nothing_is_called_unneeded():
    found = concluded("uncertain", [])
    assert (found.verdict, found.gain, found.shortening.largest_loss) == ("incomplete", None, None)
    assert "A new run with 200 trials" in found.summary
    assert {finding for finding, _ in findings(found)} == {"needed", "in_doubt", "mentioned", "not_checked"}
    assert not any(is_cut for _, is_cut in findings(found))
