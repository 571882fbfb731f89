"""The rules on files, JSON, several tool calls, limits and commands."""

import gzip
import io
import json
import pickle
import zipfile

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilled.contract.evidence import Evidence, TurnResult
from skilled.contract.tree import File, Tree
from skilled.contract.usage import Usage
from skilled.contract.workspace import Workspace
from skilled.errors import SkilledError
from skilled.plugin import Checks, Expect
from skilled.run.gates import check_gates
from skilled_plugins.previews import documents as reading
from support import documents
from support.grading import grade, read_grader, tool_use, tree
from support.project import rules

ORDER = {"id": 7, "note": None, "total": 19.99, "items": [{"sku": "A-1", "ok": True}, {"sku": "B-2", "ok": False}]}
WRAPPED = documents.pdf("The grand", drawing="BT /F 24 Tf 40 90 Td (total is 42) Tj ET")
WORK = Evidence(
    final_message=f'It was:\n```json\n{{"id": 1}}\n```\nNow:\n\n1. a\n   ```JSON\n   {json.dumps(ORDER)}\n   ```\n',
    written=tree(
        {
            "notes/a.md": "# Title\r\nTotal: 42\u00a0EUR\r\n",
            "notes/b.md": File("TODO later".encode("utf-16")),
            "order.json": "\ufeff" + json.dumps(ORDER),
            "broken.json": '{"id": 7,}',
            "sales.xlsx": File(documents.xlsx()),
            "memo.docx": File(documents.docx()),
            "deck.PPTX": File(documents.pptx()),
            "bill.pdf": File(WRAPPED),
            "fake.docx": "Quarterly memo",
            "logs.gz": File(gzip.compress(b"password")),
        }
    ),
    transcript=[
        *tool_use("Bash", {"command": "pytest -q"}),
        *tool_use("Edit", {"file_path": "/w/app.py", "lines": [1, 2]}),
        *tool_use("shell", {"command": ["git", "commit", "-m", "a fix"]}, turn=2),
        *tool_use("Bash", {"command": "cd app && pytest -x"}, turn=2),
        *tool_use("mcp__db__run", {"command": "rm -rf"}, turn=2),
    ],
    turn_results=[
        TurnResult(turn_number=1, response="Here it is:\n[1,\n 2]\nMore?", status="completed"),
        TurnResult(turn_number=2, response="No JSON.", status="completed"),
    ],
    duration_ms=2500,
    usage=Usage(status="reported", input_tokens=100, output_tokens=20, cache_read_tokens=1000, cost_usd=0.1 + 0.2),
)
TESTS = {"name": "Bash", "args_match": {"command": r"\bpytest\b"}}


def has(path, **lists):
    return {"file_contains": {"path": path, **{key.rstrip("_"): value for key, value in lists.items()}}}


def matches(path, pattern):
    return {"file_matches": {"path": path, "all": pattern}}


def reply(jsonpath=None, **settings):
    return {"output_json": {"jsonpath": jsonpath, **settings}}


def checked(rule, work=WORK, side="success"):
    (assertion,) = grade({"type": "rule_based", side: [rule]}, work).assertion_results
    return assertion


