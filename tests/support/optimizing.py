"""A Skill that can be mended, with agents and proposers whose truth is known.

The agent passes a case if the Skill names the case's topic. The original names `invoices`, and lacks `refunds`.
"""

import json

SKILL_MD = "---\nname: greeter\ndescription: Routes tickets.\n---\nTickets about invoices go to the finance team.\n"
RULE = "Tickets about refunds go there too."
MENDS = f"echo '{RULE}' >>skill/SKILL.md; echo 'I added a rule on refunds.'"
WORKING = {"w-1": "refunds", "w-2": "refunds", "w-3": "invoices"}
HELD_OUT = {"h-1": "refunds", "h-2": "refunds", "h-3": "invoices"}
TRUSTED = {"require_isolation": False}  # These scripts write their logs outside the workspace.
# $1 is the prompt, whose last word is the topic. A case's own mark in the Skill passes that case alone.
AGENT = """\
case $1 in You\\ are\\ improving*) exec sh {base}/proposer.sh;; esac
echo >>{base}/agent.log
[ -e {base}/before.sh ] && . {base}/before.sh
mark=${{1#*[}}
while read -r line; do case $line in *"${{1##* }}"*|*"${{mark%]*}}"*) echo routed; exit;; esac; done <SKILL.md
echo lost
"""


def prompt_of(case_id, topic):
    return f"Customer [mark{case_id.replace('-', '')}] writes to us about {topic}"


def write_cases(project):
    project.write("SKILL.md", SKILL_MD)
    for case_id, topic in (WORKING | HELD_OUT).items():
        tags = ["holdout"] * (case_id in HELD_OUT)
        project.case(case_id, prompt_of(case_id, topic), tags=tags, expect={"must_contain": ["routed"]})


def mendable(project, proposer=MENDS, **settings):
    """The proposer is a shell script, which runs in its workspace. Each of its turns adds a line to proposer.log."""
    write_cases(project)
    agent = AGENT.format(base=project.base)
    project.suite(project.shell_agent(agent), **{"optimizer": TRUSTED} | settings)
    propose_with(project, proposer)


def propose_with(project, script):
    (project.base / "proposer.sh").write_text(f"echo >>{project.base}/proposer.log\n{script}\n")


def calls(project, who):
    log = project.base / f"{who}.log"
    return log.read_text().count("\n") if log.exists() else 0


def optimize(project, *arguments, goal="quality", trials=90, **options):
    return project.skilled("optimize", "--goal", goal, "--max-trials", trials, *arguments, **options)


def report_of(project, number=1):
    return json.loads((project.output / f"optimize-{number}/optimize.json").read_bytes())
