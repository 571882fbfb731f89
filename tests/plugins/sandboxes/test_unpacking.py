"""A program that unpacks itself does so once, and what a trial does to the result reaches no other."""

import contextlib
import os
import shutil
from pathlib import Path

import pytest

from skilled.plugin import Command, Program
from skilled_plugins.sandboxes.bubblewrap import Bubblewrap
from skilled_plugins.sandboxes.none import NoSandbox
from support.containers import in_docker, needs_docker

SCRIPT = """#!/bin/sh
folder=${PACKED:-$HOME}/packed
[ -d "$folder" ] || { mkdir -p "$folder" && echo "unpacked by $1" >"$folder/code"; }
cat "$folder/code"
"""
needs_bwrap = pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")


@pytest.fixture
def program(tmp_path):
    (path := tmp_path / "packed").write_text(SCRIPT)
    os.chmod(path, 0o755)
    return Program(str(path), unpacks_to="PACKED")


def outputs(environment, program, *scripts):
    with contextlib.closing(environment.prepare([program], print)) as provider:
        for script in scripts:
            with contextlib.closing(provider.open()) as sandbox:
                yield sandbox.exec(Command(["sh", "-c", script, program.name])).stdout.decode()


@pytest.mark.parametrize(
    "environment",
    [
        pytest.param(lambda: Bubblewrap(type="bubblewrap"), marks=needs_bwrap),
        pytest.param(in_docker, marks=needs_docker),
    ],
)
def test_a_trial_cannot_change_what_the_next_runs(environment, program):
    spoil = '"$0" trial; echo spoilt >"$PACKED/packed/code"'
    assert list(outputs(environment(), program, spoil, '"$0" trial')) == ["unpacked by --version\n"] * 2


def test_the_bare_host_shares_it_unless_the_suite_names_a_folder(program, tmp_path):
    assert list(outputs(NoSandbox(type="none"), program, '"$0" trial')) == ["unpacked by --version\n"]
    own = NoSandbox(type="none", env={"PACKED": str(tmp_path / "own")})
    assert list(outputs(own, program, '"$0" trial')) == ["unpacked by trial\n"]


def test_a_wrapper_that_prints_first_is_not_cut_short(program):
    Path(program.name).write_text(SCRIPT.replace("\n", "\necho Banner; sleep 0.2; echo More\n", 1))
    assert list(outputs(NoSandbox(type="none"), program, '"$0" trial')) == ["Banner\nMore\nunpacked by --version\n"]
