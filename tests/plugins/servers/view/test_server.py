"""Who may ask, what stays out of reach, and runs that are old, killed or damaged."""

import html
import json
import os
import re
import shutil
import socket

import psutil
import pytest
from starlette.testclient import TestClient

from skilled.errors import SkilledError
from skilled.plugin.locks import locked
from skilled_plugins.servers.view import catalog, open_report, search
from skilled_plugins.servers.view.app import make_app
from skilled_plugins.servers.view.folder import ViewedFolder
from skilled_plugins.servers.view.guard import AccessToken
from skilled_plugins.servers.view.site import Site
from support.project import REPOSITORY, Project, rules, says, wait_for
from support.viewing import viewing

RUN = "greeter-workspace/iteration-1"
TRIAL = {"run": RUN, "case": "a", "side": 0, "number": 0}
AGREE = {"check": 0, "opinion": "agree"}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("p"))
    project.suite(project.shell_agent("echo private-file > made.txt; echo private-reply"))
    project.case("a", judge=rules(says("private")))
    project.run(expect=0)
    return project


@pytest.fixture
def copies(ran, tmp_path):
    """The folder to view, and a twin of it that must stay out of reach."""
    for name in ("greeter", "greeter-workspace"):
        for top in ("inside", "outside"):
            shutil.copytree(ran.base / name, tmp_path / top / name)
    return tmp_path / "inside", tmp_path / "outside"


@pytest.fixture(autouse=True)
def search_at_each_request(monkeypatch):
    monkeypatch.setattr(catalog, "PAUSE_BETWEEN_SEARCHES", 0)


