"""Which Skills of a repository have changed since OLD, and what each is compared with."""

import json
import os
import shutil
import tempfile

import pytest

from skilled import api
from skilled.api.change import change_of
from skilled_plugins.plans.against import commit as commits
from skilled_plugins.plans.against.plan import Against
from support.repositories import commit, git

SUITE = {"environment": {"type": "none"}, "engine": {"name": "claude_code"}}
ECHO = {"name": "a", "custom": {"response_format": "text", "local": {"command": "echo", "args": ["hello"]}}}
TEMPLATE = "Read the request with care, ask if anything is unclear, and answer in the words of the user.\n"
BODIES = {
    "pdf": "Open the document, pull out each table, and keep the page numbers beside them.\n",
    "mail": "Draft a short letter, sign it as the sender, and never send it without being asked.\n",
    "maps": "Find both places, work out the route on foot, and give the distance in miles.\n",
}


class Skills:
    def __init__(self, root):
        self.root = root

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def edit(self, path, old, new):
        text = (self.root / path).read_text()
        assert old in text
        self.write(path, text.replace(old, new))

    def add(self, name, body, folder=None):
        folder = folder or f"skills/{name}"
        self.write(f"{folder}/SKILL.md", f"---\nname: {name}\ndescription: Helps.\n---\n{TEMPLATE}{body}")
        self.write(f"{folder}/evals/eval.yaml", json.dumps(SUITE))
        self.write(f"{folder}/evals/cases/works.yaml", "input: {prompt: go}")

    def move(self, old, new, name=None):
        (self.root / new).parent.mkdir(parents=True, exist_ok=True)
        (self.root / old).rename(self.root / new)
        if name:
            self.edit(f"{new}/SKILL.md", f"name: {os.path.basename(old)}", f"name: {name}")

    def plans(self, old="HEAD"):
        """By name. A new Skill has the reason in place of a plan."""
        repository, plans = api.find_repository([self.root]), {}
        for found in (found for found in repository.skills if found.suite):
            suite = api.load_suite(found.suite, repository=repository)
            try:
                plans[found.name] = Against(suite, api.Request(against=old))
            except api.NewSkill as new:
                plans[found.name] = new.reason
        repository.cache.clear()
        return plans

    def changes(self, old="HEAD"):
        """Of the Skills that are not unchanged: 'new', or the notes on what changed."""
        plans = self.plans(old).items()
        return {
            name: "new" if isinstance(plan, str) else " ".join(plan.what_changed())
            for name, plan in plans
            if isinstance(plan, str) or change_of(plan) == "changed"
        }


