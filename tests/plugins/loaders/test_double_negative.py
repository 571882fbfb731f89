import pytest

from skilled.api import validate_suite


@pytest.mark.parametrize("key", ["output_contains", "output_matches"])
def test_a_failure_rule_that_only_has_a_not_is_pointed_out(project, key):
    project.suite()
    for name, rule in {"slip": {"not": ["no idea"]}, "meant": {"all": ["deleted"], "not": ["backup"]}}.items():
        project.case(name, judge={"type": "rule_based", "failure": [{key: rule}]})
    (warning,) = validate_suite(project.root).warnings
    assert "slip.yaml" in warning.file and "fails each reply that lacks 'no idea'" in warning.message