CONDITIONS = [
    (has("notes/a.md", all=["Title\nTotal", "42 EUR"], not_="TODO"), True, 'does not contain "TODO"'),
    (has("notes/*.md", not_="TODO"), False, 'notes/*.md contains "TODO" (in notes/b.md)'),
    (has("gone.md", not_="TODO"), False, "there is no file gone.md"),
    (has("notes", all="x"), False, "there is no file notes"),
    (matches("notes/a.md", r"(?m)^Total: \d+ EUR$"), True, "notes/a.md matches"),
    (matches("notes/a.md", "^Total"), False, "notes/a.md does not match /^Total/"),
    (has("sales.xlsx", all=["Sales", "$1,234.50", "Tea 1234.5", "13%", "0.125", "=SUM(B2:B3)"]), True, ""),
    (has("sales.xlsx", any=["row", "Sheet", "hidden", "empty", "|"]), False, "values were never worked out"),
    (matches("sales.xlsx", r"(?m)^Tea\t1234\.5\t"), True, ""),
    (has("memo.docx", all=["Sales were strong", "North 12"], not_=["#", "1.", "picture"]), True, ""),
    (has("deck.PPTX", all=["Roadmap", "Speak slowly", "Users"], not_=["Slide", "notes", "chart"]), True, ""),
    (has("bill.pdf", all="grand total", not_=["Page", "Helvetica"]), True, ""),
    ({"file_matches": {"path": "bill.pdf", "all": [r"grand total is \d+", "(?m)^total"]}}, True, ""),
    (has("*.docx", all="Quarterly"), True, ""),
    (has("**", all="Roadmap"), True, ""),
    (reply(), True, "in the last JSON block of the response, $ is {"),
    (reply("$.id", equals=7.0), True, "$.id is 7"),
    (reply("$.id", equals=1), False, "$.id is 7"),
    (reply("$.id", equals="7"), False, "$.id is 7"),
    (reply("$.note", equals=None), True, "$.note is null"),
    (reply("$.id", equals=None), False, "$.id is 7"),
    (reply("$.gone", equals=None), False, "has nothing at $.gone"),
    (reply("$.items[*].ok", equals=True), False, "$.items[1].ok is false"),
    (reply("$.items[*].sku", matches=r"^\w-\d$", count=2), True, "2 value(s)"),
    (reply("$.items[?@.ok == false]", count=0), False, "has 1 value(s)"),
    (reply("$.items[?match(@.sku, 'A')]", count=0), True, "has 0 value(s)"),
    (reply("$.items[?search(@.sku, 'A')].ok", equals=True), True, ""),
    (reply("$[*]", turn=1, count={"min": 2}), True, "the response to turn 1 has 2"),
    (reply(turn=2), False, "the response to turn 2 has no JSON"),
    (reply(turn=3), False, "turn 3 did not complete"),
    (reply(schema={"required": ["id"], "properties": {"total": {"multipleOf": 0.01}}}), True, ""),
    (reply(schema={"required": ["tax"]}), False, "$ does not fit: 'tax' is a required property"),
    (reply("$.items[*]", schema={"properties": {"sku": {"pattern": "^A"}}}), False, '$.items[1].sku is "B-2", where'),
    ({"file_json": {"path": "order.json", "equals": ORDER}}, True, ""),
    ({"file_json": {"path": "*.json", "jsonpath": "$.id"}}, False, "broken.json is not valid JSON: trailing comma"),
    ({"file_json": {"path": "gone.json"}}, False, "there is no file gone.json"),
    ({"tool_called": TESTS | {"count": 2}}, True, "Bash was called 2 time(s) with command matching"),
    ({"tool_called": {"name": "Bash", "count": {"max": 1}}}, False, "Bash was called 2 time(s)"),
    ({"tool_called": {"name": "Write", "count": 0}}, True, "Write was not called"),
    ({"tool_called": {"name": "Edit", "args_match": {"file_path": r"\.js$"}}}, False, '(it had "/w/app.py")'),
    ({"tool_called": {"name": "Edit", "args_match": {"lines": "1, 2"}}}, True, ""),
    ({"tool_called": {"name": "Edit", "args_match": {"gone": ".*"}}}, False, ""),
    ({"tool_called_in_turn": TESTS | {"turn": 2, "count": 1}}, True, "in turn 2"),
    ({"tool_order": {"calls": [TESTS, "Edit", TESTS, "db::run"], "strict": True}}, True, ""),
    ({"tool_order": {"calls": ["Edit", TESTS]}}, True, ""),
    ({"tool_order": {"calls": ["Edit", "Bash"], "strict": True}}, False, "Bash was called before Edit"),
    ({"tool_order": {"calls": ["shell", "Edit"]}}, False, "Edit was not called after shell (calls: Bash, Edit, shell"),
    ({"tool_order": {"calls": ["Edit", "Edit"]}}, False, ""),
    ({"tool_order": {"calls": ["Edit", "Bash"], "turn": 1}}, False, ""),
    ({"commands_match": {"all": ["pytest -q", "git commit -m 'a fix'"], "not": r"\brm\b"}}, True, ""),
    ({"commands_match": {"not": "pytest.*-x"}}, False, 'match /pytest.*-x/ (matching: "cd app && pytest -x")'),
    ({"commands_match": {"all": "git", "turn": 1}}, False, 'do not match /git/ (commands: "pytest -q")'),
    ({"tokens": {"min": 1120, "max": 1120}}, True, "the agent uses 1,120 tokens"),
    ({"tokens": {"min": 1, "max": 1119}}, False, "the agent uses 1,120 tokens"),
    ({"output_tokens": {"min": 21}}, False, "the agent writes 20 tokens"),
    ({"seconds": {"min": 1, "max": 2.4}}, False, "the agent takes 2.5 s"),
    ({"cost_usd": {"min": 0.1, "max": 0.3}}, True, "the agent costs 0.3 USD"),
    ({"command_succeeds": "grep -q Title notes/a.md"}, True, "(exited 0)"),
    ({"command_succeeds": {"run": "echo no >&2; false\ntrue"}}, False, "no\n(exited 1)"),
    ({"command_succeeds": "./run.sh"}, False, "./run.sh"),
]


