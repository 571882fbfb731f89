"""The app in Chromium, through the installed command."""

import json
import os
import re
import shutil
import socket
from contextlib import contextmanager

import pytest

from support import documents
from support.agents import ScriptedModel, each_conversation, needs_codex
from support.browser import accessibility_faults, chromium, expect, listed, opened, widest_part
from support.machine import with_lister
from support.project import REPOSITORY, SKILL_MD, Project, finish, rules, says
from support.repositories import commit
from support.viewing import viewing

AGENT = """
    import shutil
    is_old = "Say hello" in Path("SKILL.md").read_text()
    if case_id == "draws":
        shutil.copytree({made!r}, ".", dirs_exist_ok=True)
    call = {{"role": "tool_call", "tool_call": {{"name": "Bash", "arguments": {{"command": f"{{case_id}}-call"}}}}}}
    answer(f"{{'hello' if is_old or case_id != 'greets' else 'bye'}} {{case_id}}-reply", transcript=[call])
"""
RUN = "run?name=greeter-workspace/iteration-"


@pytest.fixture(scope="module")
def browser():
    yield from chromium()


@pytest.fixture(scope="module")
def trap():
    """A server of the test's own, which the agent's files try to reach."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        yield listener


@pytest.fixture(scope="module")
def history(tmp_path_factory, trap):
    """A run that passes, and after an edit and a commit, one of two iterations in which `greets` fails."""
    project, there = with_lister(Project(tmp_path_factory.mktemp("p"))), f"http://127.0.0.1:{trap.getsockname()[1]}"
    active = f'<script>fetch("{there}/" + location); alert(1)</script><image href="{there}/a.png"/>'
    project.write("../made/a.svg", f'<svg xmlns="http://www.w3.org/2000/svg" width="40" height="30">{active}</svg>')
    project.write("../made/b.html", f'<h1>Shop</h1>{active}<img src="{there}/b.png">')
    project.write("../made/c.png", documents.png())
    project.write("../made/notes.txt", "It has a Zebra crossing.")
    project.suite(project.python_agent(AGENT.format(made=str(project.base / "made"))))
    model = {"id": "model", "type": "agent_judge", "engine": "lister", "criteria": ["It is polite"]}
    project.case("greets", expect={"must_contain": ["reply"]}, judges=[{"id": "text", **rules(says("hello"))}, model])
    project.case("draws", judge=rules(says("hello")))
    project.commits = [commit(project.root)]
    project.run(expect=0)
    project.write("SKILL.md", SKILL_MD.replace("Say hello", "Say goodbye"))
    project.commits.append(commit(project.root))
    project.run("--iteration", "2", expect=1)
    return project


@pytest.fixture(scope="module")
def address(history):
    with viewing(history) as client:
        yield str(client.base_url)


@contextmanager
def tab_at(browser, address):
    """A page that must raise nothing, and ask nothing of any other server."""
    incidents, origin = [], re.match(r"http://[^/]+/", address)[0]
    with browser.new_page() as page:
        page.on("request", lambda request: request.url.startswith(origin) or incidents.append(request.url))
        for event in ("pageerror", "dialog", "popup"):
            page.on(event, lambda incident: incidents.append(incident))
        page.goto(address)
        yield page
    assert incidents == []


@pytest.fixture
def page(browser, address):
    with tab_at(browser, address) as page:
        yield page


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def fits_and_is_accessible(page):
    page.set_viewport_size({"width": 320, "height": 700})
    width, faults = widest_part(page), accessibility_faults(page)
    page.set_viewport_size({"width": 1280, "height": 720})
    assert (width, faults) == (320, [])


def test_the_keyboard_leads_from_the_history_to_a_case_and_to_a_comparison(page, history):
    newer, older = page.locator("#runs .line").all_inner_texts()
    assert re.search(r"failed\s+iteration-2 to 3.*2 of 4\s+The Skill changed: SKILL.md", newer, re.DOTALL)
    assert history.commits[1][:7] in newer and history.commits[0][:7] in older and "2 of 2" in older
    assert page.locator(".plot circle").evaluate_all("all => all.map((one) => one.getAttribute('cy'))") == [
        "0.0%",
        "50.0%",
    ]
    assert page.locator(".plot > a").evaluate_all("all => all.map((one) => one.className)") == ["", "edit"]
    fits_and_is_accessible(page)

    press(page, "/", *"gree", "Enter")
    expect(page.locator("h1")).to_have_text("greets")
    assert page.locator("#runs .label").all_inner_texts() == ["failed", "passed"]
    page.go_back()
    expect(page.locator("#grid .line")).to_have_text(["greets"])
    page.go_forward()

    page.wait_for_load_state()
    press(page, "j", "c")
    expect(page.locator(".case[open] .assistant")).to_have_text(["hello greets-reply", "bye greets-reply"])
    assert page.locator("#skill-change ins").inner_text() == "Say goodbye."
    fits_and_is_accessible(page)
    press(page, "h")
    expect(page.locator("h1")).to_have_text("greets")
    page.wait_for_load_state()
    press(page, "u")
    expect(page.locator("h1")).to_have_text("greeter")

    page.goto(f"{page.url}&runs=1&cases=1")
    for noun, place in [("runs", "#runs"), ("cases", "#grid")]:
        page.get_by_role("link", name=f"Show more {noun}").click()
        expect(page.locator(f"{place} .line").nth(1).locator("a").first).to_be_focused()
    page.get_by_label("Before").select_option(index=0)
    page.get_by_label("After").select_option(index=1)
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("#skill-change ins")).to_have_text("Say hello.")


def test_a_search_finds_work_that_was_never_opened_and_the_address_keeps_it(page, address):
    page.goto(f"{address}{RUN}3")
    for word, case in [
        ("GREETS-reply", "greets"),
        ("zebra", "draws"),
        ("greets-call", "greets"),
        ("notes.txt", "draws"),
    ]:
        page.locator("#search").fill(word)
        expect(page.locator(".case:visible .around")).to_contain_text([word], ignore_case=True)
        assert listed(page) == [case]
    press(page, "Enter")
    expect(page.locator(".case[open] .file").first).to_be_visible()
    press(page, "]")
    page.reload()
    expect(page.locator(".case[open] .tabs [aria-pressed=true]")).to_have_accessible_name("Trial 2: passed")
    assert page.url.endswith("#q=notes.txt&case=draws&trial=2")


def test_cases_past_the_first_hundred_are_fetched_when_they_are_wanted(page, history):
    rows = [{"case_id": f"c{n}", "title": f"<i>{n}th", "status": "PASS", "response": f"said{n}."} for n in range(250)]
    history.write("../greeter-workspace/of-another-tool/iteration-1/result.json", json.dumps({"case_results": rows}))
    page.get_by_role("link", name="Open its report").click()
    expect(page.locator("#shown")).to_have_text("Showing 100 of 250.")
    page.goto(f"{page.url}#case=c249")
    expect(page.locator(".case[open] .assistant")).to_have_text("said249.")
    assert "cannot be labelled" in page.locator("#labels").inner_text() and not page.locator(".opinions").count()
    for words, case in [("<i>201th", "c201"), ("said177.", "c177")]:
        page.locator("#search").fill(words)
        expect(page.locator(".case:visible .about b")).to_have_text([case])
    page.locator("#search").fill("")
    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".case:visible .about b")).to_have_text([row["case_id"] for row in rows])
    page.locator("#search").fill("said")
    expect(page.locator("#shown")).to_have_text("Showing 100 of 250.")
    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".case:visible .around")).to_have_text([row["response"] for row in rows])


def test_a_label_is_saved_and_shown_beside_the_verdict_at_once(page, address, history):
    def stored():
        lines = map(json.loads, (history.root / "evals/labels.jsonl").read_text().splitlines())
        return [(line["text"], line["verdict"], line["note"]) for line in lines]

    verdicts = (history.iteration() / "result.json").read_bytes()
    page.goto(f"{address}{RUN}2#case=greets&trial=2")
    gate, rule, judged = (page.locator(".check").nth(place) for place in range(3))
    expect(judged.get_by_role("button", name="Disagree")).to_be_visible()
    press(page, ".", ".", ".", "d")
    expect(judged.locator(".opinion")).to_have_text("Labelled fail, but the judge model says pass.")
    agreement = "The judge agreed with the labels on 0 of 1 check, and passed 1 that should fail."
    expect(page.locator("#message")).to_contain_text(agreement)
    assert judged.locator(".state").inner_text() == "passed" and page.locator(".agreement").inner_text() == agreement

    note = "<b>Rude</b> and/or curt."
    press(page, "m")
    page.keyboard.type(note)
    fits_and_is_accessible(page)
    press(page, "Escape", "m", "Control+Enter")
    expect(judged.locator(".opinion")).to_contain_text(note)
    rule.get_by_role("button", name="Note").click()
    page.keyboard.type("Right.")
    rule.get_by_role("button", name="Save as “Agree”").click()
    gate.get_by_role("button", name="Agree", exact=True).dblclick()
    expect(page.locator("#message")).to_contain_text("withdrawn")
    assert stored()[:2] == [("It is polite", "fail", ""), ("It is polite", "fail", note)]
    assert [line[1:] for line in stored()[2:]] == [("fail", "Right."), ("pass", ""), (None, "")]

    page.goto(f"{address}{RUN}2")
    page.locator("#labels a").first.click()
    expect(page.locator(".opinions [aria-pressed=true]")).to_have_text(["Agree", "Disagree"])
    assert note in history.skilled("label", expect=0).out
    assert (history.iteration() / "result.json").read_bytes() == verdicts


def test_what_an_agent_made_is_shown_and_can_do_nothing_even_at_its_own_address(page, address, history, trap):
    page.goto(f"{address}{RUN}1")
    case = opened(page, "draws")
    expect(case.frame_locator("iframe").locator("h1")).to_have_text("Shop")
    for picture in case.locator(".file img").all():
        assert picture.evaluate("picture => picture.decode().then(() => picture.naturalWidth)") > 0
    files = case.locator(".file :is(img, a[download])").evaluate_all("all => all.map((one) => one.src ?? one.href)")
    assert len(files) == 6 and not any(address.split("/")[3] in each for each in files)
    with page.expect_download() as saving:
        case.locator("a[download='c.png']").click()
    assert (saving.value.suggested_filename, saving.value.path().read_bytes()) == ("c.png", documents.png())
    for each in [files[0], f"{files[2]}&type=text/html"]:
        with page.expect_download():
            page.evaluate("address => { location = address }", each)
        assert page.request.get(each).headers["content-security-policy"].startswith("sandbox; default-src 'none'")
    with pytest.raises(BlockingIOError):
        trap.accept()


@needs_codex
def test_a_run_from_another_terminal_is_followed_call_by_call(project, browser):
    project.suite({"name": "codex"})
    project.case("work")
    steps, (waiting, release) = (
        each_conversation([{"shell": "echo '<first>'"}, {"shell": "echo next"}, "done"]),
        os.pipe(),
    )

    def script(request):
        if request.position:
            os.read(waiting, 1)
        return steps(request)

    with ScriptedModel(script) as model, viewing(project) as client, tab_at(browser, str(client.base_url)) as page:
        expect(page.locator(".empty")).to_contain_text("There are no runs here yet")
        process = project.start("run", env=model.env)
        try:
            page.get_by_role("link", name="Follow it").click()
            expect(page.locator("#under-way .calls code")).to_have_text(["echo '<first>'"])
            assert page.locator("h1").inner_text() == "Running: 0 of 1 trial done"
            assert "it is still running" in client.get(f"{RUN}1").text
            os.write(release, b".")
            expect(page.locator("#under-way .calls code")).to_have_text(["echo '<first>'", "echo next"])
            fits_and_is_accessible(page)
            press(page, "j")
        finally:
            os.close(release)
        finish(process, expect=3)
        expect(page.locator("h1")).to_have_text("Finished: 1 trial done")
        press(page, "Tab", "Enter")
        expect(page.locator(".case[open] .assistant")).to_have_text("done")


def test_a_repository_lists_its_skills_and_leads_to_each(project, browser):
    root = shutil.copytree(REPOSITORY / "contrib/examples/help-desk", project.base / "help-desk")
    project.run(cwd=root, expect=0)
    with viewing(project, root / "skilled-workspace") as client, tab_at(browser, str(client.base_url)) as page:
        assert page.locator("#skills .line > span > a").all_inner_texts() == ["deliveries", "opening-hours", "refunds"]
        fits_and_is_accessible(page)
        press(page, "j", "Enter")
        page.get_by_role("link", name="refunds").click()
        opened(page, "refund-deadline").get_by_role("button", name="Agree", exact=True).first.click()
        expect(page.locator("#message")).to_contain_text("Saved.")
    assert (root / "skills/refunds/evals/labels.jsonl").exists()
