"""No report claims more than its data, over seeded random runs. The claims are read from what is printed."""

import random
import re

import pytest
from scipy import stats

from skilled.contract.compare import compare_runs
from skilled.contract.statistics import highest_failure_rate
from skilled.plugin import Results
from skilled.testing.results import report
from skilled_plugins.plans.against.scheduler import Scheduler
from skilled_plugins.plans.against.score import score
from skilled_plugins.plans.against.words import conclude
from skilled_plugins.renderers.text import TextReport
from skilled_plugins.view_model import comparison_view, run_view
from support.random_runs import as_run, iterations, trial, two_sides
from support.reports import verbose
from support.rows import rows

SIGNED = r"([-+]?\d+) to ([-+]?\d+)"


def against(rng, old, new):
    scheduler, done, cap, loss = Scheduler(len(old)), {}, rng.choice([None, None, 15]), rng.choice([0, 0, 0.05])
    while len(done) != cap and (slot := scheduler.next()):
        found = trial(rng, slot.case, (old if slot.side == "old" else new)[slot.case])
        done[slot] = rows({found.case_id: "?"})[0] if rng.random() < loss else found
        scheduler.finished(slot, score(done[slot]))
    verdict = conclude(scheduler, [f"c{case}" for case in range(len(old))], done)
    sides = ([row for slot, row in done.items() if slot.side == side] for side in ("old", "new"))
    return run_view(Results([report([])], lambda row: None, verdict, *sides)), verdict


def compared(rng, old, new):
    mishaps = rng.choice([None, rng])
    before, after = (as_run(iterations(rng, rates, number=rng.randint(2, 7)), mishaps) for rates in (old, new))
    comparison = compare_runs(before.reports, after.reports)
    return comparison_view(comparison, before, after), comparison.repeats


@pytest.fixture(scope="module", params=[against, compared])
def verdicts(request):
    """Stories of two versions, each with the verdict that it was made from."""
    made = [request.param(rng, *two_sides(rng)) for rng in map(random.Random, range(200))]
    assert {found.verdict for _, found in made} == {"regressed", "improved", "no_change_found", "incomplete"}
    return made


@pytest.mark.ci
def test_a_claim_about_new_tasks_is_made_exactly_when_its_interval_leaves_out_zero():
    claims = set()
    for rng in map(random.Random, range(300)):
        with verbose():
            text = TextReport().render(as_run(iterations(rng, *two_sides(rng)), rng))
        if shown := re.search(rf"^Lift .* {SIGNED}$", text, re.MULTILINE):
            low, high = map(int, shown.groups())
            claim = "Expect it to help" in text, "Expect it to hurt" in text
            assert claim == (low > 0, high < 0), text
            claimed = r"Skill (helps|hurts)( on these tasks)?: (\d+)% .* and (\d+)% without(?:, leaving[^,]*)?\."
            if said := re.search(claimed, text):
                assert (int(said[3]) > int(said[4])) == (said[1] == "helps") and bool(said[2]) != any(claim), text
            assert said or not any(claim), text
            claims.add(claim)
    assert len(claims) == 3


@pytest.mark.ci
def test_the_interval_beside_a_verdict_agrees_with_it(verdicts):
    for view, _ in verdicts:
        for bar in view.bars:
            low, high = map(int, re.fullmatch(SIGNED, bar.interval).groups())
            assert view.headline.startswith("Regressed" if high < 0 else "Improved" if low > 0 else "No change found")
    assert {view.tone for view, _ in verdicts if view.bars} >= {"bad", "good", "plain"}


def test_a_headline_and_a_label_name_only_cases_that_their_own_trials_prove(verdicts):
    for view, found in verdicts:
        proven = {case.case_id for case in found.cases if case.confirmed or getattr(case, "improvement_confirmed", 0)}
        labelled = {case.id: case for case in view.cases if case.label in ("regressed", "improved")}
        assert set(re.findall(r"\bc\d+\b", view.headline)) <= labelled.keys() <= proven
        assert not labelled or found.verdict in ("regressed", "improved")
        for case in labelled.values():
            table = [[sum(row.status == end for row in side) for end in ("PASS", "FAIL")] for side in case.sides]
            assert stats.fisher_exact(table, "greater" if case.label == "regressed" else "less").pvalue <= 0.0501


def test_a_case_that_did_not_pass_every_time_is_never_listed_as_fine(verdicts):
    for view, _ in verdicts:
        for case in view.cases:
            failed = any(row.status == "FAIL" for side in case.sides for row in side)
            assert case.is_news or not failed or case.label == "not run"


def test_no_change_is_claimed_only_for_cases_that_could_have_fallen(verdicts):
    for view, found in verdicts:
        if found.verdict == "no_change_found":
            passed = {case.id for case in view.cases if any(row.status == "PASS" for row in case.sides[0])}
            assert passed and view.headline.startswith(f"No change found in {len(passed)} case")
            assert re.search(r"least sure case, (c\d+),", " ".join(view.findings))[1] in passed


def test_every_range_holds_what_the_whole_run_would_have_measured():
    ranges = 0
    for rng in map(random.Random, range(300)):
        ours, theirs = two_sides(rng)
        whole = iterations(rng, ours, rng.choice([(), theirs]), triggers=rng.choice([0, len(ours) // 3]))
        full, part = run_view(as_run(whole)), run_view(as_run(whole, rng))
        truth = {bar.label: bar.estimate.value for bar in full.bars}
        for bar in (bar for bar in part.bars if bar.label in truth):  # A baseline may have had no trial yet.
            assert bar.estimate.low - 1e-9 <= truth[bar.label] <= bar.estimate.high + 1e-9
        if shown := re.search(r"between (\d+)% and (\d+)% in all", part.summary):
            planned = [row for each in whole for row in each if not (row.is_baseline or row.should_trigger)]
            seen = [row.status for case in part.cases if not case.is_trigger_test for row in case.subject]
            ends = seen.count("PASS") / len(planned), 1 - seen.count("FAIL") / len(planned)
            assert [int(end) for end in shown.groups()] == pytest.approx([100 * end for end in ends], abs=1)
            ranges += 1
        elif not full.measures:
            assert part.summary in ("", full.summary)
        assert {case.id for case in part.cases} == {case.id for case in full.cases}
        assert (
            not part.alerts
            or "incomplete" not in part.alerts[0]
            or not re.search("[Tt]oo (small|few)", str(part.findings))
        )
    assert ranges > 50


@pytest.mark.parametrize(("passes", "trials"), [(1, 1), (4, 4), (1, 3), (5, 12), (60, 60)])
def test_the_failure_rate_that_could_be_missed_is_the_exact_bound(passes, trials):
    bound = stats.binomtest(trials - passes, trials, alternative="less").proportion_ci().high
    assert highest_failure_rate(passes, trials) == pytest.approx(bound, abs=0.001)
