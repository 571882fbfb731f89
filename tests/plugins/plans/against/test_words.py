import re

from skilled_plugins.plans.against.scheduler import Scheduler, StoredScore
from skilled_plugins.plans.against.score import score
from skilled_plugins.plans.against.slip import slip_ruled_out
from skilled_plugins.plans.against.words import conclude
from support.rows import graded, rows


def run(outcome, cases, stop_after=None, stored=(), spared=()):
    """`outcome` gives a trial's letter, or a letter for each of its checks. Every case has the `stored` passes."""
    earlier = {case: [StoredScore(passed) for passed in stored] for case in range(cases) if stored}
    scheduler, done = Scheduler(cases, stored=earlier), {}
    while len(done) != stop_after and (scheduled := scheduler.next()):
        letters = outcome(scheduled)
        done[scheduled] = graded("case", letters) if len(letters) > 1 else rows([letters])[0]
        scheduler.finished(scheduled, score(done[scheduled]), scheduled.case in spared)
    return scheduler, done


def verdict(outcome, cases=8, stop_after=None, stored=(), spared=()):
    scheduler, done = run(outcome, cases, stop_after, stored, spared)
    names = [f"c{case}" for case in range(cases)]
    return conclude(scheduler, names, done, dict.fromkeys(names, stored))


def when(case, side, then, otherwise="P"):
    return lambda scheduled: then if scheduled[:2] == (case, side) else otherwise


def test_a_broken_case_is_named_with_its_counts():
    found = verdict(when(3, "new", "F"))
    before, now = found.cases[3].old_trials, found.cases[3].new_trials
    assert found.summary == f"Regressed: c3 passed {before} of {before} before and 0 of {now} now."
    assert found.notes == ["Proven worse by their own trials: c3."]
    assert [case.case_id for case in found.cases if case.suspect or case.confirmed] == ["c3"]
    assert found.trials == sum(case.old_trials + case.new_trials for case in found.cases)


def test_the_size_of_a_change_comes_from_first_trials_and_only_if_every_case_had_both():
    assert verdict(when(3, "old", "F")).difference.value == 1 / 8
    assert verdict(when(3, "new", "F"), stored=[True] * 5).difference is None


def test_stored_trials_are_counted_apart_and_say_what_passed_before():
    found = verdict(lambda scheduled: "P", cases=12, stored=[True] * 5)
    assert (found.summary, found.stored_trials) == ("No change found in 12 cases.", 60)
    assert {(case.old_trials, case.stored_passes, case.stored_trials) for case in found.cases} == {(0, 5, 5)}
    assert re.search("could fail up to .* across the 12 cases .* 60 stored trials", " ".join(found.notes))
    assert found.notes[-1].startswith("The old Skill was not run again on 12 cases,")


def test_stored_trials_that_were_dropped_are_in_no_count():
    found = verdict(lambda scheduled: "F" if scheduled.case < 3 else "P", stored=[True] * 5)
    assert found.stored_trials == 0 and all(case.old_trials and not case.stored_trials for case in found.cases)
    assert "did not do as it had in its stored trials" in found.notes[-1]


def test_spared_cases_are_named_and_not_counted_as_tested():
    found = verdict(lambda scheduled: "F" if scheduled.case == 7 else "P", spared=range(2, 8))
    assert found.summary == "No change found in 2 cases; 6 more read nothing that changed."
    assert [case.spared for case in found.cases] == [False] * 2 + [True] * 6
    assert re.search(
        "case, c[01], .* across the 2 cases .* 6 of 8 cases .*: c2, c3, c4, c5, c6, c7", " ".join(found.notes)
    )
    unread = verdict(lambda scheduled: "P", spared=range(8))
    assert unread.summary.endswith("no trial read anything that changed.")
    assert "The old Skill was not run." in unread.notes[0] and "not run" not in " ".join(found.notes)


def test_a_time_out_is_a_failure():
    assert verdict(when(3, "new", "T")).verdict == "regressed"


def test_a_fall_in_credit_is_told_in_checks():
    found = verdict(when(3, "new", "PFFF", otherwise="PPPF"))
    assert re.match("Regressed: c3 passed 0 of .*, and met 75% of its checks before and 25% now", found.summary)


def test_when_everything_breaks_three_cases_are_named_and_none_is_called_confirmed():
    found = verdict(lambda scheduled: "F" if scheduled.side == "new" else "P", cases=20)
    assert found.summary == "Regressed: at least one case got worse, though the trials do not prove which."
    assert found.notes[0].startswith("Suspected of getting worse, but not proven")
    assert found.notes[0].endswith(" now; and 17 more cases.")
    assert all(case.suspect and not case.confirmed for case in found.cases)


def test_a_fixed_case_is_named():
    found = verdict(when(3, "old", "F"))
    assert re.search(r"Improved: .*c3 passed 0 of \d+ before and (\d+) of \1 now", f"{found.summary} {found.notes[0]}")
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
    scheduler, done = run(when(3, "old", "F"), cases=8)
    notes = conclude(scheduler, [f"c{case}" for case in range(8)], done).notes
    bound = int(re.search(r"7 cases that passed before .* less than (\d+)%", " ".join(notes))[1]) / 100
    passed = {scheduled: score(row) == 1 for scheduled, row in done.items()}
    others = {scheduled: each for scheduled, each in passed.items() if scheduled.case != 3}
    assert bound == slip_ruled_out(scheduler, others) > slip_ruled_out(scheduler, passed)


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
        "The two versions could not be compared in c3.",
    )
    assert (found.cases[3].missing, found.cases[3].new_trials, found.cases[3].suspect) == (3, 0, False)


def test_missing_trials_are_mentioned_even_when_they_change_nothing():
    found = verdict(lambda scheduled: "?" if scheduled == (3, "new", 1) else "P")
    assert found.verdict == "no_change_found"
    assert re.search("errors: 1 trial. Counting .* the same verdict", " ".join(found.notes))
