"""Reading the paths out of an agent's tool calls, whose text may be anything."""

import os
import shlex

from hypothesis import given
from hypothesis import strategies as st

from skilled.contract.evidence import ToolCall
from skilled.run.answers.reach import CallFollower

PIECES = st.sampled_from(
    [*" \n'\"\\;&|()<>`$=*[]/\0\ud800", "cd ", "cat ", "sh -c ", "find ", "a", "..", "${", "x" * 300]
)


def opened(folder, **arguments):
    return (
        CallFollower(str(folder), str(folder))
        .follow(ToolCall.model_construct(name="shell", arguments=arguments))
        .opened
    )


@given(st.lists(PIECES, max_size=30).map("".join))
def test_any_text_gives_only_real_paths(tmp_path, text):
    assert all(path == os.path.realpath(path) for path in opened(tmp_path, command=text, workdir=text))


@given(st.text(" ab'\"\\;&|()<>`=*[]é,#", min_size=1, max_size=12), st.integers(0, 2))
def test_a_quoted_name_is_found_in_nested_shells(tmp_path, name, shells):
    (tmp_path / name).touch()
    command = shlex.join(["cat", str(tmp_path / name)])
    for _ in range(shells):
        command = shlex.join(["sh", "-c", command])
    assert str(tmp_path / name) in opened(tmp_path, command=command)


def test_a_relative_path_starts_from_the_folder_that_the_call_names(tmp_path):
    (tmp_path / "evals").mkdir()
    (tmp_path / "evals/a.txt").touch()
    assert f"{tmp_path}/evals/a.txt" in opened(tmp_path, command="cat a.txt", workdir="evals")
    assert not opened(tmp_path, command="cat a.txt")
