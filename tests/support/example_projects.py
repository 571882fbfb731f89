"""What the reader of each page of the manual has before the first example: a Skill, and what was run on it."""

import shutil
import socket
import subprocess

from support.agents import AGENTS, ScriptedModel, each_conversation
from support.cluster import Cluster
from support.collector import Collector
from support.drafts import SKILL_MD as SAILOR
from support.drafts import task, writing
from support.examples import examples
from support.grading import agent_judge, judge_engine
from support.machine import without_docker, without_slow_agents
from support.optimizing import mendable
from support.plugin_kit import KIT, skill_md
from support.project import REPOSITORY, SKILL_MD, rules, says
from support.repositories import commit, git

PREPARE = {}
GOOD, BAD = "Unopened items at most", "Unopened items less than"


def for_pages(*pages):
    """The function gets a `Reader`, its project, and an `ExitStack` for the servers that it starts."""
    return lambda prepare: PREPARE.update(dict.fromkeys(pages, prepare)) or prepare


def refund_policy(reader, project, stack):
    """The example Skill, for any page that has no other."""
    shutil.copytree(REPOSITORY / "contrib/examples/refund-policy", project.root, dirs_exist_ok=True)


def edit(project, old, new):
    project.write("SKILL.md", (project.root / "SKILL.md").read_text().replace(old, new))


def scripted(project, stack, script):
    project.env |= (model := stack.enter_context(ScriptedModel(script))).env
    return model


@for_pages("scoring.md")
def with_a_run(reader, project, stack):
    project.suite(project.python_agent("answer(prompt, input_tokens=5, output_tokens=5, cost_usd=0.01)"))
    project.case("a", judge=rules(says("hello")))
    reader.skilled("run", expect=0)
    for copy in ("before", "after"):
        shutil.copytree(project.output, project.root / copy)


@for_pages("verdicts.md", "ci.md")
def with_a_bad_edit(reader, project, stack):
    refund_policy(reader, project, stack)
    commit(project.root)
    git(project.root, "remote", "add", "origin", project.root)
    edit(project, GOOD, BAD)
    reader.exit_codes = {1}


@for_pages("bisect.md")
def with_two_edits(reader, project, stack):
    text = SKILL_MD + "\nBe kind.\n\n## Window\n\nRefunds are allowed within 30 days of delivery.\n\n"
    project.write("SKILL.md", text)
    project.suite(project.shell_agent("cat SKILL.md"))
    project.case("late", judge=rules(says("30 days")))
    commit(project.root)
    project.write("SKILL.md", text.replace("30 days", "a fortnight").replace("hello", "hi"))
    reader.exit_codes = {1}


@for_pages("chat.md")
def with_a_model(reader, project, stack):
    verdict = {"answer": {"verdicts": [{"criterion": 1, "evidence": "It says hello.", "passed": True}]}}
    scripted(project, stack, lambda request: verdict if "Criteria:" in request.text else "Hello")
    project.suite({"name": "chat", "model": "anthropic/small"})
    project.case("a", judge=agent_judge(None, "The reply greets"))


@for_pages("checking.md")
def with_weak_cases(reader, project, stack):
    engine = judge_engine(project, 'reply(verdicts("blue" in said), cost_usd=0.01)') | {"model": "haiku"}
    project.suite(project.shell_agent("echo It is blue"))
    project.case("answer", "Six times seven?", judge=rules(says("42")), samples={"good": "42", "bad": "It is 420."})
    project.write("evals/cases/add-up.yaml", examples("checking.md", "yaml")[0].text)
    for name in ("sky", "sea"):
        samples = {"good": f"The {name} is blue", "bad": f"The {name} is red"}
        project.case(name, f"What colour is the {name}?", judge=agent_judge(engine, "It says blue"), samples=samples)
    reader.skilled("run", expect=1)
    for name in ("sky", "sea"):
        reader.skilled("label", name, "--agree", expect=0)
    reader.names["claude_code"], reader.exit_codes = engine["name"], {0, 1}


@for_pages("dask.md")
def with_a_cluster(reader, project, stack):
    refund_policy(reader, project, stack)
    cluster = stack.enter_context(Cluster(project.base))
    cluster.worker("worker")
    reader.names["tcp://scheduler:8786"] = cluster.address


@for_pages("drafting.md")
def with_a_drafting_model(reader, project, stack):
    without_slow_agents(without_docker(project)).write("skills/pdf/SKILL.md", SAILOR)
    drafts = {"shell": writing(sailor=task())}
    scripted(project, stack, lambda each: drafts if "Write exactly 12" in each.text and not each.position else "Ahoy")


