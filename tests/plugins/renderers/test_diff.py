from hypothesis import given
from hypothesis import strategies as st

from skilled_plugins.pages.diff import diff
from skilled_plugins.pages.matching import edits

ITEMS = st.lists(st.sampled_from("abc") | st.text("xyz", max_size=4), max_size=30)


def changed(before, after, limit=10_000):
    lines = diff(before, after, limit).lines
    return [(line.kind, line.number, [text for text, is_changed in line.pieces if is_changed]) for line in lines]


@given(ITEMS, ITEMS, ITEMS, st.integers(1, 8))
def test_the_edits_turn_one_sequence_into_the_other(shared, removed, added, times):
    old, new = [*removed, *shared] * times, [*shared, *added] * times
    result = list(old)
    for edit in reversed(edits(old, new)):
        result[edit.old.start : edit.old.stop] = new[edit.new.start : edit.new.stop]
    assert result == new


def test_scattered_edits_of_a_long_file_are_each_found():
    for old in ([f"{number}\n" for number in range(40_000)], ["same\n"] * 40_000):
        new = [line if number % 4 else "new\n" for number, line in enumerate(old)]
        found = diff("".join(old), "".join(new), 5000)
        assert (found.added, found.removed) == (10_000, 10_000)
        assert found.lines[-1].pieces == [("The other changes are left out", False)]


def test_an_edit_in_the_middle_of_one_long_line_is_shown():
    before = "word " * 5000 + "old " + "word " * 5000
    assert changed(before, before.replace("old", "new"), 1500) == [("removed", 1, ["old"]), ("added", 1, ["new"])]


def test_a_change_of_line_ending_can_be_seen():
    assert changed("one two", "one two\n") == [("removed", 1, []), ("added", 1, ["↵"])]
    assert changed("one two\r\n", "one two\n") == [("removed", 1, ["\r"]), ("added", 1, [])]
