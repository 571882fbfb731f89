import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skilled.errors import SkilledError
from skilled.plugin import LoadOptions
from skilled.plugin.documents import Document
from skilled_plugins.loaders.eval_yaml.layout import CaseFinder
from skilled_plugins.loaders.eval_yaml.schema import CaseFile
from skilled_plugins.loaders.evals_json.draft import CaseDraft, finish
from skilled_plugins.loaders.evals_json.in_place import convert as read_cases
from skilled_plugins.settings.judges import SuiteSources


@pytest.fixture
def convert(project):
    return lambda data: read_cases(project.write("evals/evals.json", json.dumps(data)), LoadOptions()).cases


@pytest.fixture
def one(convert):
    def only(**entry):
        (case,) = convert([{"prompt": "hi", **entry}])
        return case

    return only


def judged(*criteria):
    return {"type": "agent_judge", "pass_threshold": 1, "criteria": list(criteria)}


@pytest.mark.parametrize(
    "data",
    [
        {"skill_name": "greeter", "evals": [{"id": "a", "prompt": "hi", "expectations": ["polite"], "files": []}]},
        {"skill": "greeter", "cases": [{"id": "a", "question": "hi", "expected_behavior": ["polite"]}]},
        [{"id": "a", "query": "hi", "assertions": [{"name": "tone", "text": "polite"}]}],
        [{"id": "a", "prompt": "hi", "tests": "polite"}],
        {"id": "a", "question": "hi", "expected_script": None, "expected_behavior": ["polite", " "]},
    ],
)
def test_dialects_give_the_same_case(convert, data):
    assert convert(data) == [("a", {"id": "a", "input": {"prompt": "hi"}, "judge": judged("polite")}, [], [], [])]


def test_an_expected_output_is_the_check_only_when_there_is_no_other(one):
    assert one(expected_output="A wave").data["judge"] == judged("The result is as described here: A wave")
    both = one(ground_truth="A wave", assertions=["polite"]).data
    assert (both["judge"], both["description"]) == (judged("polite"), "Expected: A wave")


def test_ids(convert):
    ids = [0, 0.0, "0-2", "../up", "A", "a", "a-2", "挨拶 テスト", "हिन्दी", "report.json", "_store", "//", 1.5, None]
    entries = [{"id": given, "prompt": "Say hello, please!"} for given in ids]
    entries.append({"id": 7, "eval_name": "By name", "prompt": "hi"})
    assert [case.id for case in convert(entries)] == [
        *("eval-0", "eval-0-2", "0-2", "up", "A", "a-3", "a-2", "挨拶-テスト", "हिन्दी", "eval-report.json", "store"),
        *("eval", "eval-1.5", "say-hello-please", "By-name"),
    ]


@given(st.lists(st.text() | st.sampled_from(["a", "A", "a-2", "ß", "SS", "é" * 300, "Result.JSON"]), min_size=1))
@pytest.mark.ci
def test_any_names_become_ids_that_a_suite_accepts(tmp_path_factory, names):
    root = tmp_path_factory.getbasetemp()
    cases = [Document(root, case.data) for case in finish([CaseDraft(name, "hi") for name in names], str)]
    finder = CaseFinder(Document(root, {}), SuiteSources(root), "cases", cases)
    assert len(list(finder)) == len(names) and not finder.problems


def test_exact_checks_become_rules_beside_the_judge(one):
    checks = [
        {"text": "names it", "type": "contains_pattern", "pattern": "a+"},
        {"type": "not_contains_pattern", "pattern": "b"},
        {"type": "not_contains", "value": "c"},
        {"type": "file_exists", "path": "d.txt"},
        "polite",
    ]
    success = [
        {"output_matches": {"all": ["a+"]}},
        {"output_matches": {"not": ["b"]}},
        {"output_contains": {"not": ["c"]}},
        {"files_exist": ["d.txt"]},
    ]
    case = one(assertions=checks)
    rules = {"id": "rules", "type": "rule_based", "success": success}
    assert (case.data["judges"], case.losses) == ([rules, {"id": "criteria", **judged("polite")}], [])


