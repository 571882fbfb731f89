import runpy
from pathlib import Path

import pytest

from skilled_plugins.plans.baseline_checks import BothSides, to_run_again

measure = runpy.run_path(Path(__file__).parents[3] / "contrib/benchmarks/reuse.py")["measure"]


def rounds(with_skill, stored, fresh, **more):
    """Each trial is a P, an F, or a ? for one that is missing."""
    ours, theirs, now = ([{"P": True, "F": False}.get(mark) for mark in side] for side in (with_skill, stored, fresh))
    pairs = [BothSides(str(case), *both, True, **more) for case, both in enumerate(zip(ours, theirs, strict=True))]
    return [len(places) for places in to_run_again(pairs, now.__getitem__, "seed")]


@pytest.mark.parametrize("change", ["much better", "a little better", "worse"])
def test_a_changed_model_gives_no_more_claims_than_chance(change):
    claimed, _, unchecked = measure(f"No effect, the model got {change}", 20, 1, repeats=100)
    assert claimed <= 0.05 and unchecked > 0.4


def test_a_real_effect_keeps_most_of_the_saving():
    claimed, saved, _ = measure("Helps every case", 20, 1, repeats=50)
    assert claimed == 1 and saved > 0.75


def test_stored_trials_are_checked_only_if_they_could_carry_a_claim():
    assert rounds("PPPPPF", "FFFFFF", "FFFFFF") == []
    assert rounds("PPPPP?", "FFFFFF", "FFFFFF") == [3]
    assert rounds("PPPPPP", "PPPPPP", "FFFFFF", checks_changed=True) == [6]


def test_lost_checks_bear_nothing_out():
    assert sum(rounds("P" * 20, "F" * 20, "?" * 20)) == 20


def test_a_real_effect_is_not_sized_by_stored_trials_that_fresh_ones_contradict():
    assert sum(rounds("P" * 40, "F" * 40, "PPF" * 13 + "P")) == 40