@for_pages("history.md")
def with_three_runs(reader, project, stack):
    project.suite(project.shell_agent("cat SKILL.md"))
    project.case("deny-day-31", judge=rules(says("hello")), context={"files": {"a": "a"}, "git": {"init": True}})
    for name in "abcde":
        project.case(name, judge=rules(says("Say")))
    commit(project.root)
    reader.skilled("run", expect=0)
    edit(project, "hello", "hi")
    reader.skilled("run", "--iteration", 2, expect=1)
    edit(project, "hi", "hello")
    reader.skilled("run", expect=0)
    scripted(project, stack, each_conversation([{"skill": "greeter"}, {"shell": "cat references/reply.md"}, "hello"]))
    elsewhere = "--output-dir", project.base / "watched", "--include-case-name", "deny-day-31"
    reader.skilled("run", "-v", "--engine", "claude_code", "--sandbox", "bubblewrap", *elsewhere, expect=0)
    reader.names["refund-policy"] = "greeter"


@for_pages("importing.md")
def with_sessions(reader, project, stack):
    project.suite({"name": "claude_code"})
    model = scripted(project, stack, each_conversation(["Hello."]))
    provider = f'{{name="scripted", base_url="{model.env["OPENAI_BASE_URL"]}", env_key="OPENAI_API_KEY"}}'
    options = {"claude_code": [], "codex": ["-cmodel_provider=scripted", f"-cmodel_providers.scripted={provider}"]}
    env = project.env | {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    for name, more in options.items():
        argv, said = [*AGENTS[name].plain, *more], AGENTS[name].said.replace("hello", name).encode()
        subprocess.run(argv, input=said, cwd=project.tmp, env=env, check=True, capture_output=True)
    reader.names |= {"PROJECT": "*", "rollout-SESSION": "rollout-*", "SESSION": "*", "2026/05/14": "*/*/*"}


@for_pages("improving.md")
def with_an_idle_model(reader, project, stack):
    scripted(project, stack, each_conversation(["Done."]))
    reader.names |= {"plugins": REPOSITORY / "plugins", "/tmp/improve": project.output}
    reader.exit_codes = {0, 1}


@for_pages("installing-skills.md")
def with_a_plugin(reader, project, stack):
    for name in (".claude-plugin/plugin.json", "hooks/hooks.json", "hooks/start.sh", "skills/wave/SKILL.md"):
        project.write(f"../kit/{name}", KIT[name])
    project.write("../kit/skills/greet/SKILL.md", skill_md("greet", "Run sh ${CLAUDE_PLUGIN_ROOT}/hooks/start.sh."))
    project.write("../kit/skills/greet/evals/eval.yaml", {"environment": {"type": "none"}, "engine": {"name": "codex"}})
    project.write("../kit/skills/greet/evals/cases/a.yaml", task())
    reader.skilled("validate", "../kit/skills/greet", expect=0)


@for_pages("labels.md")
def with_a_judged_run(reader, project, stack):
    project.suite()
    judge = agent_judge(judge_engine(project), "It says hello", "It refuses with hello", "It names hello")
    project.case("deny-day-31", judge=judge)
    reader.skilled("run", expect=0)
    reader.skilled("label", "deny-day-31", 3, "--agree", expect=0)


@for_pages("matrix.md")
def with_two_models(reader, project, stack):
    script = """
        case $1 in small-without*|small-with_skill-0|large-without_skill-1) said=no;; *) said=hello;; esac
        case $1 in small*) cost=0.004;; *) cost=0.06;; esac
        printf '{"exit_code": 0, "final_message": "%s", "cost_usd": %s}' $said $cost
    """
    local = {"command": "evals/agent.sh", "args": ["${model}-${variant}-${case_id}"]}
    project.suite(project.shell_agent(script, response_format="session_result", local=local), "bubblewrap")
    for number in range(8):
        project.case(number, judge=rules(says("hello")))
    reader.skilled("run", "--model", "small", "--model", "large", "--baseline", "--iteration", 2, expect=1)


@for_pages("network.md")
def with_a_network_policy(reader, project, stack):
    policy = {"network_policy": "allow_declared", "allowed_egress": ["example.org"]}
    server = {"name": "db", "transport": "http", "endpoint": "http://localhost:5432/mcp"}
    project.write("SKILL.md", SKILL_MD.replace("greeter", "report"))
    project.write("evals/db.yaml", {key: server[key] for key in ("transport", "endpoint")})
    mcp = {"servers": [{"name": "db", "config_ref": "evals/db.yaml"}]}
    project.suite({"name": "claude_code"}, "bubblewrap", environment=policy, mcp=mcp)
    project.case("make-report", judge=rules(says("hello")))
    reader.skilled("validate", expect=0)
    ours = "{}:{}".format(*stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname())
    code = f"""
        import socket
        if variant == "without_skill":
            proxy = socket.create_connection(("127.0.0.1", int(os.environ["HTTPS_PROXY"].rpartition(":")[2])))
            proxy.sendall(b"CONNECT {ours} HTTP/1.1\\r\\nHost: {ours}\\r\\n\\r\\n")
            proxy.recv(100)
        answer("hello")
    """
    project.suite(project.python_agent(code), "bubblewrap", environment={"network_policy": "allow_declared"})
    reader.skilled("run", "--baseline", "--iteration", 3, expect=0)
    reader.names["github.com:443"] = ours


@for_pages("optimize.md")
def with_a_skill_to_mend(reader, project, stack):
    mendable(project)
    shutil.copytree(project.root, project.base / "routing")
    reader.names |= {"skills/routing": "../routing", "300": 90}  # Fewer trials, to save time.


@for_pages("shorter.md")
def with_a_long_skill(reader, project, stack):
    project.write("SKILL.md", SKILL_MD.replace("Say hello.", "## Greeting\n\nSay hello.\n\n## History\n\nWe waved."))
    project.suite(project.shell_agent("cat SKILL.md"))
    for name in "abcd":
        project.case(name, name, judge=rules(says("hello")))


@for_pages("reports.md")
def with_a_baseline(reader, project, stack):
    code = """
        text = "sorry, no crash" if case_id == "release-note" or variant == "without_skill" else "FIXED: it"
        size = 20 if variant == "with_skill" else 10
        answer(text, input_tokens=size, output_tokens=5, cost_usd=size / 100, skills_used=["greeter"])
    """
    project.suite(project.python_agent(code), "bubblewrap")
    style = rules(says("FIXED:"), {"output_contains": {"not": ["sorry"]}})
    for name in ("release-note", "b"):
        project.case(name, judges=[{"id": "style", **style}, {"id": "exit", **rules({"exit_code": 0})}])
    project.case("fires", should_trigger=True)
    reader.skilled("run", "--baseline", "--event-log", project.base / "events", expect=1)
    reader.names |= dict.fromkeys(("BEFORE", "AFTER"), project.iteration())
    reader.exit_codes = {0, 1}


@for_pages("view.md")
def with_files_made(reader, project, stack):
    project.suite(project.shell_agent("mkdir charts; touch summary.xlsx charts/sales.png"))
    project.case("quarterly", expect={"files_exist": ["summary.xlsx"]})
    reader.skilled("run", expect=0)
    shutil.copytree(project.output, project.base / "ci-results")
    reader.names["8123"] = 0


@for_pages("runs.md")
def with_every_stored_file(reader, project, stack):
    project.write(".env", "REGION=test\n")
    project.suite(project.shell_agent("echo made >made.txt"), environment={"setup_steps": [{"run": "echo a >a"}]})
    project.case("a", expect={"files_exist": ["made.txt"]})
    commit(project.root)
    edit(project, "hello", "hi")
    reader.skilled("run", "--against", "HEAD", "--format", "html", "--format", "json", expect=0)


@for_pages("repositories.md")
def with_a_repository(reader, project, stack):
    project.suite(report={"formats": ["json", "html"]})
    (project.root / "evals/eval.yaml").rename(project.root / "skilled.yaml")
    (project.root / "SKILL.md").unlink()
    project.write("evals/notes/files/changes.txt", "A change.")
    for name in ("notes", "refunds"):
        project.write(f"skills/{name}/SKILL.md", SKILL_MD.replace("greeter", name))
        project.write(f"evals/{name}/eval.yaml", {"cases": {"parallelism": 1}})
        project.write(f"evals/{name}/cases/a.yaml", task("Ahoy"))


@for_pages("scripted-model.md", "engines/copilot.md", "engines/gemini.md", "engines/qwen-code.md")
def with_one_case(reader, project, stack):
    project.write("SKILL.md", skill_md("greet", "Always say Ahoy."))
    project.suite({"name": "claude_code"}, "bubblewrap")
    project.write("evals/cases/a.yaml", task())
    scripted(project, stack, each_conversation([{"skill": "greet"}, "Ahoy!"]))


@for_pages("tracing.md")
def with_a_collector(reader, project, stack):
    project.suite()
    project.case("a", judge=rules(says("hello")))
    reader.collector = stack.enter_context(Collector())
    project.env |= reader.collector.env
    reader.names |= {"http://localhost:4318": project.env["OTEL_EXPORTER_OTLP_ENDPOINT"], "refund-policy": "."}


@for_pages("triggers.md")
def with_rivals(reader, project, stack):
    (project.root / "SKILL.md").unlink()
    chosen = {"read": "pdf", "merge": "notes", "fill": "forms"}
    project.suite(project.python_agent(f"answer(skills_used=[{chosen!r}[prompt]])"))
    (project.root / "evals/eval.yaml").rename(project.root / "skilled.yaml")
    for name, prompts in {"pdf": ("read", "merge"), "forms": ("fill",), "notes": ()}.items():
        project.write(f"skills/{name}/SKILL.md", SKILL_MD.replace("greeter", name))
        for prompt in prompts:
            project.write(f"skills/{name}/evals/eval.yaml", {"skills": [{"target": f"skills/{name}"}]})
            project.write(
                f"skills/{name}/evals/cases/{prompt}.yaml", {"input": {"prompt": prompt}, "should_trigger": True}
            )
    reader.skilled("run", expect=1)
    reader.skilled("report", "skilled-workspace/pdf", expect=0)
