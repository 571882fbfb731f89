"""Set-up steps that install from the Skill's or a case's own list of packages, with no network."""

import io
import json
import os
import shutil
import tarfile
import zipfile

import pytest

from support.containers import BUSYBOX, needs_bubblewrap, needs_docker
from support.repositories import commit

PIP = "python3 -m pip install -q --no-index --no-compile --find-links wheels --target ~/lib -r requirements.txt"


def wheel(version):
    archive, about = io.BytesIO(), f"word-{version}.dist-info"
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("word.py", f"print('word {version}')")
        files.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: word\nVersion: {version}\n")
        files.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        files.writestr(f"{about}/RECORD", "")
    return archive.getvalue()


def npm_package():
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as files:
        for name, text in {
            "package.json": '{"name": "word", "version": "1.0.0"}',
            "index.js": "console.log('ahoy')",
        }.items():
            (member := tarfile.TarInfo(f"package/{name}")).size = len(text)
            files.addfile(member, io.BytesIO(text.encode()))
    return archive.getvalue()


@needs_bubblewrap
@pytest.mark.slow
def test_pip_installs_the_skills_requirements_and_a_baseline_sees_nothing_of_it(project):
    project.write("requirements.txt", "word==1\n")
    project.write("evals/wheels/word-1-py3-none-any.whl", wheel(1))
    steps = [{"run": PIP, "files": ["requirements.txt", "evals/wheels"]}]
    project.suite(project.shell_agent("python3 ~/lib/word.py; ls -A"), "bubblewrap", environment={"setup_steps": steps})
    project.case("a", expect={"must_contain": ["word 1"]})
    project.run("--baseline", expect=0)
    assert project.rows(configuration="without_skill")["a"]["response"].split() == ["word", "1", "inputs"]


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_npm_installs_a_cases_own_packages(project):
    project.write("evals/app/package.json", json.dumps({"dependencies": {"word": "file:word.tgz"}}))
    project.write("evals/app/word.tgz", npm_package())
    step = {"run": "npm install --offline --no-audit --no-update-notifier", "case_files": ["package.json", "word.tgz"]}
    agent = project.shell_agent("node node_modules/word 2>/dev/null || echo none")
    project.suite(agent, environment={"setup_steps": [step]})
    project.case("with", context={"repo_fixture": "evals/app"}, expect={"must_contain": ["ahoy"]})
    project.case("without", expect={"must_contain": ["none"]})
    project.run(expect=0)


@needs_docker
@pytest.mark.slow
def test_docker_builds_a_step_in_once_for_each_version_of_its_files(project):
    project.env["DOCKER_HOST"] = os.environ["DOCKER_HOST"]
    steps = [
        {"run": f"cp requirements.txt ~/installed # {os.urandom(4).hex()}", "files": "requirements.txt"},
        {"run": "cat own.txt >>~/installed", "case_files": "own.txt"},
    ]
    project.suite(
        project.shell_agent("cat ~/installed"), "docker", environment={"image": BUSYBOX, "setup_steps": steps}
    )
    project.case("a", context={"files": {"own.txt": "own"}}, expect={"must_contain": ["own"]})
    seen = []
    for text in ("one", "one", "two"):
        project.write("requirements.txt", f"{text} ")
        seen.append(("into an image" in project.run(expect=0).err, project.rows()["a"]["response"]))
    assert seen == [(True, "one own"), (False, "one own"), (True, "two own")]


def test_an_earlier_version_is_set_up_from_its_own_requirements(project):
    steps = [{"run": "cp requirements.txt ~/installed", "files": "scripts/requirements.txt"}]
    project.suite(project.shell_agent("cat ~/installed"), environment={"setup_steps": steps})
    project.case("a", expect={"must_contain": ["good"]})
    project.write("scripts/requirements.txt", "good")
    commit(project.root)
    project.write("scripts/requirements.txt", "bad")
    assert "Regressed" in project.run("--against", "HEAD", expect=1).out


def test_a_step_cannot_be_given_the_skill_itself_or_a_file_that_is_missing(project):
    project.case("a")
    for path, message in {"SKILL.md": "a baseline runs too", "gone.txt": "'gone.txt' does not exist"}.items():
        project.suite(environment={"setup_steps": [{"run": "true", "files": path}]})
        assert message in project.skilled("validate", expect=1).text
    project.suite(environment={"setup_steps": [{"run": "pip install -r requirements.txt"}]})
    assert "with no requirements.txt. Name it under the step's 'files'" in project.skilled("validate", expect=0).text
    project.suite(environment={"setup_steps": [{"run": "npm ci", "case_files": ["./package.json", "."]}]})
    assert "none of these cases has package.json or ., so `npm ci`" in project.skilled("validate", expect=0).text