@pytest.mark.parametrize(("rule", "holds", "found"), CONDITIONS, ids=lambda value: str(value)[:60])
def test_a_condition_reads_as_expected_and_found_on_both_sides(rule, holds, found):
    required = checked(rule)
    assert required.passed == holds, required.evidence
    assert found in required.evidence
    if any(isinstance(each, dict) and each.keys() - {"path"} == {"not"} for each in rule.values()):
        with pytest.raises(ValueError, match="'not' under 'failure'"):
            checked(rule, side="failure")
        return
    forbidden = checked(rule, side="failure")
    assert forbidden.passed != holds
    assert forbidden.evidence == required.evidence
    assert forbidden.expected not in ("", required.text)


def test_every_condition_has_its_own_rubric_and_can_go_to_another_machine():
    graders = [read_grader(rules(rule)) for rule, _, _ in CONDITIONS]
    copies = pickle.loads(pickle.dumps(graders))
    assert len({grader.rubric_id for grader in graders}) == len(CONDITIONS)
    assert [copy.rubric_id for copy in copies] == [grader.rubric_id for grader in graders]


@pytest.mark.parametrize("side", ["success", "failure"])
def test_work_that_keeps_a_rule_from_being_decided_fails_it_either_way(side):
    damaged = checked(has("fake.docx", any="memo"), side=side)
    hung = checked({"command_succeeds": {"run": "sleep 60", "timeout_seconds": 0.2}}, side=side)
    assert (damaged.passed, hung.passed) == (False, False)
    assert "fake.docx cannot be read: it is not a valid docx file" in damaged.evidence
    assert "timed out after 0.2 s" in hung.evidence


def but(**changes):
    return WORK.model_copy(update=changes)


PARTLY = but(usage=Usage(status="partial", input_tokens=500, at_least_usd=0.5))


