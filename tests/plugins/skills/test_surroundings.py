"""What is installed around a Skill: its plugin, and the files that it links to."""

import json
import pickle
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilled import api
from skilled.contract.tree import File, is_inside
from skilled.errors import InvalidInput
from skilled.plugin import Arm, Checkout, LoadOptions, Overrides
from skilled.plugin.repository import Repository
from skilled_plugins.loaders.eval_yaml import EvalYaml
from skilled_plugins.skills.links import links_in
from skilled_plugins.skills.manifests import is_plugin_root
from support.plugin_kit import KIT, skill_md, suite, write
from support.repositories import commit

ROOT = ".claude/plugins/kit/"
GREET = suite("skills/greet")


def load(folder, **options):
    return EvalYaml().load(folder / "evals/eval.yaml", Overrides(), LoadOptions(**options))


def installed(loaded, role="candidate"):
    return Arm.of("arm", role, loaded.agents[0]).skills.files


def names(loaded, role="candidate", below=ROOT):
    return {path.removeprefix(below) for path in installed(loaded, role)}


def warned(loaded):
    return "\n".join(problem.message for problem in loaded.warnings)


def test_a_plugin_is_installed_without_what_only_its_developers_need(tmp_path):
    more = {"docs/used.md": "used", "docs/site.md": "", "hooks/start.sh": 'cat "$CLAUDE_PLUGIN_ROOT/docs/used.md"'}
    loaded = load(write(tmp_path, KIT | GREET | more) / "skills/greet")
    assert names(loaded) == KIT.keys() - {"README.md", "CLAUDE.md", ".github/workflows/ci.yml"} | {"docs/used.md"}
    assert names(loaded) - names(loaded, "baseline") == {"skills/greet/SKILL.md", "notes/tone.md"}
    assert warned(loaded) == ""
    assert installed(loaded) == pickle.loads(pickle.dumps(Arm.of("arm", "candidate", loaded.agents[0]))).skills.files


@pytest.mark.parametrize("tested", ["skills/greet", ""])
def test_no_answer_or_credential_of_any_skill_in_a_plugin_is_installed(tmp_path, tested):
    case = {
        "input": {"prompt": "needle"},
        "expect": {"golden_file": "gold/a.txt"},
        "judge": {"script_path": "check/a.sh"},
    }
    hidden = {
        **suite("skills/wave", cases={"a": case}, skills=[{"exclude": ["key"]}]),
        **{f"skills/wave/{name}": "needle" for name in ("gold/a.txt", "check/a.sh", "check/b.sh", "key/a", ".env")},
        **dict.fromkeys(["evals/wave/data.txt", "tools/evals/a.txt", "tools/secrets.json", "tools/prod.env"], "needle"),
        **dict.fromkeys([".env", "skilled-workspace/summary.json", "out/iteration-1/result.json"], "needle"),
        **dict.fromkeys(["local.json", "tests/test_greet.py", "copies/greet/SKILL.md", "mine/gold.txt"], "needle"),
        **dict.fromkeys(["skills/wave-workspace/iteration-1/a.txt", "skills/wave-workspace/feedback.json"], "needle"),
        **dict.fromkeys(["evaluations/wave/key.txt", "misc/tests/wave/evals.json", "misc/tests/wave/a.txt"], "needle"),
        **dict.fromkeys(["skills/wave/secrets.json", "dist/greet.skill", "dist/greet.zip"], "needle"),
        "tools/cases.json": '[{"prompt": "needle", "expected_output": "x"}]',
        "tools/id": "-----BEGIN PRIVATE KEY-----\nneedleneedle\n",
        "skills/greet/more.md": "../../.env ../wave/gold/a.txt ../wave/key/a",
        "skills/greet/most.md": "../wave/evals/cases/a.yaml ../../evals/wave",
    }
    own = {"input": {"prompt": "x"}, "expect": {"golden_file": "../../" * bool(tested) + "mine/gold.txt"}}
    commit(write(tmp_path, KIT | hidden | suite(tested, cases={"a": own}) | {".gitignore": "local.json"}))
    files = installed(load(tmp_path / tested))
    assert [path for path, file in files.items() if b"needle" in file.data] == []
    assert f"{ROOT}skills/wave/SKILL.md" in files