@pytest.mark.parametrize(
    "check",
    [
        {"text": "polite", "type": "contains_pattern", "pattern": "(?<=a)b"},
        {"text": "polite", "type": "contains", "value": "a", "ignore_case": True},
        {"text": "polite", "type": "word_count", "max": 5},
    ],
)
def test_a_check_with_no_equal_goes_to_the_judge_and_is_listed(one, check):
    case = one(assertions=[check])
    assert case.data["judge"] == judged("polite") and "so a judge decides" in case.losses[0]


@pytest.mark.parametrize(
    "entry",
    [
        {"assertions": [{"method": "fact_coverage", "expect": "a|b", "criteria": "The Skill keeps a"}]},
        {"assertions": [{"type": "regex", "pattern": "(?=a)"}]},
        {"assertions": [5]},
        {"assertion": ["mistyped"]},
        {"expected_output": {"sum": 3}},
        {"expected_script": "run.py"},
    ],
)
def test_a_case_that_lost_all_its_checks_cannot_run(one, entry):
    case = one(**entry)
    assert case.losses and case.obstacles == ["no check is left, so it would always pass"]


@pytest.mark.parametrize(
    "data",
    [
        [{"query": "a", "should_trigger": True}, {"query": "b", "should_trigger": False}],
        [{"prompt": "a", "should_trigger": "true"}, {"prompt": "b", "should_trigger": "False"}],
        {"should_trigger": ["a"], "should_not_trigger": [{"query": "b"}]},
        [{"prompt": "a", "expected_skill": "kit:Greeter "}, {"prompt": "b", "expected_skill": "another"}],
        [
            {"prompt": "a", "type": "positive-trigger", "expected_signal": "It is a greeting"},
            {"prompt": "b", "assertions": [{"name": "should-not-trigger", "expect": "yes", "criteria": "It is not"}]},
        ],
    ],
)
def test_trigger_sets(convert, data):
    cases = convert(data)
    assert [(case.id, case.data["should_trigger"]) for case in cases] == [("a", True), ("b", False)]
    assert not any("judge" in case.data or case.losses for case in cases)


def test_a_case_that_wants_a_judge_and_a_trigger_test_becomes_two(convert):
    task, trigger = convert([{"id": "a", "question": "hi", "expected_skill": None, "ground_truth": "No wave"}])
    assert "judge" in task.data
    assert trigger.data == {"id": "a-trigger", "input": {"prompt": "hi"}, "should_trigger": False}


def test_a_renamed_skill_does_not_turn_every_trigger_test_around(one):
    case = one(expected_skill="old-name", expected_behavior=["polite"])
    assert "should_trigger" not in case.data and "old-name" in case.losses[0]


@pytest.mark.parametrize(
    ("written", "prompt", "place"),
    [
        ("evals/files/q3/sales.csv", "Sum sales.csv", "sales.csv"),
        ("evals/files/q3/sales.csv", "Sum q3/sales.csv", "q3/sales.csv"),
        ("evals/files/q3/sales.csv", "Look in evals/files/q3/", "evals/files/q3/sales.csv"),
        ("evals/files/q3/sales.csv", "Look in evals/files.", "evals/files/q3/sales.csv"),
        ("evals/files/q3/sales.csv", "Sum these files for fyq3/4", "sales.csv"),
        ("files/q3/sales.csv", "Sum it", "sales.csv"),
        ("./evals\\files\\q3\\sales.csv", "Sum it", "sales.csv"),
        ("old-name/evals/files/q3/sales.csv", "Sum it", "sales.csv"),
    ],
)
def test_inputs_lie_where_the_prompt_says(project, one, written, prompt, place):
    project.write("evals/files/q3/sales.csv", "1,2")
    assert one(prompt=prompt, files=[written]).data["context"] == {"copy_files": {place: "evals/files/q3/sales.csv"}}


@pytest.mark.parametrize(
    ("written", "why"),
    [
        ("evals/gone.txt", "does not exist"),
        ("../private.txt", "is outside"),
        ("evals/link", "is outside"),
        ("evals", "its own checks"),
        ("evals/evals.json", "its own checks"),
        (3, "is not a path"),
    ],
)
def test_inputs_that_cannot_be_given(project, one, written, why):
    (private := project.base / "private.txt").write_text("mine")
    project.write("evals/keep", "").with_name("link").symlink_to(private)
    case = one(files=[written], expectations=["polite"])
    assert why in case.obstacles[0] and "context" not in case.data