@pytest.mark.parametrize("side", ["success", "failure"])
@pytest.mark.parametrize(
    ("rule", "work", "reason"),
    [
        ({"tokens": {"min": 1, "max": 900}}, but(usage=Usage()), "did not report its tokens"),
        ({"tokens": {"min": 1, "max": 900}}, PARTLY, "did not report all of its tokens"),
        ({"cost_usd": {"min": 1}}, PARTLY, "did not report all of its cost"),
        ({"seconds": {"min": 1}}, but(usage=None), "did not report its time"),
        ({"tool_called": {"name": "Write"}}, but(lacks_transcript=True), "gave no transcript"),
        ({"commands_match": {"any": "rm"}}, but(lacks_transcript=True), "gave no transcript"),
        ({"commands_match": {"any": "key"}}, but(unrevealed={"-q": "KEY is not set now"}), "KEY is not set now"),
        (has("logs.gz", any="password"), WORK, "logs.gz cannot be checked: it is packed"),
        (has("*.md", any="x"), but(written=tree({"a.md": "a", "b.md": File(b"too large", "listed")})), "not kept"),
        (
            {"command_succeeds": "no-such-linter . | sed 1d"},
            WORK,
            "the command needs the program 'no-such-linter'",
        ),
        ({"command_succeeds": "if true; then"}, WORK, "the command cannot start"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_known_is_neither_a_pass_nor_the_skills_failure(rule, work, reason, side):
    with pytest.raises(SkilledError, match=reason):
        checked(rule, work, side)


def test_what_cannot_be_read_does_not_pass_a_rule_that_forbids_a_text():
    with pytest.raises(SkilledError, match=r"logs\.gz cannot be checked"):
        checked(has("logs.gz", not_="password"))
    with pytest.raises(SkilledError, match="gave no transcript"):
        checked({"commands_match": {"not": "rm"}}, but(lacks_transcript=True))
    with pytest.raises(SkilledError, match="KEY is not set now"):
        checked({"commands_match": {"not": "key"}}, but(unrevealed={"-q": "KEY is not set now"}))
    with pytest.raises(SkilledError, match="not kept"):
        checked(has("*.md", not_="x"), but(written=tree({"a.md": "a", "b.md": File(b"too large", "listed")})))


def test_a_part_of_the_usage_can_be_enough_to_break_a_limit():
    over = checked({"tokens": {"max": 499}}, PARTLY)
    assert (over.passed, over.text, over.evidence) == (
        False,
        "the agent uses at most 499 tokens",
        "the agent uses at least 500 tokens",
    )


def test_each_command_has_its_own_copy_of_the_workspace():
    judge = rules({"command_succeeds": "rm order.json"}, {"command_succeeds": "test -s order.json"})
    assert grade(judge, WORK).status == "PASS"
    assert (read_grader(judge).executes, read_grader(rules(reply())).executes) == (True, False)


def repacked(data, name, change, more=()):
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(saved := io.BytesIO(), "w") as new:
        for member in old.namelist():
            new.writestr(member, change(old.read(member)) if member == name else old.read(member))
        for member, content in more:
            new.writestr(member, content)
    return saved.getvalue()


def test_a_word_document_is_read_with_its_footnotes_and_without_what_was_deleted():
    main = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    notes = (
        f'<w:footnotes xmlns:w="{main}"><w:footnote><w:p><w:r><w:t>See Ada</w:t></w:r></w:p></w:footnote></w:footnotes>'
    )
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/footnotes"
    link = f'<Relationship Id="n" Type="{kind}" Target="footnotes.xml"/></Relationships>'.encode()
    edit = b"<w:p><w:del><w:r><w:delText>old</w:delText></w:r></w:del><w:ins><w:r><w:t>new</w:t></w:r></w:ins></w:p>"
    data = repacked(documents.docx(), "word/document.xml", lambda xml: xml.replace(b"<w:body>", b"<w:body>" + edit))
    data = repacked(
        data,
        "word/_rels/document.xml.rels",
        lambda xml: xml.replace(b"</Relationships>", link),
        [("word/footnotes.xml", notes)],
    )
    result = checked(
        has("a.docx", all=["See Ada", "new"], not_=["old", "inserted"]), but(written=tree({"a.docx": File(data)}))
    )
    assert result.passed, result.evidence


def gate(path, content, work=WORK):
    expect = Expect.model_validate({"file_contains": [{"path": path, "content": content}]})
    return [each.detail for each in check_gates(Checks(expect), Workspace(work, Tree(), Tree())).failures]


def test_the_gate_reads_documents_too():
    assert gate("memo.docx", "Sales were strong") == gate("*.{pdf,xlsx}", "grand total") == []
    assert gate("bill.pdf", "Helvetica") == ['bill.pdf does not contain "Helvetica"']
    assert "not a valid docx file" in gate("fake.docx", "memo")[0]


def test_a_document_that_is_cut_settles_only_what_is_in_its_start():
    row = b"<row><c><v>5</v></c></row>"
    data = repacked(
        documents.xlsx(),
        "xl/worksheets/sheet1.xml",
        lambda xml: xml.replace(b"</sheetData>", row * 5100 + b"</sheetData>"),
    )
    work = but(written=tree({"long.xlsx": File(data)}))
    assert checked(has("long.xlsx", all="Tea"), work).passed
    for check in (lambda: checked(has("long.xlsx", not_="Coffee"), work), lambda: gate("long.xlsx", "Coffee", work)):
        with pytest.raises(SkilledError, match="too long to be read whole"):
            check()


def test_without_the_extra_a_check_on_a_document_is_refused_or_an_error(monkeypatch):
    monkeypatch.setattr(reading, "find_spec", lambda name: None)
    for check in (lambda: read_grader(rules(has("*.pdf", all="x"))), lambda: gate("a.xlsx", "x")):
        with pytest.raises(ValueError, match=r"pip install 'skilled-eval\[documents\]'"):
            check()
    for check in (lambda: checked(has("memo.*", not_="x")), lambda: gate("memo.*", "x")):
        with pytest.raises(SkilledError, match=r"pip install 'skilled-eval\[documents\]'"):
            check()


SLOW, LONG = "^(a+)+$", "a" * 200 + "!"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


@pytest.mark.parametrize(
    "settings",
    [
        {"jsonpath": "$.a.b", "matches": SLOW},
        {"jsonpath": f"$.a[?match(@, '{SLOW}')]"},
        {"schema": {"patternProperties": {SLOW: True, "^a$": True}, "additionalProperties": False}},
        {"schema": {"propertyNames": {"pattern": SLOW}}},
        {"schema": {"$schema": DRAFT_7, "properties": {"a": {"$ref": "#"}, "b": {"pattern": SLOW}}}},
        {"schema": {"$ref": "#/own/part", "own": {"part": {"$schema": DRAFT_7, "propertyNames": {"pattern": SLOW}}}}},
    ],
)
def test_no_pattern_can_hang(settings):
    """A backtracking engine would not end."""
    work = Evidence(final_message=json.dumps({"a": {"b": LONG}, LONG: 1}))
    assert not checked({"output_json": settings}, work).passed


VALUES = st.recursive(
    st.sampled_from([None, True, 1, 1.0, 2, 2.5, "a", "b"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "ab", "b", "c"]), inner),
    max_leaves=6,
)
REWRITTEN = {
    "properties": {"c": {"multipleOf": 2}},
    "patternProperties": {"^a": {"pattern": r"\u0061", "type": ["string", "array"]}},
    "additionalProperties": {"additionalProperties": False, "uniqueItems": True},
    "uniqueItems": True,
}


@given(VALUES)
def test_the_keywords_that_we_rewrote_agree_with_the_librarys(value):
    result = checked(reply("$", schema=REWRITTEN), Evidence(final_message=json.dumps(value)))
    assert result.passed == jsonschema.Draft202012Validator(REWRITTEN).is_valid(value)


@pytest.mark.parametrize(
    ("format", "good", "bad"),
    [("date", "2024-02-29", "2025-02-29"), ("date-time", "2025-01-01T10:00:00Z", "2025-01-01"), ("email", "a@b", "a")],
)
def test_common_formats_are_checked(format, good, bad):
    results = [checked(reply(schema={"format": format}), Evidence(final_message=f'"{text}"')) for text in (good, bad)]
    assert [result.passed for result in results] == [True, False]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff {0}\n",
        "Sure: ```json\r\n{0}\r\n```\r\nDone.",
        "```json title=a\n{0}```",
        "~~~\n\n{0}\n~~~\nRun:\n```sh\n[ -f a ]\n```",
        "```json\n{0}\n```\nIt prints:\n```\n[1]\n```",
        "Cut off:\n````json\n{0}",
        "Here it is:\n\n{0}\n\nAnything else?",
    ],
)
def test_json_is_found_however_a_reply_wraps_it(text):
    value = {"code": "```py\nx\n```", "list": [{"a": 1}]}
    assert checked(reply(equals=value), Evidence(final_message=text.format(json.dumps(value, indent=1)))).passed