def test_built_files_and_packages_come_only_if_the_plugin_needs_them(tmp_path):
    built = {"dist/a.js": "require('left')", "dist/data.bin": "", "node_modules/left/index.js": "", "cache/a": ""}
    commit(write(tmp_path, KIT | GREET | built | {".gitignore": "dist\nnode_modules\ncache\n"}))
    assert names(load(tmp_path / "skills/greet")).isdisjoint(built)
    write(tmp_path, {"hooks/start.sh": "node ${CLAUDE_PLUGIN_ROOT}/dist/a.js"})
    assert built.keys() - names(load(tmp_path / "skills/greet")) == {"cache/a"}


def test_a_marketplace_alone_can_declare_plugins(tmp_path):
    entries = [
        {"name": "kit", "source": "./", "strict": False, "skills": ["./skills/greet"]},
        {"name": "other", "source": "./", "skills": ["./skills/wave"]},
        {"name": "linked", "source": "./plugins/linked"},
        {"name": "far", "source": {"source": "github", "repo": "a/b"}},
    ]
    files = {f"skills/{name}/SKILL.md": skill_md(name, "Do.") for name in ("greet", "wave", "bow", "nod")}
    market = {
        ".claude-plugin/marketplace.json": "\ufeff" + json.dumps({"plugins": entries}, indent=1).replace("\n", "\r\n")
    }
    write(tmp_path, files | market | GREET | suite("skills/bow") | suite("skills/nod"))
    (tmp_path / "plugins/linked/skills").mkdir(parents=True)
    (tmp_path / "plugins/linked/skills/bow").symlink_to("../../../skills/bow")

    greet = load(tmp_path / "skills/greet")
    assert names(greet) == {".claude-plugin/plugin.json", "skills/greet/SKILL.md"}
    assert json.loads(installed(greet)[f"{ROOT}.claude-plugin/plugin.json"].data) == {
        "name": "kit",
        "skills": ["./skills/greet"],
    }
    assert ".claude/plugins/linked/skills/bow/SKILL.md" in installed(load(tmp_path / "skills/bow"))
    assert list(installed(load(tmp_path / "skills/nod"))) == [".claude/skills/nod/SKILL.md"]
    assert [is_plugin_root(tmp_path / path) for path in ("", "plugins/linked", "skills/bow")] == [False, True, False]


def test_a_plugin_that_is_one_skill_goes_whole_from_its_baseline(tmp_path):
    loaded = load(
        write(
            tmp_path, {".claude-plugin/plugin.json": '{"name": "kit"}', "SKILL.md": skill_md("greet", "Hi")} | suite()
        )
    )
    assert (names(loaded), names(loaded, "baseline")) == ({".claude-plugin/plugin.json", "SKILL.md"}, set())


def test_a_broken_manifest_is_named_and_the_skill_can_be_installed_alone(tmp_path):
    write(tmp_path, KIT | GREET | {".claude-plugin/plugin.json": '{\n"name": }'})
    with pytest.raises(InvalidInput, match=r"plugin.json' is not valid JSON: .*line 2.*plugin: false"):
        load(tmp_path / "skills/greet")
    write(tmp_path, suite("skills/greet", skills=[{"plugin": False}]))
    assert ".claude/skills/greet/SKILL.md" in installed(load(tmp_path / "skills/greet"))


def test_a_skill_that_is_installed_alone_does_not_come_back_with_anothers_plugin(tmp_path):
    write(tmp_path, KIT | suite("skills/greet", skills=[{"plugin": False}, {"path": "../wave"}]))
    loaded = load(tmp_path / "skills/greet")
    assert [path for path in installed(loaded) if "greet" in path] == [".claude/skills/greet/SKILL.md"]
    assert [path for path in installed(loaded, "baseline") if "greet" in path] == []


def test_an_agent_without_plugins_is_told_what_is_lost(tmp_path):
    write(tmp_path, KIT | suite("skills/greet", "codex") | suite("", "codex"))
    one, whole = load(tmp_path / "skills/greet"), load(tmp_path)
    assert warned(one) == (
        "skills: greet is installed without its plugin 'kit', since the engine 'codex' has no plugins. This loses its "
        "commands, its subagents, its hooks, its MCP servers, its other Skills in tasks, "
        "the value of ${CLAUDE_PLUGIN_ROOT} in SKILL.md"
    )
    assert names(one, below=".agents/") == {"skills/greet/SKILL.md", "tools/word.sh", "notes/tone.md"}
    assert names(whole, below=".agents/") == {*names(one, below=".agents/"), "skills/wave/SKILL.md"}
    assert "only Skills are installed from the plugin 'kit'" in warned(whole)
    assert not installed(one, "baseline") | installed(whole, "baseline")
    bare = {path: KIT[path] for path in (".claude-plugin/plugin.json", "skills/wave/SKILL.md")}
    assert load(write(tmp_path / "bare", bare | suite("", "codex"))).warnings == ()


