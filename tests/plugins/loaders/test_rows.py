import csv
import io
import json
import random
import subprocess

import pytest
from jsonschema import Draft202012Validator

from skilled.api import InvalidInput, Overrides, list_cases, load_suite
from skilled.plugin.block import search
from skilled_plugins.authoring.schemas import json_schema
from skilled_plugins.loaders.eval_yaml.rows.placeholders import Template
from support.project import rules

CLAUDE = {"name": "claude_code"}
ROWS = [["Code", "Question", "Answer"], ["007", 'Say "hé", twice;\nthen stop', "1.10"], ["8", "Why?", "no"]]
PLAIN = 'Code,Question,Answer\n007,"Say ""hé"", twice;\nthen stop",1.10\n8,Why?,no\n'
PIECES = [*"'\"\\$`*?[]{}()|.^+;&#<>\n é-", "{{v}}", "${HOME}", "$(echo x)", "a", ": ", "\\E"]


@pytest.fixture(autouse=True)
def in_the_skills_folder(project, monkeypatch):
    """Messages give paths from the current folder."""
    monkeypatch.chdir(project.root)


def saved(rows=ROWS, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


def load(project, rows, prompt="{{v}}", **fields):
    project.suite(CLAUDE)
    project.case("c", prompt, for_each=rows, **fields)
    return load_suite(project.root).cases


def refusal(project, *arguments, **fields):
    with pytest.raises(InvalidInput) as raised:
        load(project, *arguments, **fields)
    return str(raised.value).replace(f"{project.root}/", "")


def random_values(count):
    draw = random.Random(1)
    values = ("".join(draw.choices(PIECES, k=draw.randint(1, 6))) for _ in range(count))
    return [value for value in dict.fromkeys(values) if value.strip()]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("excel.CSV", saved().replace(";\n", ";\r\n").encode("utf-8-sig")),
        ("europe.csv", "sep=;\r\n" + saved(delimiter=";")),
        ("unicode.txt", saved(delimiter="\t").encode("utf-16")),
        ("padded.csv", saved([["My tests"], [], *([*row, "", ""] for row in ROWS), [""] * 5, []])),
        ("typed.csv", PLAIN.replace("Code,Question", " code , QUESTION").replace("8,Why?,no", "8, Why? , no ")),
        ("zeros.csv", PLAIN.replace("007", '="007"')),
        ("pandas.csv", saved([[number or "", *row] for number, row in enumerate(ROWS)])),
        (
            "a.jsonl",
            '\ufeff{"code": "007", "question": "Say \\"hé\\", twice;\\nthen stop", "answer": 1.10, "more": [1]}\r\n\r\n'
            '{"code": 8, "question": "Why?", "answer": "no"}',
        ),
    ],
)
def test_a_file_as_people_save_it_gives_the_cases_of_a_clean_one(project, name, content):
    def read(file, text):
        project.write(f"evals/{file}", text)
        cases = load(project, f"evals/{file}", "{{code}}: {{question}}", expect={"must_contain": "{{answer}}"})
        return [(case.id, case.prompt, *case.checks.expect.must_contain) for case in cases]

    clean = read("clean.csv", PLAIN)
    assert [case[1:] for case in clean] == [('007: Say "hé", twice;\nthen stop', "1.10"), ("8: Why?", "no")]
    assert read(name, content) == clean


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("r.csv", 'v,a\n"two\nlines",1\nthree, four,2\n', "r.csv:4: row 3 has more values"),
        ("r.csv", 'v,a\nx,1\n"open,2\ny,3\n', "r.csv:3: is not valid CSV"),
        ("r.csv", "v,a\nx,\n", "r.csv:2: row 2: expect.must_contain: the column 'a' is empty (filled into evals/"),
        ("r.csv", "v,a\nx\ny,1\n", "row 2: expect.must_contain: the column 'a' has no value"),
        ("r.csv", "v,a,A\nx,1,2\n", "r.csv:1: has the column 'a' twice"),
        ("r.csv", "v,b\nx,1\n", "the rows have no column 'a'"),
        ("r.csv", "v,a\nx,1\nx,1\n", "r.csv:3: row 3: has the same values as row 2"),
        ("r.csv", "id,v,a\n../up,x,1\n", "r.csv:2: row 2: id: 'c-../up' cannot be the name"),
        ("r.csv", "v,a\n", "has no rows"),
        ("r.csv", "v,a\ncafé,1\n".encode("cp1252"), "r.csv:2: is not UTF-8"),
        pytest.param("r.csv", "v,a\n" + "x,1\n" * 100_001, "limit of 100,000 rows", id="many"),
        ("r.xlsx", "PK", "Save a spreadsheet as CSV"),
        ("r.jsonl", '{"v": "x", "a": 1}\n{"v": \n', "r.jsonl:2: is not valid JSON"),
        ("r.jsonl", '{"v": "x", "a": ["one", "two"]}', "row 1: expect.must_contain: the column 'a' should be one text"),
        ("r.jsonl", '{"v": "\\ud800", "a": 1}', "half of a character"),
    ],
)
def test_a_bad_row_is_named(project, name, content, message):
    project.write(f"evals/{name}", content)
    assert message in refusal(project, f"evals/{name}", expect={"must_contain": "Total: {{a}}"})


