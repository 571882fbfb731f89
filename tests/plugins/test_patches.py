"""Patches, against the real `git apply` and `patch`."""

import shutil
import subprocess

import pytest

from skilled.contract.tree import File, Tree
from skilled.plugin.files import read_folder, write_folder
from skilled_plugins.patches import patch_between

CHANGES = {
    "SKILL.md": (b"a\n-- b\nc", b"a\n++ b\nc\n"),
    "crlf.md": (b"a\r\nb\r\n", b"a\r\nc\r\nd"),
    "feed.md": (b"a\x0cb\rc\xe2\x80\xa8\xff\n", b"a\x0cb\rc\xe2\x80\xa8\xff\nd\n"),
    "with space.md": (b"a\n", b"b\n"),
    'caf\u00e9 "x"\\.md': (b"a\n", b"b\n"),
    "new/deep/file.md": (None, b"a\n"),
    "references/gone.md": (b"a\nb", None),
    "same.md": (b"a\n", b"a\n"),
}


@pytest.mark.parametrize("command", [["git", "apply"], ["patch", "-p1"]])
def test_a_patch_applies_in_a_folder_below_the_top_of_a_repository(tmp_path, command):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    before, after = (Tree({path: File(both[n]) for path, both in CHANGES.items() if both[n]}) for n in (0, 1))
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    write_folder(tmp_path, before.under("skill"))
    subprocess.run(command, input=patch_between(before, after), cwd=tmp_path / "skill", check=True, capture_output=True)
    assert {path: file for path, file in read_folder(tmp_path / "skill") if file.regular} == after