@pytest.mark.parametrize(
    ("path", "text", "reaches"),
    [
        ("README.md", "New", ""),
        (".github/workflows/ci.yml", "on: pull_request", ""),
        (".claude-plugin/plugin.json", '{"name": "kit", "version": "2.0.0"}', ""),
        ("skills/wave/SKILL.md", skill_md("wave", "Lift both hands."), "bow wave"),
        ("skills/wave/SKILL.md", skill_md("wave", "Lift one hand.", "Takes any prompt."), "bow greet wave"),
        ("skills/bow/notes.md", "New", "bow"),
        ("notes/tone.md", "BE COLD", "greet"),
        ("hooks/start.sh", "echo new", "bow greet wave"),
        ("commands/sail.md", "New", "bow greet wave"),
    ],
)
def test_an_edit_is_a_change_for_the_skills_that_it_can_reach(tmp_path, path, text, reaches):
    files = KIT | {"skills/bow/SKILL.md": skill_md("bow", "Then use kit:wave.")}
    old = write(tmp_path / "old", files)
    new = write(tmp_path / "new", files | {path: text} | GREET | suite("skills/wave") | suite("skills/bow"))
    unpacked = tmp_path / "unpacked"

    def unpack(place):
        if (source := old / place.relative_to(unpacked)).exists():
            place.parent.mkdir(parents=True, exist_ok=True)
            shutil.copytree(source, place, dirs_exist_ok=True) if source.is_dir() else shutil.copy(source, place)

    checkout, changed = Checkout(unpacked, unpack), []
    for name in ("bow", "greet", "wave"):
        now = load(new / "skills" / name).skill
        then = now.version_in(checkout, unpacked / "skills" / name)
        changed += [name] * ((now.parts, now.plugin_parts) != (then.parts, then.plugin_parts))
        assert any((new / path).is_relative_to(each) for each in now.looked_at)
    assert " ".join(changed) == reaches


def test_a_copy_of_a_skills_folder_gets_the_present_plugin(tmp_path):
    now = load(write(tmp_path / "kit", KIT | GREET) / "skills/greet").skill
    then = now.other_version(write(tmp_path / "old", {"SKILL.md": KIT["skills/greet/SKILL.md"] + "Old."}))
    assert (then.plugin, then.place, then.shared) == (now.plugin, now.place, now.shared)
    assert then.files != now.files


def test_the_suites_of_a_repository_share_one_copy_of_their_plugin(tmp_path):
    write(tmp_path, KIT | GREET | suite("skills/wave"))
    repository = Repository(tmp_path, ())
    greet, wave = (installed(load(tmp_path / "skills" / name, repository=repository)) for name in ("greet", "wave"))
    assert greet is wave


LINKING = {
    "top/skills/greet/SKILL.md": skill_md(
        "greet", "[a](../../tools/a%20b.md#x) `../../tools/run.py` [far](../../../far.md)"
    ),
    "top/skills/greet/references/r.md": "See ../../../tools/deep.md.",
    "top/skills/greet/own.md": "own",
    "top/tools/a b.md": "[next](sub/c.md), [back](../skills/greet/own.md), [gone](gone.md), and/or [web](https://x/y.md)",
    "top/tools/sub/c.md": "[loop](<../a b.md>)",
    "top/tools/run.py": "import helper\n",
    **dict.fromkeys(["top/tools/deep.md", "top/tools/helper.py", "top/tools/unused.md", "far.md"], "text"),
    **suite("top/skills/greet"),
}


def test_links_are_followed_within_the_repository(tmp_path):
    commit(write(tmp_path, LINKING) / "top")
    (tmp_path / "top/skills/greet/linked.md").symlink_to("../../tools/deep.md")
    loaded = load(tmp_path / "top/skills/greet")
    assert names(loaded, below=".claude/") == {
        *(f"skills/greet/{name}" for name in ("SKILL.md", "references/r.md", "own.md", "linked.md")),
        *(f"tools/{name}" for name in ("a b.md", "sub/c.md", "run.py", "helper.py", "deep.md")),
    }
    assert "../../../far.md, which is not installed: it is outside the repository" in warned(loaded)
    assert "../../tools/sub/c.md" in Arm.of("arm", "candidate", loaded.agents[0]).fingerprints.skill
    assert tmp_path / "top/tools/gone.md" in loaded.skill.looked_at
    assert not installed(loaded, "baseline")