@pytest.fixture
def skills(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    skills = Skills(tmp_path / "repo")
    for name, body in BODIES.items():
        skills.add(name, body)
    commit(skills.root)
    return skills


def test_git_is_not_started_for_each_skill(skills, monkeypatch):
    calls, run_git = [], commits.run_git
    monkeypatch.setattr(commits, "run_git", lambda *words, **options: calls.append(words) or run_git(*words, **options))
    for number in range(25):
        skills.add(f"more-{number}", f"Count as [this](../../tools/{number}.md) says.")
        skills.write(f"tools/{number}.md", "Count.")
    head = commit(skills.root)
    skills.edit("skills/pdf/evals/cases/works.yaml", "go", "start")
    plans = skills.plans().values()
    assert {(change_of(plan), plan.request.against) for plan in plans} == {("unchanged", head)}
    assert len(calls) <= 14 < len(plans)


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_was_told_to_overlook_is_a_change(skills, flag):
    git(skills.root, "update-index", flag, "skills/pdf/SKILL.md")
    skills.edit("skills/pdf/SKILL.md", "table", "chart")
    assert skills.changes() == {"pdf": "What changed in the Skill: SKILL.md."}


def test_line_endings_modes_and_untracked_files_are_changes_and_ignored_files_are_not(skills):
    git(skills.root, "config", "core.autocrlf", "input")
    git(skills.root, "config", "core.fileMode", "false")
    skills.write(".gitignore", "*.built\n")
    skills.add("built", "Uses what was built.")
    commit(skills.root)
    skills.write("skills/built/lib/a.built", "1")
    skills.edit("skills/pdf/SKILL.md", "\n", "\r\n")
    (skills.root / "skills/mail/SKILL.md").chmod(0o755)
    skills.write("skills/maps/notes.md", "new")
    assert skills.changes().keys() == {"pdf", "mail", "maps"}


@pytest.mark.parametrize("state", ["working tree", "staged", "committed"])
def test_renames_are_followed(skills, state):
    old = git(skills.root, "rev-parse", "HEAD")
    skills.move("skills/pdf", "office/deep/documents")
    skills.move("skills/mail", "skills/letters", name="letters")
    skills.edit("skills/letters/SKILL.md", "short", "brief")
    skills.edit("skills/maps/SKILL.md", "name: maps", "name: routes")
    if state != "working tree":
        commit(skills.root) if state == "committed" else git(skills.root, "add", "--all")
    changes = skills.changes(old)
    assert sorted(changes.values()) == [
        "The Skill was named 'mail' before. The Skill is compared with the one that was in skills/mail/. "
        "What changed in the Skill: SKILL.md.",
        "The Skill was named 'maps' before. What changed in the Skill: SKILL.md.",
    ]


def test_skills_that_swap_folders_are_unchanged(skills):
    for old, new in (("pdf", "spare"), ("mail", "pdf"), ("spare", "mail")):
        skills.move(f"skills/{old}", f"skills/{new}")
    assert skills.changes() == {}


def test_a_rewritten_skill_is_known_by_its_other_files(skills):
    skills.write("skills/pdf/scripts/extract.py", "print('tables')")
    commit(skills.root)
    skills.move("skills/pdf", "skills/tables")
    skills.write("skills/tables/SKILL.md", "---\nname: tables\ndescription: Other words.\n---\nAll new.\n")
    assert "was in skills/pdf/" in skills.changes()["tables"]


def test_a_shared_template_or_a_copy_makes_no_rename(skills):
    shutil.rmtree(skills.root / "skills/pdf")
    skills.add("jokes", "Be funny.\n")
    skills.add("mail-too", BODIES["mail"])
    assert skills.changes() == {"jokes": "new", "mail-too": "new"}


def test_a_skill_with_no_earlier_version_to_install_is_new_and_never_unchanged(skills, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    (link := skills.root / "skills/pdf/secret").symlink_to("/nowhere")
    skills.write(".gitignore", "private\n")
    commit(skills.root)
    link.unlink()
    skills.add("private", "Never committed.")
    assert "cannot be installed" in skills.plans()["pdf"]
    assert api.skill_change(api.Request(path=skills.root / "skills/private", against="HEAD")) == "new"
    assert not list(scratch.iterdir())


def test_a_suite_that_installs_no_skill_is_unchanged(skills):
    skills.write("skills/pdf/evals/eval.yaml", json.dumps(SUITE | {"skills": []}))
    assert api.skill_change(api.Request(path=skills.root, against="HEAD")) == "unchanged"


def test_a_split_is_not_guessed_at(skills):
    shutil.rmtree(skills.root / "skills/pdf")
    for name in ("read", "scan"):
        skills.add(name, BODIES["pdf"])
    plans = skills.plans()
    assert all("may have come from skills/pdf/" in plans[name] for name in ("read", "scan"))


def test_the_old_side_is_called_by_its_old_name(skills, tmp_path):
    skills.move("skills/mail", "skills/letters", name="letters")
    skills.write("skills/letters/evals/eval.yaml", json.dumps(SUITE | {"engine": ECHO}))
    skills.write("skills/letters/evals/cases/works.yaml", "input: {prompt: '/letters about letters, not /letters-2'}")
    request = api.Request(path=skills.root / "skills/letters", against="HEAD", output_dir=tmp_path / "out")
    prompts = {}

    class Listener:
        @api.hook
        def trial_finished(self, trial, row):
            prompts[trial.arm.id] = row.prompt

    api.run(request, [Listener()])
    assert prompts == {
        "new": "/letters about letters, not /letters-2",
        "old": "/mail about letters, not /letters-2",
    }


def test_a_link_that_was_pointed_at_another_version_is_a_change(skills):
    for version in ("1", "2"):
        skills.add("tool", f"Version {version}.", f".versions/{version}")
    (link := skills.root / "skills/tool").symlink_to("../.versions/1")
    commit(skills.root)
    link.unlink()
    link.symlink_to("../.versions/2")
    plan = Against(api.load_suite(link), api.Request(against="HEAD"))
    assert b"Version 1." in plan.arms[1].tested_skill["SKILL.md"].data


def test_a_submodule_is_compared_with_the_commit_that_was_pinned(skills):
    skills.add("inner", "As pinned.", "vendored/inner")
    skills.write("skills/pdf/lib/code.py", "1")
    for folder in ("vendored", "skills/pdf/lib", "."):
        head = commit(skills.root / folder)
    assert skills.changes() == {}
    skills.edit("vendored/inner/SKILL.md", "pinned", "moved on")
    commit(skills.root / "vendored")
    skills.write("skills/pdf/lib/code.py", "2")
    assert skills.changes().keys() == {"inner", "pdf"}
    alone = Against(api.load_suite(skills.root / "vendored/inner"), api.Request(against=head))
    assert change_of(alone) == "changed"


@pytest.mark.parametrize("copied", [".", "skills"])
def test_old_may_be_a_copy_of_the_repository(skills, tmp_path, copied):
    shutil.copytree(skills.root / copied, old := tmp_path / "before")
    shutil.rmtree(skills.root / ".git")
    skills.edit("skills/pdf/SKILL.md", "table", "chart")
    skills.move("skills/mail", "skills/letters")
    skills.add("jokes", "Be funny.\n")
    assert skills.changes(str(old)) == {"pdf": "What changed in the Skill: SKILL.md.", "jokes": "new"}
    alone = [api.Request(path=skills.root / "skills" / name, against=str(old)) for name in ("pdf", "letters", "jokes")]
    assert list(map(api.skill_change, alone)) == ["changed", "unchanged", "new"]


@pytest.fixture
def rivals(skills):
    """pdf and mail have a trigger test."""
    for name in ("pdf", "mail"):
        skills.write(f"skills/{name}/evals/cases/chosen.yaml", "{input: {prompt: go}, should_trigger: true}")
    commit(skills.root)
    return skills


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda skills: skills.edit("skills/maps/SKILL.md", "Helps.", "Helps with all."), "maps"),
        (lambda skills: shutil.rmtree(skills.root / "skills/maps"), "maps (removed)"),
        (lambda skills: skills.add("jokes", "Be funny."), "jokes (added)"),
    ],
)
@pytest.mark.parametrize("by_glob", [False, True])
def test_a_siblings_listing_reaches_only_the_trigger_tests(rivals, change, said, by_glob):
    change(rivals)
    if by_glob:
        rivals.write("skills/pdf/evals/eval.yaml", json.dumps(SUITE | {"skills": [{"path": "."}, {"path": "../*"}]}))
        plan = Against(api.load_suite(rivals.root / "skills/pdf"), api.Request(against="HEAD"))
    else:
        plan = rivals.plans()["pdf"]
    assert (change_of(plan), [case.id for case in plan.suite.cases]) == ("changed", ["chosen"])
    assert f"which Skill is chosen: {said}." in " ".join(plan.what_changed())