def test_a_mistake_in_the_case_is_said_once_and_one_in_a_written_row_has_its_line(project):
    rows = [{"v": "a", "n": 1}, {"v": "b", "n": "soon"}, {"v": "c", "n": 3}]
    lines = refusal(project, rows, expect={"must_contian": "x"}, constraints={"max_turns": "{{n}}"}).splitlines()
    assert lines[0] == "2 problems:"
    assert lines[2].strip().startswith("evals/cases/c.yaml:6: row 2: constraints.max_turns: should be a valid integer")


def test_ids_outlast_reordering_and_a_corrected_answer_and_tell_no_answer(project):
    def ids(rows, **fields):
        return [case.id for case in load(project, rows, expect={"must_contain": "{{a}}"}, **fields)]

    first = ids([{"v": "France", "a": "Lyon"}, {"v": "france", "a": "x"}, {"v": "Peru", "a": "Lima"}])
    assert [each[:-11] for each in first] == ["c-france", "c-france", "c-peru"]
    assert ids([{"v": "Peru", "a": "Lima"}, {"v": "new", "a": "y"}, {"v": "France", "a": "Paris"}])[::2] == first[::-2]
    same_task = [{"v": "Peru", "a": "Lima"}, {"v": "Peru", "a": "capital"}]
    assert ids(same_task) == ids(same_task[::-1])[::-1]
    assert ids([{"id": "007", "v": "x", "a": "y"}]) == ["c-007"]
    assert ids([{"id": "1", "v": "x", "a": "y"}], id="ask-{{v}}") == ["ask-x"]


def test_any_value_stays_text(project):
    values = random_values(150)
    project.write("evals/r.jsonl", "\n".join(json.dumps({"v": value}) for value in values))
    judge = rules(
        {"output_matches": {"all": "^<{{v}}+>$"}}, {"tool_called": {"name": "Bash", "args": {"run": "{{v}}"}}}
    )
    cases = load(project, "evals/r.jsonl", judge=judge, context={"files": {"f": "{{v}}"}}, samples={"good": "{{v}}"})
    for value, case in zip(values, cases, strict=True):
        matches, called = case.checks.judges[0].success
        assert case.prompt == case.inputs["f"].data.decode() == case.samples[0].replies[0] == value
        assert called.tool_called.args == {"run": value}
        (pattern,) = matches.output_matches.all
        assert search(pattern, f"<{value}{value}>") and not search(pattern, f"<{value}z>")


@pytest.mark.parametrize(
    ("command", "printed", "takes_any"),
    [
        ("printf %s {{v}}", "{}", True),
        ("printf %s%s \"it's\" '{{v}}'", "it's{}", True),
        ('# A comment.\nv={{v}}; printf %s%s "$v" "{{v}}"', "{0}{0}", True),
        ('printf %s "a {{v}}"', "a {}", False),
        ('printf %s "$(printf %s. {{v}})"', "{}.", False),
        ("cat <<E\n{{v}}\nE", "{}\n", False),
    ],
)
def test_in_a_command_a_value_is_one_word_or_is_refused(command, printed, takes_any):
    template, commands, expected = Template.of(command, {"v"}), [], ""
    for value in ["plain", *random_values(100)]:
        try:
            commands.append(template.fill({"v": value}).as_shell())
            expected += printed.format(value)
        except ValueError:
            assert not takes_any and value != "plain"
    assert subprocess.check_output(["sh", "-c", "\n".join(commands)], text=True) == expected


@pytest.mark.parametrize(
    ("value", "fields", "message"),
    [
        ("../SKILL.md", {"expect": {"golden_file": "evals/{{v}}"}}, "not a name or a path below"),
        ("/etc/hosts", {"context": {"copy_files": {"a": "{{v}}"}}}, "not a name or a path below"),
        (".", {"context": {"repo_fixture": "evals/{{v}}"}}, "not a name or a path below"),
        ("../a", {"context": {"files": {"in/{{v}}": "x"}}}, "not a name or a path below"),
        ("a", {"context": {"files": {"{{v}}": "x", "a": "y"}}}, "the same name"),
        ("*", {"expect": {"files_exist": "{{v}}.md"}}, "has a meaning in a path"),
        ("[a]", {"collect_artifacts": "{{v}}"}, "has a meaning in a path"),
        ("a-z", {"judge": rules({"output_matches": {"all": "[{{v}}]"}})}, "cannot be in brackets"),
        ("${KEY}", {"mcp": {"servers": [{"name": "s", "endpoint": "http://localhost/{{v}}"}]}}, "cannot be used"),
        ("*", {"judge": rules({"output_json": {"jsonpath": "$.{{v}}"}})}, "In a JSONPath"),
        ("../SKILL.md", {"judge": rules({"output_json": {"schema": "evals/{{v}}"}})}, "not a name or a path below"),
        ("script", {"judge": {"type": "{{v}}"}}, "cannot be used"),
        ("must_contain", {"expect": {"{{v}}": "x"}}, "in no other key"),
        ("x", {"expect": {"must_not_contain": "{{vv}}"}}, "no column 'vv'. Did you mean 'v'?"),
        ("x", {"title": "{{v | upper}}"}, "only '| number'"),
        ("007", {"title": "{{v | number}}"}, "should be a number"),
    ],
)
def test_what_cannot_stay_text_is_refused(project, value, fields, message):
    assert message in refusal(project, [{"v": value}], **fields)