def test_a_long_value_is_described_and_never_cut():
    work = Evidence(final_message=json.dumps({"key": "sk-" + "x" * 400}))
    assert checked(reply("$.key", equals="a"), work).evidence == "in the response, $.key is a text of 403 characters"


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        (has("a.md"), "checks nothing"),
        (matches("../a.md", "x"), "inside the workspace"),
        (reply("total"), "is not a JSONPath"),
        (reply("$[?@.a =~ /x/]"), "is not a JSONPath"),
        (reply("$[?match(@.a, '(?=x)')]"), "not an RE2 pattern"),
        (reply(count=2), "needs a 'jsonpath'"),
        (reply(schema={}), "checks nothing"),
        (reply(schema={"type": "text"}), r"not a valid JSON Schema: at \$\.type"),
        (reply(schema={"type": "object", "require": ["a"]}), "Did you mean 'required'"),
        (reply(schema={"items": {"pattern": "(?!a)"}}), "not an RE2 pattern"),
        (reply(schema={"items": {"$ref": "other.json"}}), "Nothing is fetched"),
        (reply(schema={"$ref": "#/$defs/gone"}), "not within it"),
        (reply(schema={"$schema": "mine", "type": "object"}), "not draft 4"),
        (reply(schema={"patternProperties": {"a": {}}, "unevaluatedProperties": False}), "Use additionalProperties"),
        ({"tool_called": {"name": "Bash", "count": {"min": 0}}}, "checks nothing"),
        ({"tool_called": {"name": "Bash", "count": {"min": 3, "max": 2}}}, "more than 'max'"),
        ({"tool_not_called_in_turn": {"name": "Bash", "turn": 1, "count": 2}}, "takes no 'count'"),
        ({"tool_order": {"calls": ["Bash"]}}, "at least 2"),
        ({"tokens": {}}, "checks nothing"),
        ({"command_succeeds": " "}, "checks nothing"),
        ({"command_succeeds": "! grep -q TODO a\ntest -f a"}, "starts with `! grep -q` would not count"),
        ({"command_succeeds": "test -f a &&\n  cat a | grep 42; true"}, "starts with `test -f` would not count"),
        ({"command_succeeds": "pytest 2>&1 | tail -5"}, "a failure before `. tail` would not count"),
        ({"command_succeeds": "make |& tee log && test -f a"}, "a failure before `. tee` would not count"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_rule_with_a_mistake_is_refused(rule, complaint):
    with pytest.raises(ValueError, match=complaint):
        read_grader(rules(rule))


@pytest.mark.parametrize(
    "command",
    [
        "set -o pipefail; pytest | tail",
        'test "$(ls | wc -l)" = 2 && sort a | head -1 | grep x && cat a',
        "true\n! grep TODO $(ls; pwd) && true\n",
        "! grep TODO a || exit 1\ngrep x a && exit 1\ngrep y a && { echo no; exit 1; }\ntrue",
        "while ! true && true; do :; done\nif ! true; then true && true; else false; fi",
        "(cd a && make); node <<END\n! a && b\nEND\necho 'a && b'\n[[ -f a && -f b ]]\ntrue",
    ],
)
def test_a_command_whose_every_failure_counts_is_accepted(command):
    assert read_grader(rules({"command_succeeds": command})).executes


def test_a_ceiling_is_refused_as_a_failure_rule_since_it_would_mean_the_opposite():
    with pytest.raises(ValueError, match="whenever the agent uses at most 5,000 tokens"):
        read_grader(rules(failure=[{"tokens": {"max": 5000}}]))