def test_a_siblings_instructions_or_folder_reach_no_one_else(rivals):
    rivals.edit("skills/mail/SKILL.md", "short", "brief")
    rivals.move("skills/maps", "more/maps")
    assert rivals.changes().keys() == {"mail"}


def test_a_skill_without_trigger_tests_is_not_reached_by_a_sibling(rivals):
    rivals.edit("skills/mail/SKILL.md", "Helps.", "Helps with all.")
    assert rivals.changes().keys() == {"mail", "pdf"}


def test_a_shared_file_reaches_the_skills_that_link_to_it(skills):
    skills.write(".gitignore", "built\n")
    for path in ("tools/a.md", "tools/b.md", "tools/unused.md", "built/c.md"):
        skills.write(path, "then")
    for name, path in {"pdf": "tools/a.md", "mail": "tools/b.md", "maps": "built/c.md"}.items():
        skills.edit(f"skills/{name}/SKILL.md", "Read the", f"See [this](../../{path}). Read the")
    commit(skills.root)
    for path in ("tools/a.md", "tools/unused.md", "built/c.md"):
        skills.write(path, "now")
    (skills.root / "tools/b.md").unlink()
    assert skills.changes() == {
        "pdf": "What changed in the Skill: ../../tools/a.md.",
        "mail": "What changed in the Skill: ../../tools/b.md (removed).",
    }
    assert api.skill_change(api.Request(path=skills.root / "skills/pdf", against="HEAD")) == "changed"


