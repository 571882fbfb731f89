"""What an agent made, as the page shows it and as it lies on disk."""

import base64
import json
import shutil
import socket
from dataclasses import replace

import pytest

from skilled.contract.evidence import Evidence
from skilled.contract.tree import File, Tree
from skilled.testing.results import row
from skilled_plugins.previews import documents as reading
from skilled_plugins.renderers.html import Html, one_file
from support import documents
from support.browser import accessibility_faults, expect, listed, opened, widest_part
from support.project import SKILL_MD, Project, rules, says
from support.reports import single

KEY = "sk-test-0123456789abcdefghij"
LONG = "".join(f"option_{number} = {number}  # As it has always been.\n" for number in range(1200))
AGENT = """
    import shutil
    is_old = "Say hello" in Path("SKILL.md").read_text()
    settings = Path("settings.py")
    settings.write_text(settings.read_text().replace("option_600 = 600", "option_600 = zebra"))
    shutil.copytree({made!r}, ".", dirs_exist_ok=True)
    Path("a-first.txt").write_text("first\\n" * 9) if is_old else os.remove("gone.txt")
    Path("key.txt").write_text(os.environ["SERVICE_API_KEY"])
    os.symlink("/etc/hostname", "link.txt")
    call = {{"role": "tool_call", "tool_call": {{"name": "Bash", "arguments": {{"command": "ls -la"}}}}}}
    answer("**hello**" if is_old else "bye", transcript=[call], input_tokens=1200, cost_usd=0.25)
"""


def made_files():
    return {
        "notes.md": b"# Plan\n\n![chart](pictures/chart.png)\n",
        "pictures/chart.png": documents.png(),
        "logo.svg": b'<svg xmlns="http://www.w3.org/2000/svg" width="40" height="30"/>',
        "data.csv": b"region;sales\nNorth;12,5\n",
        "index.html": b'<link rel="stylesheet" href="s.css"><h1>Shop</h1><img src="pictures/chart.png" alt="chart">',
        "s.css": b"h1 { color: rgb(1, 2, 3) }",
        **{f"a.{name}": getattr(documents, name)() for name in ("xlsx", "docx", "pptx", "pdf")},
        "blob.bin": bytes(range(256)),
        "Response.md": b"the agent's own",
        "workspace/x.txt": b"x",
        **dict.fromkeys(("node_modules/a/index.js", "env/pyvenv.cfg", "env/lib/b.py", ".git/config"), b"bulk"),
    }


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    """A Skill that was tested against its earlier self, with a label on the failed check."""
    project = Project(tmp_path_factory.mktemp("p"))
    for name, content in made_files().items():
        project.write(f"../made/{name}", content)
    project.write("evals/fixtures/p/settings.py", f"{LONG}key = '{KEY}'\n")
    project.write("evals/fixtures/p/gone.txt", "gone")
    project.suite(
        project.python_agent(AGENT.format(made=str(project.base / "made"))),
        environment={"pass_env": ["SERVICE_API_KEY"]},
    )
    judges = [{"id": "words", **rules(says("hello"))}, {"id": "files", **rules({"files_exist": ["a.pdf"]})}]
    project.case("greets", "say hi", context={"repo_fixture": "evals/fixtures/p"}, judges=judges)
    shutil.copytree(project.root, project.base / "old")
    project.write("SKILL.md", SKILL_MD.replace("Say hello", "Say goodbye"))
    project.run("--against", "../old", "--max-trials", "3", env={"SERVICE_API_KEY": KEY})
    project.skilled(
        "label", project.iteration() / "greets/new/1", "hello", "--disagree", "-m", "Bye will do.", expect=0
    )
    project.skilled("report", project.iteration(), "--format", "html", expect=0)
    return project


def file_in(place, path):
    file = place.locator(".file").filter(has=place.page.locator(f"code:text-is('{path}')")).last
    file.evaluate("file => { file.open = true }")
    return file


def with_files(files, **fields):
    evidence = Evidence(written=Tree({path: File(data) for path, data in files.items()}))
    return replace(single(row("one", **fields)), evidence=lambda _: evidence)


