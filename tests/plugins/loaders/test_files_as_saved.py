"""Files as people type and save them are read as clean ones are, or refused with the reason and the place."""

import json

import pytest

from skilled.api import InvalidInput, load_suite
from skilled.contract.tree import File, Tree
from skilled.plugin.documents import display_path
from skilled.plugin.frontmatter import Frontmatter
from skilled_plugins.authoring.importing.conversion import Conversion
from skilled_plugins.authoring.importing.sessions.case import SessionCase, read_session
from support.project import rules

SCHEMAS = {"s.json": '{\n"enum": ["Zoë"]}', "s.yaml": "\nenum: [Zoë]"}


@pytest.fixture(autouse=True)
def with_a_suite(project, monkeypatch):
    monkeypatch.chdir(project.root)
    project.suite({"name": "claude_code"})


def refusal(project):
    with pytest.raises(InvalidInput) as raised:
        load_suite(project.root)
    return str(raised.value)


def with_rows(project, text):
    project.write("evals/rows.csv", text)
    project.case("a", "{{story}}", for_each="evals/rows.csv", expect={"must_not_contain": ["{{amount}}"]})
    return project


def forbidden(project):
    return [text for case in load_suite(project.root).cases for text in case.checks.expect.must_not_contain]


@pytest.mark.parametrize("quoted", ["“a voucher”", "\u2018don\u2019t\u2019", "„Gutschein“"])
def test_a_value_in_curly_quotes_would_forbid_nothing(project, quoted):
    project.write("evals/cases/a.yaml", f"input:\n  prompt: Hi\nexpect:\n  must_not_contain: {quoted}\n")
    assert "a.yaml:4: has curly quotes" in refusal(project)


@pytest.mark.parametrize("written", ["“Yes” or “no”", "'“Yes”'", "Say “yes”"])
def test_curly_quotes_that_belong_to_the_text_stay(project, written):
    project.write("evals/cases/a.yaml", f"input:\n  prompt: {written}\nexpect:\n  must_contain: x\n")
    assert load_suite(project.root).cases[0].prompt == written.strip("'")


def test_a_skills_own_frontmatter_may_have_them():
    skill = Tree({"SKILL.md": File("---\nwhen_to_use: “Always”\n---\n".encode())})
    assert Frontmatter(skill).value("when_to_use") == "“Always”"


@pytest.mark.parametrize("name", SCHEMAS)
def test_no_letter_of_a_schema_is_replaced(project, name):
    project.case("a", judge=rules({"output_json": {"schema": f"evals/{name}"}}))
    project.write(f"evals/{name}", SCHEMAS[name].encode("utf-16"))
    assert load_suite(project.root).cases[0].checks.judges[0].success[0].output_json.schema_.data["enum"] == ["Zoë"]
    project.write(f"evals/{name}", SCHEMAS[name].encode("cp1252"))
    assert f"'evals/{name}' is not UTF-8 on line 2" in refusal(project)


@pytest.mark.parametrize(
    ("rows", "line"), [("Late, and broken,42,\nLost,9,\n", 2), ("Lost,9,\nLate, and broken,42,\n", 3)]
)
def test_a_comma_without_quotes_shifts_no_value_into_an_empty_last_column(project, rows, line):
    message = refusal(with_rows(project, f"story,amount,notes\n{rows}"))
    assert f"rows.csv:{line}: row {line} has more values than the header" in message


def test_every_row_may_end_in_a_spare_comma(project):
    assert forbidden(with_rows(project, "story,amount\nLate,42,\nLost,9,\n")) == ["42", "9"]


def test_a_formula_that_failed_is_no_value(project):
    message = refusal(with_rows(project, "story,amount\nLate,42\nLost,#N/A\n"))
    assert "rows.csv:3: row 3 has the spreadsheet error #N/A in the column 'amount'" in message
    assert forbidden(with_rows(project, 'story,amount,unused\nLost,="#N/A",#REF!\n')) == ["#N/A"]


def test_frontmatter_below_an_empty_line_does_not_tell_the_agent_the_answer(project):
    project.write("tests/one/prompt.md", "\n---\nexpected_outcome: Says Ahoy\n---\nGreet me.\n")
    grader = project.write("tests/one/graders/g.md", "\n---\ntype: regex\npattern: Ahoy\n---\n")
    assert Conversion.of(project.root / "tests", None, True).cases[0].data["input"] == {"prompt": "Greet me."}
    grader.write_text("\n---\ntype: regex\npattern: “Ahoy”\n---\n")
    with pytest.raises(InvalidInput, match=r"g\.md:4: has curly quotes"):
        Conversion.of(project.root / "tests", None, True)


def test_a_session_loses_no_message_unseen(project):
    rows = ({"type": "user", "uuid": text, "parentUuid": "a", "message": {"content": text}} for text in ("Zoë", "Al"))
    text = "".join(json.dumps(row, ensure_ascii=False) + "\r\n" for row in rows)

    def read(content):
        return SessionCase.of(read_session(project.write("../s.jsonl", content), None), None)

    assert read(text.encode("utf-8-sig")).turns == ["Zoë", "Al"]
    for encoding in ("utf-16", "cp1252"):
        with pytest.raises(InvalidInput, match=r"s\.jsonl:1: is not UTF-8"):
            read(text.encode(encoding))
    assert "line 1" in read(text.replace("{", "", 1)).obstacles[0]
    still_running = read(text.encode() + '{"a": "ë'.encode()[:-1])
    assert not still_running.obstacles and "line 3" in still_running.losses[0]


@pytest.mark.parametrize(
    ("schema", "problem"),
    [
        pytest.param('{"not":' * 64 + "{}" + "}" * 64, None, id="deepest"),
        pytest.param('{"not":' * 150 + "{}" + "}" * 150, "nested more than 64 levels", id="too deep"),
        pytest.param('{"type": "object"}' + " " * 2**24, "limit of 16 MiB", id="too large"),
        pytest.param(
            json.dumps({"$ref": "#/$defs/0", "$defs": {n: {"$ref": f"#/$defs/{(n + 1) % 1000}"} for n in range(1000)}}),
            None,
            id="many references",
        ),
    ],
)
def test_the_limits_of_a_schema(project, schema, problem):
    project.write("evals/s.json", schema)
    project.case("a", judge=rules({"output_json": {"schema": "evals/s.json"}}))
    assert problem in refusal(project) if problem else load_suite(project.root).cases


def test_a_manifest_is_read_as_the_agent_reads_it_up_to_the_limit_of_nesting(project):
    (project.base / ".git").mkdir()
    project.case("a", expect={"must_contain": "x"})
    start = '\ufeff{"name": "old", "name": "shop", "skills": ["./greeter"], "keywords": '
    project.write("../.claude-plugin/plugin.json", start + "[]}")
    assert load_suite(project.root).skill.plugin.name == "shop"
    project.write("../.claude-plugin/plugin.json", start + "[" * 300 + "]" * 300 + "}")
    assert "plugin.json' is not valid JSON: recursion limit exceeded at line 1" in refusal(project)


def test_a_place_in_the_same_repository_is_given_from_here(project, monkeypatch):
    monkeypatch.chdir(project.root / "evals")
    assert display_path(project.output) == str(project.output)
    (project.base / ".git").mkdir()
    assert display_path(project.output) == "../../greeter-workspace"
