"""The glob library takes at most 1,000 names for the braces of a pattern."""

import pytest

from skilled import api
from skilled.contract.workspace import matching
from support.project import rules

TOO_MANY = "p{1..2000}.png"


@pytest.mark.parametrize(
    ("settings", "place"),
    [
        ({"expect": {"files_exist": [TOO_MANY]}}, "expect.files_exist"),
        ({"judge": rules({"files_not_exist": [TOO_MANY]})}, "files_not_exist"),
        ({"collect_artifacts": [TOO_MANY]}, "collect_artifacts"),
    ],
)
def test_too_many_choices_are_refused_before_anything_is_spent(project, settings, place):
    project.suite()
    project.case("a", **settings)
    with pytest.raises(api.InvalidInput, match=rf"a\.yaml:\d+: .*{place}.* more than 1,000 names"):
        api.load_suite(project.root)


def test_too_many_choices_of_a_skills_files_are_refused_with_their_place(project):
    project.suite(skills=[{"path": ".", "exclude": [TOO_MANY]}])
    project.case("a")
    with pytest.raises(api.InvalidInput, match=r"eval\.yaml:\d+: .*exclude.* more than 1,000 names"):
        api.load_suite(project.root)


def test_the_limit_is_for_each_pattern():
    assert matching(["a7", "b600", "c1"], ["a{1..600}", "b{1..600}"]) == ["a7", "b600"]