def test_nothing_is_read_beyond_the_folder_that_is_served_or_without_a_repository(tmp_path):
    folder = write(tmp_path, LINKING) / "top/skills/greet"
    assert not (loaded := load(folder)).skill.shared
    assert "a b.md, which is not installed: no folder with a .git or a skilled.yaml holds both" in warned(loaded)
    commit(write(tmp_path / "top", {".claude-plugin/plugin.json": '{"name": "kit"}'}))
    loaded = load(folder, within=folder)
    assert not (loaded.skill.shared or loaded.skill.plugin)
    assert f"without its plugin, which is outside {folder}" in warned(loaded)


def test_a_baseline_does_not_get_the_skill_through_anothers_links(tmp_path):
    files = {
        "a/SKILL.md": skill_md("greet", "Hi"),
        "a/r.md": "r",
        "b/SKILL.md": skill_md("b", "[s](../a/SKILL.md) ../a/r.md"),
    }
    commit(write(tmp_path, files | suite("a", skills=[{"path": "."}, {"path": "../b"}])))
    assert list(installed(load(tmp_path / "a"), "baseline")) == [".claude/skills/b/SKILL.md"]


@pytest.mark.parametrize("told", [True, False])
def test_a_custom_agent_gets_shared_files_if_it_is_told_where_the_skill_is(tmp_path, told):
    engine = {"name": "own", "custom": {"local": {"command": "ls", "args": ["${skill_dir}" if told else "."]}}}
    commit(write(tmp_path, LINKING | suite("top/skills/greet", engine)) / "top")
    loaded = load(tmp_path / "top/skills/greet")
    assert (".skills/tools/deep.md" in installed(loaded)) == told
    assert ("give the Skill a 'target' as deep as skills/skills/greet" in warned(loaded)) != told
    assert all(map(is_inside, installed(loaded)))


@given(st.lists(st.sampled_from([*"./()[]<>`%#: \n$", "..", "a", "%00", "](", "${CLAUDE_PLUGIN_ROOT}"])).map("".join))
def test_any_text_gives_only_relative_paths(text):
    assert all(path and path[0] != "/" and "\0" not in path for path, _ in links_in("a.md", File(text.encode())))


def test_a_link_in_a_plugin_is_read_through_and_its_baseline_has_no_copy_of_the_skill(tmp_path):
    more = {".claude/agents/mate.md": "MATE", "rules/greet.mdc": KIT["skills/greet/SKILL.md"]}
    write(tmp_path, KIT | GREET | more)
    (tmp_path / "agents/mate.md").symlink_to("../.claude/agents/mate.md")
    (tmp_path / "commands/greet.md").symlink_to("../skills/greet/SKILL.md")
    files = installed(load(tmp_path / "skills/greet"), "baseline")
    assert files[f"{ROOT}agents/mate.md"] == File(b"MATE")
    assert [path for path, file in files.items() if b"name: greet" in file.data] == []


def test_without_git_shared_settings_mark_the_top_and_are_not_installed(tmp_path):
    files = {"skills/greet/SKILL.md": skill_md("greet", "[it](../../a.md)"), "a.md": "A", "skilled.yaml": {}}
    write(tmp_path, files | GREET | {"skills/greet/sub/skilled.yml": {}})
    assert names(load(tmp_path / "skills/greet"), below=".claude/") == {"skills/greet/SKILL.md", "a.md"}
    assert api.validate_skill(tmp_path / "skills/greet") == []
    (tmp_path / "a.md").unlink()
    with pytest.raises(InvalidInput, match=r"a\.md' does not exist in the Skill's repository"):
        api.validate_skill(tmp_path / "skills/greet")


def test_a_linked_login_token_stays_out_but_design_tokens_come(tmp_path):
    private = dict.fromkeys(["token.json", "tools/token.pickle", "tools/access_token.txt"], "needle")
    shared = {"tools/tokens.json": "{}", "tools/design-token.json": "{}"}
    links = " ".join(f"[it](../../{path})" for path in private | shared)
    files = {"skills/greet/SKILL.md": skill_md("greet", links), ".gitignore": "token.json"}
    commit(write(tmp_path, files | private | shared | suite("skills/greet")))
    names = {path.rpartition("/")[2] for path in installed(load(tmp_path / "skills/greet"))}
    assert names == {"SKILL.md", "tokens.json", "design-token.json"}
