"""The table of which Skill takes whose prompts."""

from hypothesis import given
from hypothesis import strategies as st

from skilled.contract.choices import count_choices
from skilled.contract.report import ArmRecord, Fingerprints, Report, Row
from skilled.plugin import Results
from skilled_plugins.view_model.choices import choice_tables

NAMES = ["a", "b", "c"]


def report(skill, installed, *tests):
    """Each test is a prompt, whether the Skill should fire, and those that did. One prompt is one shared trial."""
    siblings = dict.fromkeys({*installed} - {skill}, "")
    arm = ArmRecord(
        id="new", role="candidate", engine="e", skill_folders={skill: "."}, fingerprints=Fingerprints(siblings=siblings)
    )
    rows = [
        Row(
            case_id=prompt,
            prompt=prompt,
            sample_id=prompt,
            arm="new",
            status="ERROR" if chosen is None else "PASS" if (skill in chosen) == wanted else "FAIL",
            should_trigger=wanted,
            skills_chosen=chosen,
            skill_activation="loaded" if skill in (chosen or ()) else "not_used",
        )
        for prompt, wanted, chosen in tests
    ]
    return Report(skill_name=skill, arms=[arm], case_results=rows)


def table(*reports):
    return next(iter(choice_tables(Results([each]) for each in reports).values()), None)


@given(
    st.lists(
        st.tuples(st.dictionaries(st.sampled_from(NAMES), st.booleans(), min_size=1), st.sets(st.sampled_from(NAMES))),
        min_size=1,
        max_size=6,
    )
)
def test_each_trial_counts_once_for_each_skill_that_was_not_wanted(prompts):
    reports = [
        report(
            name, NAMES, *((str(n), said[name], [*chosen]) for n, (said, chosen) in enumerate(prompts) if name in said)
        )
        for name in NAMES
    ]
    entries = count_choices((each, each.case_results) for each in reports)
    assert sorted(entry.skill for entry in entries) == NAMES
    for entry in entries:
        name = entry.skill
        own = [name in chosen for said, chosen in prompts if said.get(name)]
        others = [
            name in chosen for said, chosen in prompts if not said.get(name) and (name in said or any(said.values()))
        ]
        assert (entry.own_chosen, entry.own_trials) == (sum(own), len(own))
        assert (entry.false_fires, entry.other_trials) == (sum(others), len(others))


def test_it_tells_lost_prompts_false_fires_and_what_was_not_measured():
    tests = [("1", True, ["b"]), ("2", True, []), ("3", True, None), ("4", False, ["a"]), ("5", False, ["c"])]
    assert table(report("a", NAMES, *tests))[1:] == [
        ("a", "0 of 2, 1 not measured", "b (1), no Skill (1)", "1 of 2", "unclaimed (1)"),
        ("b", "not tested", "", "1 of 2", "a (1)"),
        ("c", "not tested", "", "0 of 2", ""),
        ("(unclaimed prompts)", "", "c (1)", "", ""),
    ]
    assert table(report("a", ["a"], ("1", True, ["a"]))) is None


def test_it_stays_short_with_a_hundred_skills():
    names = [f"s{number:02}" for number in range(100)]
    rows = table(*(report(name, names, (name, True, ["s99" if name < "s40" else name])) for name in names))
    assert len(rows) == 27
    assert rows[1] == ("s99", "1 of 1", "", "40 of 99", "s00 (1), s01 (1), s02 (1), 37 more")
    assert rows[-1] == ("(the other 75)", "59 of 75", "", "0", "")
    assert table(*(report(name, names, (name, True, [name])) for name in names))[1:] == [
        ("(all 100)", "100 of 100", "", "0", "")
    ]
