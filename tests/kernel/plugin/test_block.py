"""What a plugin's author may do with any pydantic model also works with a `Block`."""

import pytest
from pydantic import AliasChoices, AliasPath, ConfigDict, Field

from skilled.errors import InvalidInput
from skilled.plugin import Block
from skilled.plugin.documents import Document
from skilled_plugins.graders.rule_based import RuleBased


class Renamed(Block):
    seconds: int = Field(0, validation_alias=AliasChoices("timeout", AliasPath("limits", "seconds")))


def test_a_copy_with_other_settings_has_its_own_rubric():
    judge, other = RuleBased(success=[{"exit_code": 0}]), RuleBased(success=[{"exit_code": 1}])
    assert judge.rubric_id != other.rubric_id
    assert judge.model_copy(update={"success": other.success}).rubric_id == other.rubric_id


def test_a_block_that_allows_other_keys_keeps_their_values():
    class PassedOn(Block):
        model_config = ConfigDict(extra="allow")

    assert PassedOn(temperature=1, seed=None).model_dump() == {"temperature": 1}


@pytest.mark.parametrize("data", [{"timeout": 3}, {"limits": {"seconds": 3}}])
def test_a_field_is_read_under_each_of_its_aliases(data):
    assert Renamed.model_validate(data).seconds == 3


@pytest.mark.parametrize("setting", ["validate_by_name", "populate_by_name"])
def test_a_field_is_read_under_its_own_name_only_if_the_block_says_so(tmp_path, setting):
    class ByNameToo(Renamed):
        model_config = ConfigDict(**{setting: True})

    assert ByNameToo(seconds=3).seconds == 3
    with pytest.raises(InvalidInput, match=r"seconds: unknown key\. Choose from: limits, timeout"):
        Document(tmp_path / "eval.yaml", {"seconds": 3}).read(Renamed)