@pytest.mark.ci
def test_the_files_are_saved_where_people_and_skill_creators_viewer_look(edited):
    trial = edited.iteration() / "greets/new/1"
    found = {str(path.relative_to(trial / "outputs")) for path in (trial / "outputs").rglob("*") if not path.is_dir()}
    assert found == {
        *("response.md", "transcript.json", "2-Response.md", "2-workspace/x.txt", "workspace--x.txt"),
        *("settings.py", "key.txt", "notes.md", "logo.svg", "data.csv", "index.html", "s.css", "blob.bin"),
        *("a.xlsx", "a.docx", "a.pptx", "a.pdf", "pictures/chart.png", "pictures--chart.png"),
    }
    assert (trial / "outputs/response.md").read_text() == "bye"
    assert (trial / "outputs/pictures--chart.png").read_bytes() == documents.png()
    assert json.loads((trial / "eval_metadata.json").read_bytes())["prompt"] == "say hi"
    assert KEY.encode() not in edited.stored_bytes()
    assert base64.b64encode(KEY.encode()[:-1]) not in edited.stored_bytes()


def test_edits_are_diffs_and_checks_come_once_with_a_persons_label(show, edited):
    page = show(edited.iteration() / "report.html")
    expect(page.locator("#skill-change :is(del, ins) b")).to_have_text(["hello", "goodbye"])
    page.get_by_role("searchbox").fill("= zebra")
    assert listed(page) == ["greets"]
    after = opened(page, "greets").locator(".panel").last
    diff = file_in(after, "settings.py").locator(".diff")
    expect(diff.locator("ins[data-n='601'] b")).to_have_text("zebra")
    expect(diff.locator("small")).to_have_text(["597 unchanged lines", "597 unchanged lines"])
    expect(after.locator(".check .state")).to_have_text(["failed", "passed"])
    for text in ('Expected the response contains "hello"', "Found", "Labelled pass", "Bye will do."):
        expect(after.locator(".check.failed[data-judge=words]")).to_contain_text(text)
    for text in ("say hi", "command: ls -la", "1,200 in", "$0.25", "deletedgone.txt", "Not listed: 4 files in folders"):
        expect(after).to_contain_text(text)


def test_two_sides_stay_level_and_labelled(show, edited):
    page = show(edited.iteration() / "report.html", "#case=greets")
    for part in ("h4:text-is('Answer')", "h4:text-is('Conversation')", ".file:has(code:text-is('data.csv'))"):
        before, after = (each.bounding_box()["y"] for each in page.locator(part).all())
        assert before == pytest.approx(after, abs=3)
    page.locator(".step").last.scroll_into_view_if_needed()
    expect(page.get_by_role("heading", name="Prompt").first).not_to_be_in_viewport()
    for side in ("Before", "After"):
        expect(page.get_by_role("heading", name=side)).to_be_in_viewport()


def test_each_kind_of_file_is_shown_as_a_person_would_view_it(show, edited):
    page = show(edited.iteration() / "report.html", "#case=greets")
    after = page.locator(".panel").last
    expect(page.locator(".answer strong")).to_have_text("hello")
    for path, width in (("notes.md", 120), ("pictures/chart.png", 120), ("logo.svg", 40), ("a.pdf", 1400)):
        expect(file_in(after, path).locator("img")).to_have_js_property("naturalWidth", width)
    parts = {
        "data.csv": ("td", "12,5"),
        "a.xlsx": ("td", "$1,234.50"),
        "a.docx": ("b", "strong"),
        "a.pptx": (".h1", "Roadmap"),
    }
    for path, (tag, text) in parts.items():
        expect(file_in(after, path).locator(tag).filter(has_text=text)).to_be_visible()
    frame = file_in(after, "index.html").frame_locator("iframe")
    expect(frame.locator("h1")).to_have_css("color", "rgb(1, 2, 3)")
    expect(frame.locator("img")).to_have_js_property("naturalWidth", 120)
    (notes := file_in(after, "notes.md")).get_by_role("button", name="Source").click()
    expect(notes.get_by_text("# Plan")).to_be_visible()
    with page.expect_download() as download:
        file_in(after, "blob.bin").get_by_role("link").click()
    assert (download.value.suggested_filename, download.value.path().read_bytes()) == ("blob.bin", bytes(range(256)))
    page.set_viewport_size({"width": 320, "height": 700})
    page.emulate_media(color_scheme="dark")
    assert widest_part(page) <= 320
    assert accessibility_faults(page) == []


def test_compare_shows_what_changed_in_the_skill(project):
    project.suite()
    project.case("a", expect={"must_contain": "hello"})
    project.run(expect=0)
    project.write("SKILL.md", SKILL_MD.replace("Say hello", "Say goodbye"))
    project.run(expect=0)
    page = project.skilled("compare", project.iteration(1), project.iteration(2), "--format", "html", expect=0).out
    assert "Say <b>hello</b>.</del>" in page and "Say <b>goodbye</b>.</ins>" in page