def test_every_kind_of_rule_gets_a_value_in_its_own_spelling(project):
    judge = rules(
        {"file_matches": {"path": "a", "all": "{{v}}"}},
        {"tool_called": {"name": "t", "args_match": {"run": "{{v}}"}}},
        {"output_json": {"equals": {"pattern": "{{v}}"}, "schema": {"pattern": "{{v}}"}}},
        {"command_succeeds": "test -f {{v}}"},
    )
    (case,) = load(project, [{"v": "a. b"}], judges=[judge | {"id": "j"}], samples={"good": [{"run": "touch {{v}}"}]})
    in_file, called, in_json, command = case.checks.judges[0].success
    patterns = in_file.file_matches.all[0], called.tool_called.args_match["run"], in_json.output_json.schema_.data
    assert [*patterns[:2], patterns[2]["pattern"]] == [r"(?:a\. b)"] * 3
    assert in_json.output_json.equals == ({"pattern": "a. b"},)
    assert (command.command_succeeds.run, case.samples[0].script) == ("test -f 'a. b'", b"touch 'a. b'")


def test_braces_that_are_no_column(project):
    (case,) = load(project, ["{{item}}"], '{{item}} {{{{name}}}} ${{ secrets.A }} {{#each}} {"a":{"b":{{item}}}}')
    assert case.prompt == '{{item}} {{name}} ${{ secrets.A }} {{#each}} {"a":{"b":{{item}}}}'
    turns = [{"content": "{{v}}", "capture": [{"variable": "n", "pattern": "(.)"}]}, {"content": "{{n}} {{v}}"}]
    (case,) = load(project, [{"v": "x"}], input={"turns": turns})
    assert [turn.text for turn in case.turns] == ["x", "{{n}} x"]
    assert "would fill in again" in refusal(project, [{"v": "{{n}}"}], input={"turns": turns})
    assert "both a column and a captured value" in refusal(project, [{"v": "x", "n": "y"}], input={"turns": turns})


def test_a_number_in_data_is_one_if_its_file_or_the_case_says_so(project):
    judge = rules({"tool_called": {"name": "t", "args": {"as_saved": "{{v}}", "number": "{{v | number}}"}}})
    project.write("evals/r.csv", "v\n7\n")
    project.write("evals/r.jsonl", '{"v": 7}')
    for rows, as_saved in (("evals/r.csv", "7"), ("evals/r.jsonl", 7), ([{"v": 7}], 7), ([{"v": "7"}], "7")):
        (case,) = load(project, rows, judge=judge)
        assert case.checks.judges[0].success[0].tool_called.args == {"as_saved": as_saved, "number": 7}


def test_rows_fill_a_lists_defaults_tags_and_truth_values(project):
    project.suite(CLAUDE)
    project.write("evals/r.csv", 'q,fires,tags\nHi,TRUE,"a, b"\nBye,no,\n')
    defaults = {"for_each": "evals/r.csv", "tags": "{{tags}}", "should_trigger": "{{fires}}"}
    listed = {"defaults": defaults, "cases": [{"input": {"prompt": text}} for text in ("{{q}}", "Please: {{q}}")]}
    Draft202012Validator(json_schema("case")).validate(listed)
    project.write("evals/cases/t.yaml", listed)
    assert [case.tags for case in list_cases(project.root)] == [("a", "b"), ()] * 2
    assert [case.checks.should_trigger for case in load_suite(project.root).cases] == [True, False] * 2


def test_the_agent_gets_neither_the_rows_nor_the_files_that_they_name(project):
    project.write("data/rows.csv", "v\na\nb\n")
    for name in "ab":
        project.write(f"data/{name}.txt", name)
    load(project, "data/rows.csv", expect={"golden_file": "data/{{v}}.txt"})
    project.case("other")
    suite = load_suite(project.root, Overrides(include="other"))
    assert list(suite.skill.files) == ["SKILL.md"]
    assert project.root / "data/rows.csv" in suite.own_paths
    project.case("other", context={"copy_files": {"in": "data"}})
    assert "in/rows.csv would show the agent the rows" in refusal(project, "data/rows.csv")


def test_a_case_that_would_grow_too_large_is_refused(project):
    project.write("evals/r.csv", "\n".join(["v", *map(str, range(3000))]))
    assert "limit of 256 MiB" in refusal(project, "evals/r.csv", "{{v}} " + "x" * 100_000)
