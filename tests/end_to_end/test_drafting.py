"""`skilled init --draft`, through the command, on the real agents."""

import signal
import threading

from support.agents import ScriptedModel, claude_then_codex, needs_claude
from support.drafts import SKILL_MD, task, trigger, writing
from support.examples import assert_page_shows, examples
from support.machine import needs_bwrap, snapshot, without_docker
from support.project import finish, rules, says

FIRST = writing(
    sailor=task(),
    captain=task("Greet the captain.", judge=rules(says("captain"))),
    wanted=trigger("What do I say to a sailor?", True),
    unwanted=trigger("How do I tie a knot?", False),
)


def author(request):
    """Drafts four cases, of which one needs mending. In a trial, it says Ahoy only if it has read the Skill."""
    if "You are writing test cases" not in request.text:
        if request.position == 0 and "- greeter:" in request.text and "knot" not in request.text:
            return {"skill": "greeter"}
        return "Ahoy!" if "with Ahoy" in request.text else "Hello!"
    if "were refused" in request.text:
        steps = [{"shell": f"cat refused/* && {writing(captain=task('Greet the captain.'))}"}, "Mended."]
    else:
        steps = [{"shell": "cat subject/skill/SKILL.md; env"}, {"shell": FIRST}, "Written."]
    return steps[request.position]


@needs_bwrap
@claude_then_codex
def test_a_bare_skill_becomes_a_checked_suite(project, agent):
    without_docker(project).write("SKILL.md", SKILL_MD)
    with ScriptedModel(author) as model:
        command = examples("drafting.md", "sh")[0].text.split()[1:]
        result = project.skilled(*command, "--engine", agent, env=model.env, expect=0)
    assert_page_shows("drafting.md", result.out.replace(agent, "claude_code"))
    drafting = [request for request in model.requests if "You are writing test cases" in request.text]
    read = "".join(drafting[1].results)
    assert "Greet a sailor with Ahoy" in read and drafting[0].key not in read
    assert not any("greeter" in request.skills for request in drafting)
    assert "Good sample 1 fails" in drafting[-1].text and "Greet the captain." in "".join(drafting[-1].results)
    for line in (
        "Kept 4 of the 4 asked for, in evals/cases:",
        "  captain   task, mended",
        "Did better with the Skill:\n  sailor    passed 1 of 1 with it, 0 of 1 without\n",
        "  unwanted  as expected in 1 of 1",
        "Paid for 2 drafting turns and 6 trials.",
    ):
        assert line in result.out
    assert "A model wrote this case" in (project.root / "evals/cases/sailor.yaml").read_text()
    assert project.skilled("list-cases", "--tag", "model-written", expect=0).out.count("model-written") == 4
    assert "4 cases" in project.skilled("validate", "--strict", expect=0).out
    project.skilled("check", expect=0)


@needs_bwrap
@needs_claude
def test_what_was_written_before_ctrl_c_or_an_outage_is_not_asked_for_again(project):
    project.write("SKILL.md", SKILL_MD)
    project.suite({"name": "claude_code"}, "bubblewrap")
    before, is_waiting, command = snapshot(project.root), threading.Event(), ["init", "--draft", 3]

    def hanging(request):
        if request.position == 0:
            return {"shell": writing(first=task())}
        is_waiting.set()
        return {"sleep": 60, "text": "Too late."}

    with ScriptedModel(hanging) as model:
        process = project.start(*command, env=model.env)
        assert is_waiting.wait(120)
        process.send_signal(signal.SIGINT)
        assert "Not checked yet: first." in finish(process, 130).out
        assert snapshot(project.root) == before

        down = {"status": 529, "headers": {"x-should-retry": "false"}}
        model.follow(lambda request: down if request.position else {"shell": writing(second=task("Greet Bo."))})
        result = project.skilled(*command, env=model.env, expect=3)
        assert "Kept 2 of the 3" in result.out and "give the same command again" in result.out
        assert "Write exactly 2 cases" in model.requests[-1].text

        model.follow(lambda request: "Done." if request.position else {"shell": writing(third=task("Greet Cy."))})
        assert "Kept 3 of the 3" in project.skilled(*command, env=model.env, expect=0).out
        assert "Write exactly 1 case" in model.requests[-1].text
