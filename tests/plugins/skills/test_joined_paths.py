"""Files outside a Skill that its scripts reach by joining a path, and those that turn out to hold a credential."""

import pytest

from skilled.plugin import LoadOptions, Overrides
from skilled_plugins.loaders.eval_yaml import EvalYaml
from support.plugin_kit import skill_md, suite, write

REPOSITORY = {".git/HEAD": "", "lib/tides.py": "", "lib/ports.json": "{}", "other/notes.md": "", "common.py": ""}
LIB = {"../../lib/tides.py", "../../lib/ports.json"}


def load(tmp_path, files):
    write(tmp_path, REPOSITORY | suite("skills/greet") | {"skills/greet/SKILL.md": skill_md("greet", "Do.")} | files)
    return EvalYaml().load(tmp_path / "skills/greet/evals/eval.yaml", Overrides(), LoadOptions())


@pytest.mark.parametrize(
    ("name", "script", "shared"),
    [
        ("a.py", 'sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "lib"))', LIB),
        ("a.py", 'TOP = Path(__file__).parent.parent.parent.parent\nTOP / "lib" / "tides.py"', {"../../lib/tides.py"}),
        ("a.py", 'HERE = os.path.dirname(os.path.abspath(__file__))\nos.path.join(HERE, "..", "..", "..", "lib")', LIB),
        ("a.py", "sys.path.append(str(Path(__file__).parents[3]))\nimport common", {"../../common.py"}),
        ("a.py", 'top: Path = Path(__file__).parents[3]\ndef f(): return top.joinpath("lib")', LIB),
        ("a.js", "require(path.join(__dirname, '..', '..', '..', 'lib', 'ports.json'))", {"../../lib/ports.json"}),
        ("a.py", 'Path(__file__).parents[3] / name, Path(__file__).parent / "lib", Path.home() / "lib"', set()),
        ("a.py", 'print Path(__file__).parents[3] / "lib"', set()),
        ("a.py", "Path(__file__).parents[99999999999999] / 'lib'\nPath(__file__)" + ".parent" * 5000, set()),
    ],
    ids=range(9),
)
def test_a_path_that_a_script_joins_from_its_own_place_is_followed(tmp_path, name, script, shared):
    assert set(load(tmp_path, {f"skills/greet/scripts/{name}": script}).skill.shared) == shared


def test_a_linked_file_that_holds_a_credential_is_left_out_whatever_it_is_called(tmp_path):
    key = "q8Zr4Lw0Xv7Tn2Kd9Hs5Jb3M"
    held = {"conf/prod.yaml": f"db:\n  password: {key}\n", "conf/acct": f'{{"refresh_token": "{key}"}}'}
    harmless = {"conf/usual.yaml": "api_key: YOUR_API_KEY\n", "conf/guide.md": f"Such as `token: {key}`."}
    text = skill_md("greet", " ".join(f"../../{path}" for path in held | harmless))
    loaded = load(tmp_path, held | harmless | {"skills/greet/SKILL.md": text})
    assert set(loaded.skill.shared) == {f"../../{path}" for path in harmless}
    assert all(any(path in problem.message for problem in loaded.warnings) for path in held)