@pytest.mark.parametrize(
    ("path", "old", "new", "reaches"),
    [
        ("README.md", "then", "now", set()),
        ("dist/tool.js", "then", "now", set()),
        (".claude-plugin/plugin.json", "1.0", "1.1", set()),
        ("skills/mail/SKILL.md", "short", "brief", {"mail"}),
        ("skills/mail/SKILL.md", "Helps.", "Helps with all.", set(BODIES)),
        ("commands/start.md", "then", "now", set(BODIES)),
    ],
)
def test_a_part_of_a_plugin_reaches_its_skills(skills, path, old, new, reaches):
    skills.write(".claude-plugin/plugin.json", '{"name": "office", "version": "1.0"}')
    skills.write(".gitignore", "dist\n")
    for each in ("README.md", "commands/start.md", "dist/tool.js"):
        skills.write(each, "then")
    commit(skills.root)
    skills.edit(path, old, new)
    changes = skills.changes()
    assert changes.keys() == reaches
    assert ("which Skill is chosen: mail." in changes.get("pdf", "")) == (old == "Helps.")
    assert "pdf" not in reaches or "What changed in its plugin: " in changes["pdf"]


def test_a_plugins_own_suite_is_reached_by_any_of_its_skills_and_moves_with_them(skills):
    skills.move("skills", "office/skills")
    skills.write("office/.claude-plugin/plugin.json", '{"name": "office"}')
    skills.write("office/evals/eval.yaml", json.dumps(SUITE))
    skills.write("office/evals/cases/works.yaml", "input: {prompt: go}")
    commit(skills.root)
    skills.move("office", "plugins/office")
    assert skills.changes() == {} and "office" in skills.plans()
    skills.edit("plugins/office/skills/mail/SKILL.md", "short", "brief")
    changes = skills.changes()
    assert changes.keys() == {"office", "mail"} and "skills/mail" in changes["office"]


def test_what_a_suite_keeps_out_of_its_skill_is_no_part_of_the_earlier_plugin_either(skills):
    skills.write(".claude-plugin/plugin.json", '{"name": "kit"}')
    skills.add("post", "Leave the rest to mail.")
    skills.write("skills/mail/evals/eval.yaml", json.dumps(SUITE | {"skills": [{"exclude": ["private"]}]}))
    skills.write("skills/mail/private/a.txt", "needle")
    commit(skills.root)
    assert skills.changes() == {}
    shutil.rmtree(skills.root / "skills/mail")
    old = skills.plans()["post"].arms[1].skills.files
    assert [path.partition("kit/")[2] for path in old if "/mail/" in path] == ["skills/mail/SKILL.md"]
