import shutil
import subprocess

import pytest

from skilled.api import SkilledError, load_suite
from skilled_plugins.authoring.importing.conversion import Conversion
from support.agents import needs_claude
from support.machine import bare

TASK = "---\nname: wave\ntags: [smoke]\nmax_turns: 4\n---\n\nSay hello.\n"


def convert(project, *graders, prompt=TASK):
    project.write("evals/one/prompt.md", prompt)
    project.write("evals/other/case.yaml", {"execution": {"prompt": "Another."}})
    for number, text in enumerate(graders):
        front, _, body = text.partition("\n\n")
        project.write(f"evals/one/graders/g{number}.md", f"---\n{front}\n---\n{body}")
    return Conversion.of(project.root, None, False).cases[:-1]


@needs_claude
def test_the_real_clis_template_imports(project):
    argv = [shutil.which("claude"), "plugin", "eval", "init", "--bare", "first"]
    subprocess.run(argv, cwd=project.root, env=project.env, check=True, capture_output=True)
    assert "allowed_tools" in bare(project).skilled("import", "evals", expect=0).out
    (case,) = load_suite(project.root).cases
    assert (case.id, case.max_turns, case.checks.judges[0].type) == ("first", 10, "agent_judge")


@pytest.mark.parametrize(
    ("grader", "rules"),
    [
        ("type: regex\nflags: gi\n\nhel+o", {"success": [{"output_matches": {"all": ["(?i)hel+o"]}}]}),
        ("type: regex\npattern: 1.10\nmatch: not_contains", {"success": [{"output_matches": {"not": ["1.10"]}}]}),
        (
            "type: regex\npattern: a\ntarget: {source: file, path: a.txt}",
            {"success": [{"file_matches": {"path": "a.txt", "all": ["a"]}}]},
        ),
        (
            "type: tool_order\nbefore: Read\nafter: Write",
            {"success": [{"tool_order": {"calls": ["Read", "Write"], "strict": True}}]},
        ),
        ("type: tool_used\ntool: Bash", {"success": [{"tool_called": {"name": "Bash"}}]}),
        ("type: tool_used\ntool: Bash\nmin: 2", {"success": [{"tool_called": {"name": "Bash", "count": {"min": 2}}}]}),
        ("type: tool_used\ntool: Bash\nmin: 0\nmax: 0", {"failure": [{"tool_called": {"name": "Bash"}}]}),
        ("type: file_exists\npath: a.txt\nexists: false", {"success": [{"files_not_exist": ["a.txt"]}]}),
    ],
)
def test_graders_that_are_rules(project, grader, rules):
    (case,) = convert(project, grader)
    task = {"id": "wave", "tag": ["smoke"], "input": {"prompt": "Say hello."}, "constraints": {"max_turns": 4}}
    assert (case.data, case.losses) == ({**task, "judge": {"type": "rule_based", **rules}}, [])


@pytest.mark.parametrize(
    "grader",
    [
        "type: tool_order\nbefore: Read\nafter: {tool: Write, input_match: a}",
        "type: regex\npattern: a\nmatch: count:2",
        "type: regex\npattern: a\ntarget: trace",
        "type: regex\npattern: (?!a)",
        "type: tool_used\ntool: Bash\nmin: 0",
        "type: tool_used\ntool: Bash\ninput_match: git",
        "type: tool_used\ntool: Skill\ninput_match: another",
        "type: file_exists\npath: '*.txt'",
        "type: llm\nnovel: 1\n\nPolite",
    ],
)
def test_a_grader_with_no_equal_is_listed_and_never_leaves_a_free_pass(project, grader):
    (case,) = convert(project, grader)
    assert '"g0" is left out' in case.losses[0] and case.obstacles


def test_use_of_the_skill_is_a_trigger_test(project):
    skill = """type: tool_used\ntool: Skill\ninput_match: '"skill"\\s*:\\s*"(?:[\\w-]+:)?greeter"'"""
    task, trigger = convert(project, skill, "type: llm\nweight: 2\nfocus: {source: file, path: a.md}\n\nIt is polite.")
    assert task.data["judge"]["criteria"] == ["In the file a.md: It is polite."] and "weights" in task.losses[0]
    assert (trigger.id, trigger.data["should_trigger"]) == ("wave-trigger", True)


@pytest.mark.parametrize("line", ["append_system_prompt: Be brief", "env: {EVAL_A: b}"])
def test_a_setting_that_changes_the_task_holds_the_case_back(project, line):
    assert convert(project, "type: llm\n\nPolite", prompt=f"---\n{line}\n---\nHi")[0].obstacles


def test_a_fault_names_its_file_and_line(project):
    with pytest.raises(SkilledError, match=r"prompt.md:3: max_turns"):
        convert(project, "type: llm", prompt="---\nname: a\nmax_turns: many\n---\nHi")


def test_a_plugin_with_a_case_yaml(project):
    (project.root / "SKILL.md").rename(project.write("skills/greeter/SKILL.md", ""))
    project.write("evals/group/one/data/names.txt", "Ada")
    grader = {"type": "regex", "name": "names", "pattern": "Ada"}
    case = {"name": "one", "context": {"add_dirs": ["data"]}, "execution": {"prompt": "Hi"}, "graders": [grader]}
    project.write("evals/group/one/case.yaml", {"schema_version": "1.1", **case})
    bare(project).skilled("import", "evals/group/one/case.yaml", expect=0)
    suite = load_suite(project.root)
    assert (suite.name, list(suite.cases[0].inputs), suite.warnings) == ("greeter", ["data/names.txt"], ())


def test_a_stray_prompt_md_is_not_taken_for_a_case(project):
    project.write("templates/prompt.md", "Part of the Skill.")
    project.write("evals.json", '[{"query": "hi", "should_trigger": true}]')
    assert [case.id for case in Conversion.of(project.root, None, False).cases] == ["hi"]
    project.write("evals/draft/prompt.md", "No graders yet.")
    project.write("evals/one/case.yaml", {"execution": {"prompt": "Hi"}})
    assert "draft has a prompt.md but no graders" in Conversion.of(project.root / "evals", None, False).source.losses[0]
    with pytest.raises(SkilledError, match="more than one set"):
        Conversion.of(project.root, None, False)