def app_for(folder):
    """The app in this process, with no socket."""
    access = AccessToken(8000)
    return TestClient(make_app(Site(ViewedFolder(folder.resolve()), access.files_path), access), access.address())


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_it_answers_only_its_own_pages_on_loopback_with_the_token(ran, tmp_path):
    opener = ran.write(
        "../browser", f'#!/bin/sh\necho "$1" > {tmp_path}/new; mv {tmp_path}/new {tmp_path}/opened', 0o755
    )
    with viewing(ran, env={"BROWSER": str(opener)}, real=True) as client:
        port, token = client.base_url.port, client.base_url.path.strip("/")
        own = f"http://127.0.0.1:{port}"
        listeners = [each.laddr for child in psutil.Process().children() for each in child.net_connections()]
        assert [each.ip for each in set(listeners) if each.port == port] == ["127.0.0.1"]

        wait_for((tmp_path / "opened").exists)
        assert token not in (launch := (tmp_path / "opened").read_text().strip())
        assert client.get(launch).headers["location"] == f"/{token}/" and client.get(launch).status_code == 403

        page = client.get("run", params={"name": RUN})
        assert (page.headers["referrer-policy"], page.headers["x-frame-options"]) == ("no-referrer", "DENY")
        assert "set-cookie" not in page.headers
        files = re.search(r'data-files="(.+?)"', page.text)[1]
        for path in ("/", "/run?name=" + RUN, f"/{token[:-1]}/", "/%C3%A9/", f"{files}run?name={RUN}", files):
            refusal = client.get(own + path, headers={"sec-fetch-dest": "document"})
            assert refusal.status_code in (400, 403, 404) and token not in refusal.text and "<" not in refusal.text
        for headers in (
            {"host": f"example.test:{port}"},
            {"host": "127.0.0.1:1"},
            {"origin": "http://127.0.0.1:1"},
            {"origin": "null"},
            {"sec-fetch-site": "same-site", "sec-fetch-dest": "iframe"},
        ):
            assert client.get("", headers=headers).status_code == 403
            assert client.post("label", params=TRIAL, json=AGREE, headers=headers).status_code == 403
        link = {"host": f"localhost:{port}", "sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}
        assert client.get("", headers=link).status_code == 200
        assert not (ran.root / "evals/labels.jsonl").exists()


def test_a_port_that_is_taken_and_a_folder_that_is_not_there_are_errors(ran):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot listen on port" in ran.skilled("view", "--port", taken.getsockname()[1], expect=1).err
    assert "does not exist" in ran.skilled("view", "nowhere", expect=1).err


def test_a_name_is_never_used_as_a_path(copies):
    inside, outside = copies
    (inside / "linked").symlink_to(outside / "greeter-workspace")
    (inside / "greeter-workspace/iteration-2").symlink_to(outside / RUN)
    app = app_for(inside)
    assert app.get("run", params={"name": f"inside/{RUN}"}).status_code == 200
    for name in (
        f"outside/{RUN}",
        f"inside/../outside/{RUN}",
        outside / RUN,
        "inside/linked/iteration-1",
        "\0",
        f"inside/{RUN[:-1]}2",
    ):
        for page in ("run", "live", "activity", "repository", "skill"):
            assert app.get(page, params={"name": str(name)}).status_code == 404
    shutil.rmtree(inside / "greeter-workspace")
    (inside / "greeter-workspace").symlink_to(outside / "greeter-workspace")
    assert "There are no runs here yet" in (home := app_for(inside / "greeter").get("").text)
    assert "greeter-workspace</b>: It is a link" in home


@pytest.mark.parametrize(
    "path",
    [
        "result.json",
        "_store",
        "_store/trials.jsonl",
        "_store/activity.jsonl",
        "a",
        "a/with_skill/outputs",
        "a/with_skill/changes.tar",
    ],
)
def test_a_link_in_a_run_is_not_followed(copies, path):
    inside, outside = copies
    (inside / RUN / path).rename(inside / "moved")
    (inside / RUN / path).symlink_to(outside / RUN / path)
    app = app_for(inside / "greeter")
    assert "is a link" in (answer := app.get("trial", params=TRIAL).text) and "private-file" not in answer
    app.get("index", params=TRIAL)
    assert "private-file" not in app.get("search", params=TRIAL | {"word": "private-f"}).text


def test_paths_that_a_stored_run_names_stay_inside(copies):
    inside, outside = copies
    journal, away = inside / RUN / "_store/trials.jsonl", f"../../../outside/{RUN}"
    assert "private-file" in app_for(inside / "greeter").get("trial", params=TRIAL).text
    original = journal.read_text()
    for old, new in [
        ('{"case_id":"a","slot"', f'{{"case_id":"{away}/a","slot"'),
        ('"changes.tar"', f'"../../{away}/result.json"'),
    ]:
        edit(journal, old, new)
        answer = app_for(inside / "greeter").get("trial", params=TRIAL).text
        assert "names a file outside itself" in answer and "private-file" not in answer
        journal.write_text(original)

    assert app_for(outside / "greeter").post("label", params=TRIAL, json=AGREE | {"note": "elsewhere"}).is_success
    theirs = (outside / "greeter/evals/labels.jsonl").read_bytes()

    def keeps_out():
        app = app_for(inside / "greeter")
        page = app.get("run", params={"name": RUN}).text
        assert (
            "Checks cannot be labelled here" in page and "elsewhere" not in page + app.get("trial", params=TRIAL).text
        )
        assert app.post("label", params=TRIAL, json=AGREE).status_code == 400
        assert (outside / "greeter/evals/labels.jsonl").read_bytes() == theirs

    (inside / "greeter/evals/labels.jsonl").symlink_to(outside / "greeter/evals/labels.jsonl")
    keeps_out()
    edit(inside / RUN / "_store/run.json", '"../../greeter/evals', '"../../../outside/greeter/evals')
    keeps_out()


def test_labels_follow_a_usual_output_folder_to_its_skill(copies):
    inside, _ = copies
    assert app_for(inside / "greeter-workspace").post("label", params=TRIAL, json=AGREE).is_success
    assert app_for(inside / RUN).post("label", params=TRIAL | {"run": "iteration-1"}, json=AGREE).is_success
    assert len((inside / "greeter/evals/labels.jsonl").read_text().splitlines()) == 2
    refusal = app_for((inside / "greeter-workspace").rename(inside / "results")).post(
        "label", params=TRIAL | {"run": "results/iteration-1"}, json=AGREE
    )
    assert "View a folder that holds both the Skill and these results" in refusal.text


def test_a_filtered_run_that_passed_is_not_shown_as_a_skill_that_passes(project):
    project.suite(project.python_agent("answer('hi', skills_used=['greeter'])"))
    project.case("good")
    project.case("bad", judge=rules(says("never")))
    project.write("evals/cases/fires.yaml", {"input": {"prompt": "hi"}, "should_trigger": True})
    assert "Not run (trigger tests): fires" in project.run("--max-trials=1", "--parallelism=1").out
    project.run("--include-case-name=good", expect=0)
    page = app_for(project.root).get("").text
    assert ">filtered</span>" in page and ">passed</span>" not in page and "<small>trigger test</small>" in page


def test_a_bad_request_is_told_why(copies):
    app = app_for(copies[0] / "greeter")
    for answer, why in [
        (app.get("run"), "lacks 'name'"),
        (app.get("trial", params=TRIAL | {"side": "-1"}), "'side' in the address should be a whole number"),
        (app.get("trial", params=TRIAL | {"number": 1}), "no such trial"),
        (app.get("skill", params={"name": "greeter", "case": "b"}), "no stored trial of a case 'b'"),
        (app.post("label", params=TRIAL, content=b"{"), "not a label"),
        (app.post("label", params=TRIAL, json=AGREE | {"check": 9}), "no such check"),
        (app.post("label", params=TRIAL, json=AGREE | {"note": "x" * 10_001}), "limit of 10,000 characters"),
    ]:
        assert answer.is_client_error and why in answer.text


def test_a_page_keeps_the_run_that_it_showed_or_is_told_to_reload(copies, monkeypatch):
    monkeypatch.setattr(open_report, "MOST_OPEN", 1)
    app = app_for(copies[0] / "greeter")
    version = re.search(r"version=(\w+)", app.get("run", params={"name": RUN}).text)[1]
    edit(copies[0] / RUN / "result.json", "private-reply", "a newer reply")
    assert "private-reply" in app.get("trial", params=TRIAL | {"version": version}).text
    assert "a newer reply" in app.get("trial", params=TRIAL).text
    assert "Reload it" in app.get("trial", params=TRIAL | {"version": version}).text


def test_a_run_that_is_killed_is_no_longer_said_to_be_running(copies):
    folder, name = copies[0] / RUN, {"name": RUN}
    (folder / "result.json").unlink()
    (folder / "_store/trials.jsonl").write_text("")
    app = app_for(copies[0] / "greeter")
    with locked(folder / "_store/trials.jsonl"):
        assert app.get("activity", params=name).json()["state"] == "running" and "is running now" in app.get("").text
    assert app.get("activity", params=name).json()["state"] == "unfinished"
    assert "is running now" not in (home := app.get("").text) and "It is unfinished" in home
    assert "it did not finish" in app.get("run", params=name).text


def test_a_search_says_what_it_has_not_read(copies, monkeypatch):
    def found(app):
        answer = app.get("search", params=TRIAL | {"word": ["private-reply", "private-file"]}).json()
        return answer["hits"][0][3], answer["progress"]

    app = app_for(copies[0] / "greeter")
    assert found(app) == (["private-reply"], {"read": 0, "total": 1, "leftOut": 0})
    app.get("index", params=TRIAL)
    assert found(app) == (["private-reply", "private-file"], {"read": 1, "total": 1, "leftOut": 0})
    monkeypatch.setattr(search, "MOST_CHARACTERS", 5)
    assert app_for(copies[0] / "greeter").get("index", params=TRIAL).json()["leftOut"] == 1


def test_every_link_opens_in_old_killed_and_damaged_runs(tmp_path):
    top = tmp_path / "all"
    for name in ("format-1", "format-2"):
        shutil.copytree(REPOSITORY / "tests/fixtures" / name, top / name)
    damaged = [shutil.copytree(top / "format-2/results/iteration-1", top / f"bad/iteration-{n}") for n in (1, 2, 3, 4)]
    (damaged[0] / "_store/run.json").write_text("{")
    shutil.rmtree(damaged[1] / "_store")
    (damaged[2] / "_store/trials.jsonl").unlink()
    os.mkfifo(damaged[2] / "_store/trials.jsonl")
    (damaged[3] / "result.json").write_text("")
    (top / "result.json").write_text("Not ours.")
    app = app_for(top)
    home = app.get("").text
    assert "iteration-1</b>" in home and "no record of its run" in home and "special file" in home

    pages, pending = {}, [""]
    while pending:
        if (link := pending.pop()) not in pages and "case=" not in link:
            pages[link] = app.get(link)
            pending += map(html.unescape, re.findall(r'href="(\w+\?[^"#]+)', pages[link].text))
    refused = {link: page.text for link, page in pages.items() if not page.is_success}
    assert refused and all("bad/iteration-4" in why and "it is empty" in why for why in refused.values())
    assert "This run is incomplete" in pages["run?name=all/format-1/killed/iteration-1"].text
    assert pages["run?name=all/bad/iteration-2"].is_success
    for name in ("format-1/against", "format-1/baseline", "format-1/killed", "format-2/matrix"):
        trial = TRIAL | {"run": f"all/{name}/iteration-1"}
        assert "<h4>Answer</h4>" in (answer := json.loads(app.get("trial", params=trial).text)["html"])
        assert "could not be read" not in answer and app.get("index", params=trial).json()["leftOut"] == 0


def test_labels_are_not_written_through_a_linked_evals_folder(tmp_path):
    for folder in ("skill", "outside"):
        (tmp_path / folder).mkdir()
    (tmp_path / "skill/SKILL.md").write_text("---\nname: skill\ndescription: d\n---\n")
    (tmp_path / "skill/evals").symlink_to(tmp_path / "outside")
    with pytest.raises(SkilledError, match="outside the folder"):
        ViewedFolder(tmp_path / "skill").labels_file(tmp_path / "skill/eval.yaml")
