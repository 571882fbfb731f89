"""`skilled optimize --goal shorter` through the command, on agents that are not simulated.

    python contrib/benchmarks/shorter_agents.py MODEL.gguf [--max-trials N] [--keep FOLDER]
    python contrib/benchmarks/shorter_agents.py claude_code|codex [--max-trials N] [--keep FOLDER]

The Skill has three sections that its six cases need, and four that they do not. `llama-server` serves a model file
to the `chat` engine. Claude Code and Codex talk to the scripted model, which repeats the facts that it has been shown.
Exits 1 if a needed section is cut or, on the scripted model, if another is kept.
"""

import argparse
import json
import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from llama_server import llama_server
from real_model import SKILL, agent, by_pattern, skilled, write_skill

from skilled_plugins.testing.scripted_model import ScriptedModel

HEAD = SKILL[: SKILL.index("Answer in")]
NEEDED = {
    "Returns": "Returns are accepted for 45 days. The warranty lasts 18 months.",
    "Shipping": "Shipping costs $7. Parcels are sent by Fernway.",
    "Shop": "The shop is closed on Tuesdays. The discount code for students is MAPLE.",
}
OTHERS = {
    "History": "The shop was founded by two sisters.",
    "Parking": "There is free parking behind the shop.",
    "Gifts": "Gift wrapping is free in December.",
    "Pets": "Dogs are welcome in the shop.",
}


def repeats_facts(request):
    if request.position == 0 and "- shop-policy:" in request.text:
        return {"skill": "shop-policy"}
    return " ".join(facts for facts in NEEDED.values() if facts in request.text) or "I do not know."


@contextmanager
def engine_block(name):
    if name.endswith(".gguf"):
        with llama_server(name) as url:
            yield agent({"name": Path(name).stem, "base_url": url})
    else:
        with ScriptedModel(repeats_facts) as model:
            os.environ.update(model.env)
            yield {"name": name, "kwargs": {"bypass_sandbox": name == "codex"}}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("agent")
    parser.add_argument("--max-trials", default="200")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="Write the suite and its results here.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, engine_block(options.agent) as engine:
        skill = write_skill(Path(options.keep or scratch, "shop-policy"), 45, engine, by_pattern)
        sections = "".join(f"\n## {title}\n\n{text}\n" for title, text in sorted((NEEDED | OTHERS).items()))
        (skill / "SKILL.md").write_text(HEAD + sections)
        skilled(skill, "optimize", "--goal", "shorter", "--max-trials", options.max_trials)
        newest = max(skill.parent.glob("*-workspace/*/optimize.json"), key=os.path.getmtime, default=None)
        if not newest:
            return True
        parts = (json.loads(newest.read_bytes()).get("shortening") or {}).get("parts", [])
    cut = {part["name"] for part in parts if part["is_cut"]}
    print(
        f"\nCut: {len(cut & NEEDED.keys())} of {len(NEEDED)} needed, {len(cut & OTHERS.keys())} of {len(OTHERS)} others"
    )
    print(f"CPU time: {os.times().children_user + os.times().children_system:.0f} s")
    return bool(cut & NEEDED.keys()) or (cut != OTHERS.keys() and not options.agent.endswith(".gguf"))


if __name__ == "__main__":
    sys.exit(main())
