"""What is past a limit of docs/limits.md is refused by name, within 1 GiB of memory."""

import os
import resource

import pytest

from support.containers import needs_bubblewrap
from support.project import rules, says

MIB = 2**20
PROMPT = "input: {prompt: hello}\n"
ALIASES = "n0: &n0 [a, a]\n" + "".join(f"n{n}: &n{n} [*n{n - 1}, *n{n - 1}]\n" for n in range(1, 40))


@pytest.fixture(autouse=True)
def one_case(project):
    project.suite(judge=rules(says("hello")))
    project.case("a")


def capped(project, *arguments, expect=1):
    return project.skilled(*arguments, expect=expect, limits={resource.RLIMIT_AS: 1024 * MIB})


def sparse(project, name, size):
    os.truncate(project.write(name, ""), size)


@pytest.mark.parametrize(
    ("name", "size", "command", "limit"),
    [
        ("evals/cases/a.yaml", 16 * MIB, "run", "16 MiB"),
        ("SKILL.md", MIB, "validate --skill .", "1 MiB"),
        ("assets/big", 512 * MIB, "run", "512 MiB"),
        ("evals.json", 32 * MIB, "import evals.json", "32 MiB"),
        ("r.json", 32 * MIB, "compare r.json r.json", "32 MiB"),
        ("r.json", 1024 * MIB, "report r.json", "1024 MiB"),
        ("in.json", 256 * MIB, "debug judge in.json", "256 MiB"),
    ],
)
def test_a_file_one_byte_too_large(project, name, size, command, limit):
    sparse(project, name, size + 1)
    assert f"limit of {limit}" in capped(project, *command.split()).err


def test_a_skill_whose_files_are_too_large_together(project):
    for name in "ab":
        sparse(project, f"assets/{name}", 500 * MIB)
    assert "512 MiB" in capped(project, "run").err


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        pytest.param("note: " + "[" * MIB, "64 levels", id="depth"),
        pytest.param(ALIASES, "500,000 values", id="aliased values"),
        pytest.param(f"note: &n {'x' * MIB}\ntag: [{'*n,' * 100}]", "64 MiB of text", id="aliased text"),
        pytest.param(f"tag: [{'a,' * 7 * MIB}]", "500,000 values", id="plain values"),
    ],
)
@pytest.mark.ci
def test_a_case_that_holds_too_much(project, text, limit):
    project.write("evals/cases/a.yaml", PROMPT + text)
    assert limit in capped(project, "run").err


def test_json_nested_too_deeply(project):
    project.write("r.json", "[" * MIB)
    assert "recursion limit" in capped(project, "report", "r.json").err


def test_the_longest_id(project):
    project.case("a", id="x" * 255)
    capped(project, "run", expect=0)
    project.case("a", id="é" * 128)
    assert "output folder" in capped(project, "run").err


def test_an_agent_that_prints_too_much_answers_for_it(project):
    project.suite(project.shell_agent("yes"), judge=rules(says("hello")))
    capped(project, "run")
    assert project.rows()["a"]["error_kind"] == "agent"
    assert "256 MiB" in project.rows()["a"]["error"]


def test_standard_error_has_no_limit(project):
    project.suite(project.shell_agent("head -c 300M /dev/zero >&2; echo hello"), judge=rules(says("hello")))
    capped(project, "run", expect=0)
    assert len(project.stored_bytes()) < MIB


def test_an_argument_that_is_too_long_is_not_the_agents_fault(project):
    project.case("a", "hello".ljust(128 * 1024, "x"))
    project.case("b", "hello".ljust(127 * 1024, "x"))
    project.run(expect=1)
    assert project.statuses() == {"a": "ERROR", "b": "PASS"}
    assert project.rows()["a"]["error_kind"] == "infrastructure"


@needs_bubblewrap
@pytest.mark.slow
def test_the_most_iterations_leave_sandboxes_room_for_their_descriptors(project):
    project.run("--iteration", 1000, "--max-trials", 24, "--parallelism", 16, "--sandbox", "bubblewrap", expect=3)
    assert [project.statuses(number) for number in range(1, 25)] == [{"a": "PASS"}] * 24