def test_the_skills_own_files_are_not_inputs_unless_the_prompt_names_them(project, one):
    project.write("assets/form.pdf", "pdf")
    project.write("SKILL.md", "Run scripts/fill.py on a copy of assets/form.pdf")
    files = [
        "SKILL.md",
        "references/style.md",
        "scripts/fill.py",
        "assets/form.pdf",
        {"path": "a.txt", "content": "text"},
    ]
    case = one(prompt="Fill in form.pdf as SKILL.md says", files=files)
    assert case.data["context"] == {"copy_files": {"form.pdf": "assets/form.pdf"}, "files": {"a.txt": "text"}}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "holds no case"),
        ({"evals": {"1": {"prompt": "hi"}}}, "holds no case"),
        ("text", "holds no case"),
        ({"evals": [{"prompt": "hi"}, {"prompt": " "}]}, r"evals\[1\]: needs a 'prompt'"),
        (["hi"], r"\[0\]: should be an object"),
        ([{"prompt": "hi", "should_trigger": "maybe"}], "true or false"),
        ([{}] * 100, "and 80 more"),
    ],
)
def test_bad_files_are_refused_with_the_place(convert, data, message):
    with pytest.raises(SkilledError, match=message):
        convert(data)


KEYS = [
    *("id", "name", "files", "type", "assertions", "text", "pattern", "value", "path", "method", "tags"),
    *("expected_skill", "expected_output", "notes"),
]
WORDS = st.sampled_from(["", "a", "regex", "contains", "file_exists", "greeter", "should-trigger", "/", "\0"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=200)
@given(st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=4))
def test_any_entry_converts_to_a_valid_case(tmp_path_factory, entry):
    (folder := tmp_path_factory.getbasetemp() / "any-entry/evals").mkdir(parents=True, exist_ok=True)
    (file := folder / "evals.json").write_text(json.dumps([{**entry, "prompt": "hi"}]))
    for case in read_cases(file, LoadOptions()).cases:
        assert Document(file, case.data).read(CaseFile, SuiteSources(folder.parent)).input.prompt == "hi"


@pytest.mark.parametrize(
    ("prompt", "places", "loss"),
    [
        ("Read skills/greeter/evals/files/a.csv.", "skills/greeter/evals/files/{}", None),
        ("请读取./data/a.csv的内容", "data/{}", None),
        ("Look in `skills/greeter/evals/files/`", "skills/greeter/evals/files/{}", None),
        ("Open /workspace/in/a.csv", "in/{}", "only in a sandbox that isolates"),
        ("Open /mnt/in/a.csv", "{}", "/mnt/in/a.csv, which is outside the workspace"),
        ("Clean the data and save it to out/a.csv", "{}", None),
        ("Compare a.csv with https://example.com/x/a.csv and old/data.csv", "{}", None),
        ("Join a.csv and evals/files/c.csv", "evals/files/{}", "evals/files/c.csv, which is not in 'files'"),
    ],
)
def test_the_other_inputs_go_with_the_one_that_the_prompt_names(project, one, prompt, places, loss):
    for name in ("a.csv", "more/b.csv", "c.csv"):
        project.write(f"evals/files/{name}", name)
    case = one(prompt=prompt, files=["greeter/evals/files/a.csv", "greeter/evals/files/more/b.csv"])
    assert list(case.data["context"]["copy_files"]) == [places.format(name) for name in ("a.csv", "more/b.csv")]
    assert [loss in each for each in case.losses] == [True] * bool(loss)


def test_a_task_is_a_prompt_unless_the_file_has_cases(convert):
    for data in ({"task": "hi"}, {"tasks": [{"task": "hi"}]}, {"task": "About them", "evals": [{"prompt": "hi"}]}):
        assert [case.data["input"] for case in convert(data)] == [{"prompt": "hi"}]


def test_a_case_about_another_skill_is_held_back(convert):
    ours, theirs = convert([{"id": "a", "prompt": "hi", "skill": "team/greeter"}, {"prompt": "x", "skill": "other"}])
    assert not (ours.obstacles or ours.losses) and "another Skill" in theirs.obstacles[0]
