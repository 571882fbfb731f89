import re

from skilled_plugins.plans.against.betting import slip_ruled_out
from skilled_plugins.plans.against.plan import score
from skilled_plugins.plans.against.priors import Pairs
from skilled_plugins.plans.against.scheduler import Scheduler
from skilled_plugins.plans.against.words import conclude
from support.rows import graded, rows


def verdict(outcome, cases=8, stop_after=None):
    """`outcome` gives a trial's letter, or a letter for each of its checks."""
    scheduler, done = Scheduler(cases), {}
    while len(done) != stop_after and (scheduled := scheduler.next()):
        letters = outcome(scheduled)
        done[scheduled] = graded("case", letters) if len(letters) > 1 else rows([letters])[0]
        scheduler.finished(scheduled, score(done[scheduled]))
    return conclude(scheduler, [f"c{case}" for case in range(cases)], done)


def when(case, side, then, otherwise="P"):
    return lambda scheduled: then if scheduled[:2] == (case, side) else otherwise


def test_a_broken_case_is_named_with_its_counts():
    found = verdict(when(3, "new", "F"))
    n = found.cases[3].old_trials
    assert found.summary == f"Regressed: c3 passed {n} of {n} before and 0 of {n} now."
    assert found.notes == ["Proven worse by their own trials: c3."]
    assert [case.case_id for case in found.cases if case.suspect or case.confirmed] == ["c3"]
    assert found.trials == sum(case.old_trials + case.new_trials for case in found.cases)


def test_the_size_of_a_change_comes_from_the_first_round_alone():
    assert verdict(when(3, "new", "F")).difference.value == -1 / 8


def test_a_time_out_is_a_failure():
    assert verdict(when(3, "new", "T")).verdict == "regressed"


def test_a_fall_in_credit_is_told_in_checks():
    found = verdict(when(3, "new", "PFFF", otherwise="PPPF"))
    assert re.match("Regressed: c3 passed 0 of .*, and met 75% of its checks before and 25% now", found.summary)


def test_when_everything_breaks_three_cases_are_named_and_none_is_called_confirmed():
    found = verdict(lambda scheduled: "F" if scheduled.side == "new" else "P", cases=20)
    assert found.summary == "Regressed: at least one case got worse, though the trials do not prove which."
    assert found.notes[0].startswith("Suspected of getting worse, but not proven")
    assert found.notes[0].endswith("c2 passed 1 of 1 before and 0 of 1 now; and 17 more cases.")
    assert all(case.suspect and not case.confirmed for case in found.cases)


def test_a_fixed_case_is_named():
    found = verdict(when(3, "old", "F"))
    assert re.match(
        r"Seemingly better, but not proven by their own trials: c3 passed 0 of (\d+) before and \1 of \1 now",
        found.notes[0],
    )
    assert found.summary.startswith("Improved: at least one case got better")
    assert [case.case_id for case in found.cases if case.improved] == ["c3"]


def test_no_change_says_what_could_have_been_missed():
    found = verdict(lambda scheduled: "F" if scheduled.case == 1 else "P")
    assert found.summary == "No change found in 7 cases; 1 more failed outright before, so could not show one."
    one_case, hopeless, whole_suite = found.notes
    assert re.search(r"could fail up to \d+% of the time and have been missed", one_case)
    assert re.search(r"missed if it cost less than \d+% of their passes", whole_suite)
    assert hopeless.endswith("cannot show a regression: c1.")


def test_the_headline_says_when_no_case_could_have_shown_a_regression():
    found = verdict(lambda scheduled: "F")
    assert (found.verdict, found.incomplete_reason, found.can_resume) == ("incomplete", "nothing_passed", False)
    assert "none could have shown a regression" in found.summary


def test_cases_that_never_pass_are_a_test_if_their_scores_can_fall():
    found = verdict(lambda scheduled: "PF")
    assert found.verdict == "no_change_found"
    assert found.notes[0].startswith("Never passed before, so only a fall in the score could have shown")


def test_a_skill_that_had_nothing_to_lose_can_still_improve():
    assert verdict(lambda scheduled: "F" if scheduled.side == "old" else "P").verdict == "improved"


def test_a_case_that_was_fixed_does_not_narrow_what_the_others_may_have_lost():
    found = verdict(when(3, "old", "F"), cases=4)
    ties = sum(case.old_passes for case in found.cases)
    bound = slip_ruled_out(Pairs(passed=ties))
    note = f"3 cases that passed before could have been missed if it cost less than {bound:.0%}"
    assert any(note in each for each in found.notes)


def test_a_small_suite_is_told_so():
    assert "too small" in verdict(lambda scheduled: "P", cases=2).notes[-1]


def test_an_incomplete_verdict_gives_its_reason():
    stopped = verdict(lambda scheduled: "P", cases=3, stop_after=5)
    assert (stopped.incomplete_reason, stopped.can_resume) == ("stopped_early", True)
    assert not any("too small" in note for note in stopped.notes)
    assert verdict(lambda scheduled: "P", stop_after=0).verdict == "incomplete"
    found = verdict(when(3, "new", "?"))
    assert (found.incomplete_reason, found.notes[0]) == (
        "missing_trials",
        "No pair of trials could be compared for c3.",
    )
    assert (found.cases[3].missing, found.cases[3].new_trials, found.cases[3].suspect) == (3, 0, False)


def test_missing_trials_are_mentioned_even_when_they_change_nothing():
    found = verdict(lambda scheduled: "?" if scheduled == (3, "new", 1) else "P")
    assert found.verdict == "no_change_found"
    assert re.search("errors: 1 trial. Counting .* the same verdict", " ".join(found.notes))