@pytest.mark.parametrize("browser", [["chromium"]], ids=["with a PDF viewer"], indirect=True)
def test_nothing_that_an_agent_made_runs_fetches_or_reaches_the_page(show):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/x"
        script = f"top.document.title = document.title = 'reached'; fetch('{url}'); alert(1)"
        html = f"""<base href="{url}"><meta http-equiv="refresh" content="0;url={url}"><script>{script}</script>
            <link rel="preconnect" href="{url}"><link rel="stylesheet" href="{url}"><script src="{url}"></script>
            <style>@import "{url}"; body {{ background: url({url}) }} .headline {{ display: none }}</style>
            <img src="{url}" srcset="{url} 2x" onerror="{script}"><iframe src="{url}"></iframe><embed src="{url}">
            <a href="{url}" target="_top" ping="{url}">go</a><a href="javascript:{script}">go</a><p id="search">
            <form action="{url}"><button>go</button></form><video src="{url}" poster="{url}"></video>
            <svg><image href="{url}"/><use href="{url}#a"/><a href="{url}"><text y="20">go</text></a></svg>"""
        svg = f'<svg xmlns="http://www.w3.org/2000/svg"><image href="{url}"/><script>{script}</script></svg>'
        markdown = f"[go]({url}) <{url}> [go](javascript:alert(1)) ![a]({url})\n\n{html}"
        pdf = documents.pdf(catalog=f"/OpenAction << /S /URI /URI ({url}) >>")
        texts = {"a.html": html, "a.svg": svg, "a.md": markdown, "a.csv": html, "a.png": html, "a.js": script}
        files = {"a.pdf": pdf} | {name: text.encode() for name, text in texts.items()}
        page = show(with_files(files, response=markdown), "#case=one", noisy=True)
        title, address = page.title(), page.url
        for name in files:
            file_in(page.locator(".panel"), name).scroll_into_view_if_needed()
        frame = page.frame_locator("iframe").get_by_text("go", exact=True)
        expect(frame).to_have_count(4)
        for link in (*frame.all(), *page.locator(".prose u").all()):
            link.click()
        assert (page.title(), page.url) == (title, address) and title != "reached"
        expect(page.locator(".headline")).to_be_visible()
        # The first connection to arrive is this one, which also shows that the browser could have made others.
        page.context.browser.new_page().evaluate(f"void fetch('{url}-control', {{mode: 'no-cors'}})")
        server.settimeout(30)
        with server.accept()[0] as first:
            first.settimeout(30)
            assert b"/x-control" in first.recv(100)


def test_a_document_that_cannot_be_read_is_a_download_with_the_reason(show, monkeypatch):
    monkeypatch.setitem(reading.LIBRARIES, "docx", "not_installed")
    case = opened(show(with_files({"b.docx": b"any", "b.xlsx": b"damaged"})), "one")
    expect(file_in(case, "b.docx")).to_contain_text("pip install 'skilled-eval[documents]'")
    expect(file_in(case, "b.xlsx")).to_contain_text("not a valid xlsx file")
    expect(case.get_by_role("link", name="Download")).to_have_count(2)


def test_files_cannot_make_the_page_large(monkeypatch):
    monkeypatch.setattr(one_file, "PAGE_CHARACTERS", 300_000)
    monkeypatch.setattr(one_file, "PAGE_FILE_BYTES", 200_000)
    kinds = {"png": b"\0" * 50_000, "csv": b",x" * 40_000, "md": b"<" * 80_000, "py": b"1+\n" * 30_000}

    def evidence(trial):
        files = {f"{n}.{kind}": File(data + trial.case_id.encode()) for kind, data in kinds.items() for n in range(5)}
        return Evidence(written=Tree(files))

    written = Html().render(replace(single(*(row(f"case-{n}") for n in range(20))), evidence=evidence))
    assert len(written) < 700_000
    assert "no room for all of it" in written


def test_a_repositorys_page_leads_to_each_failure(show, project):
    project.suite()
    project.case("day #1", expect={"must_contain": "goodbye"})
    for name in ("greeter", "other"):
        shutil.copytree(project.root, folder := project.base / "kit" / name)
        (folder / "SKILL.md").write_text(SKILL_MD.replace("greeter", name))
    project.run("../kit", "--format", "html", expect=1)
    page = show(project.base / "kit/skilled-workspace/report.html")
    expect(page.locator("h1")).to_contain_text("2 of 2 Skills need attention")
    assert accessibility_faults(page) == []
    page.get_by_role("link", name="day #1").last.click()
    expect(page.locator(".name")).to_contain_text("other")
    expect(page.locator(".case[open] .check.failed")).to_contain_text("goodbye")
