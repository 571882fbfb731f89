import pytest

from skilled.api import validate_suite
from skilled.plugin.documents import InvalidInput


@pytest.mark.parametrize(
    ("key", "more"), [("output_contains", {}), ("output_matches", {}), ("file_contains", {"path": "a"})]
)
def test_a_failure_rule_that_only_has_a_not_is_refused(project, key, more):
    project.suite()
    for name, rule in {"slip": {"not": ["no idea"]}, "meant": {"all": ["deleted"], "not": ["backup"]}}.items():
        project.case(name, judge={"type": "rule_based", "failure": [{key: rule | more}]})
    with pytest.raises(InvalidInput) as refusal:
        validate_suite(project.root)
    (problem,) = refusal.value.problems
    assert "slip.yaml" in problem.file and "no idea" in problem.message and "write 'any'" in problem.message
