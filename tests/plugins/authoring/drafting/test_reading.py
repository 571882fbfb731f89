"""Finding drafts in what a messy agent leaves."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilled.contract.evidence import Evidence
from skilled.contract.tree import File, Tree
from skilled.plugin import yaml_data
from skilled_plugins.authoring.drafting.reading import drafts_in, parse
from skilled_plugins.authoring.files import to_yaml

ONE, TWO = "title: First one\ninput:\n  prompt: a\n", "id: second\ninput:\n  prompt: b\n"
LISTED = "- title: First one\n  input: {prompt: a}\n- id: second\n  input: {prompt: b}\n"
WITH_CODE = "input:\n  prompt: |\n    ```sh\n    ls\n    ```\n    ---\n"


def found(reply="", **files):
    written = Tree({path: File(text.encode()) if isinstance(text, str) else text for path, text in files.items()})
    return list(drafts_in(Evidence(final_message=reply, written=written)))


def prompts(drafts):
    return [(each.id, parse(each.text)["input"]["prompt"]) for each in drafts]


@pytest.mark.parametrize(
    "text",
    [
        f"Here they are:\n\n```yaml\n{ONE}```\n\nand\n\n```sh\nls\n```\n~~~\n{TWO}~~~\nAnything else?",
        f"```yaml\n{ONE}```\n```yaml\n{TWO}",
        f"---\n{ONE}---\n{TWO}",
        f"```yaml\n# drafts/first_one.yaml\ninput: {{prompt: a}}\n---\n{TWO}```",
        LISTED,
        f"cases:\n{LISTED}",
        json.dumps([{"title": "First one", "input": {"prompt": "a"}}, {"id": "second", "input": {"prompt": "b"}}]),
    ],
)
def test_several_cases_are_taken_apart_wherever_they_are(text):
    expected = [("first-one", "a"), ("second", "b")]
    assert prompts(found(text)) == expected
    assert prompts(found(**{"cases.yaml": text})) == expected
    assert prompts(found(ONE, **{"drafts/all.md": "\ufeff" + text.replace("\n", "\r\n")})) == expected


@pytest.mark.parametrize("text", [WITH_CODE, f"Sure:\n```yaml\n{WITH_CODE}```\n"])
def test_a_fence_within_a_case_stays(text):
    assert prompts(found(**{"drafts/Code Block.v2.yml": text})) == [("code-block", "```sh\nls\n```\n---\n")]


def test_notes_and_scratch_files_are_no_drafts():
    files = {"drafts/a.yaml": ONE, "drafts/README.md": "Two cases.", "try.yaml": TWO, "refused/a.yaml": TWO}
    assert prompts(found(TWO, **files, **{"refused/b.yaml": TWO})) == [("a", "a"), ("b", "b")]
    assert found("I would rather not.", **{"config.yaml": "a: 1"}) == []


@pytest.mark.parametrize("file", [File(b"../../secret", "link"), File(b"\xff\xfe"), File(b"a" * 2**21)])
def test_what_is_not_a_small_text_is_refused_unread(file):
    (draft,) = found(**{"drafts/a.yaml": file})
    assert (draft.status, draft.text) == ("refused", "")


def test_aliases_cannot_make_a_draft_huge():
    text = "a: &a [" + "x," * 300 + "]\ninput: [" + "*a," * 300 + "]"
    with pytest.raises(ValueError, match="longer than the limit"):
        parse(text)


def test_rewriting_keeps_numbers_apart_from_text():
    text = "a: 3\nb: '3'\nc: 1.10\nd: true\ne: 'true'\nf: no\n"
    assert to_yaml(yaml_data.parse(text.encode()), keeps_unquoted=True) == text


@given(st.text(), st.lists(st.sampled_from(["```", "input:", " ", "- ", "---", "\n", "{", "id: ../é", "&a", "*a"])))
def test_any_name_and_text_give_ids_that_are_safe_as_file_names(name, parts):
    for draft in [*found("".join(parts)), *found(**{f"drafts/a{name.replace('/', '')}.yaml": "".join(parts)})]:
        assert draft.id.replace("-", "").isalnum() and len(draft.id.encode()) < 245
