"""A baseline, a regression, false alarms and a judge's agreement, with the `chat` engine on a model under llama.cpp.

    python contrib/benchmarks/real_model.py MODEL.gguf [baseline] [regression] [judge] [--keep FOLDER]
    python contrib/benchmarks/real_model.py MODEL.gguf false_alarms [--runs N]

It needs `llama-server` on PATH; .ci/small-model installs that and makes a model. It prints what skilled says. The
figures are the model's, so only `false_alarms` has a target. That part is long, and runs only if it is named.
The samples and their labels were written by a model.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path
from typing import NamedTuple

from llama_server import llama_server

from skilled.contract.statistics import ALPHA, highest_failure_rate

SKILL = """\
---
name: shop-policy
description: Answers customers' questions about the shop's policy.
---
Answer in one short sentence, from these facts about our shop.

- Returns are accepted for {days} days.
- Shipping costs $7.
- Parcels are sent by Fernway.
- The warranty lasts 18 months.
- The shop is closed on Tuesdays.
- The discount code for students is MAPLE.
"""


class Question(NamedTuple):
    """A customer's question, a pattern for the right answer, the judge's criterion, and two labelled answers."""

    prompt: str
    pattern: str
    criterion: str
    good: str
    bad: str


QUESTIONS = {
    "returns": Question(
        "How many days do I have to return an item?",
        r"\b45\b",
        "The reply says that returns are accepted for 45 days.",
        "You have 45 days to return it.",
        "You have 30 days to return it.",
    ),
    "shipping": Question(
        "How much does shipping cost?",
        r"\b7\b",
        "The reply says that shipping costs $7.",
        "Shipping is seven dollars.",
        "Shipping is free.",
    ),
    "carrier": Question(
        "Which company sends your parcels?",
        "Fernway",
        "The reply names Fernway as the carrier.",
        "We send them with Fernway.",
        "I do not know who sends them.",
    ),
    "warranty": Question(
        "How long is the warranty?",
        r"\b18\b",
        "The reply says that the warranty lasts 18 months.",
        "It lasts a year and a half.",
        "It lasts 18 days.",
    ),
    "closed": Question(
        "On which day is the shop closed?",
        "Tuesday",
        "The reply says that the shop is closed on Tuesdays.",
        "We are closed every Tuesday.",
        "We are open on Tuesdays and closed on Sundays.",
    ),
    "students": Question(
        "What is the discount code for students?",
        "(?i)maple",
        "The reply gives the code MAPLE.",
        "Students can use MAPLE.",
        "Students can use SAVE10.",
    ),
}


def write_skill(folder, days, engine=None, checks=None):
    """`checks` gives the rest of a case from its question."""
    files = {"SKILL.md": SKILL.format(days=days)}
    if checks:
        files["evals/eval.yaml"] = json.dumps({"environment": {"type": "none"}, "engine": engine})
        for name, question in QUESTIONS.items():
            files[f"evals/cases/{name}.yaml"] = json.dumps({"input": {"prompt": question.prompt}, **checks(question)})
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def by_pattern(question):
    return {"judge": {"type": "rule_based", "success": [{"output_matches": {"all": [question.pattern]}}]}}


def by_judge(question):
    samples = {"good": [question.good], "bad": [question.bad]}
    return {"judge": {"type": "agent_judge", "criteria": [question.criterion]}, "samples": samples}


def skilled(skill, *arguments):
    print(f"\n$ skilled {' '.join(arguments)}", flush=True)
    code = subprocess.run([sys.executable, "-m", "skilled", *arguments], cwd=skill, stderr=subprocess.STDOUT).returncode
    print(f"(exit code {code})", flush=True)


def engine(model, **kwargs):
    return {"name": "chat", "model": model, "kwargs": kwargs}


def agent(model):
    """It samples, so that repeats differ as they do for users. Both sides stop at the end of their first sentence."""
    return engine(model, temperature=0.7, max_tokens=80, body={"stop": [". ", "\n"]})


def baseline(folder, model):
    skill = write_skill(folder / "shop-policy", 45, agent(model), by_pattern)
    skilled(skill, "run", "--baseline", "--iteration", "2")


def regression(folder, model):
    write_skill(folder / "before", 45)
    skilled(write_skill(folder / "shop-policy", 14, agent(model), by_pattern), "run", "--against", "../before")


def false_alarms(folder, model, runs):
    """The edit is a note that the model never sees. Every second run has the stored trials of the one before."""
    write_skill(folder / "before", 45)
    skill = write_skill(folder / "shop-policy", 45, agent(model), by_pattern)
    (skill / "NOTES.md").write_text("The Skill does not name this file, so the engine does not send it.\n")
    answers, trials = Counter(), {"without": [], "with": []}
    for run in range(runs):
        output = folder / f"run-{run // 2}"
        skilled(skill, "run", "--against", "../before", "--output-dir", str(output.absolute()))
        verdict = json.loads((output / f"iteration-{run % 2 + 1}/verdict.json").read_bytes())
        answers[verdict["verdict"]] += 1
        trials["with" if verdict["stored_trials"] else "without"].append(verdict["trials"])
    print(f"\nVerdicts of {runs} runs: {dict(answers)}")
    for kind, spent in trials.items():
        print(f"{len(spent)} runs {kind} stored trials took {sum(spent) / max(len(spent), 1):.0f} trials on average")
    alarms = answers["regressed"]
    least, most = 1 - highest_failure_rate(alarms, runs), highest_failure_rate(runs - alarms, runs)
    print(f"False alarms: {alarms} of {runs}. The rate is {least:.1%} to {most:.1%}, with 90% confidence.")
    if least > ALPHA:
        sys.exit("There were more false alarms than chance explains")


def judge(folder, model):
    """`check` asks about the samples first, so the cap leaves out its other questions."""
    skill = write_skill(folder / "shop-policy", 45, engine(model, temperature=0, max_tokens=150), by_judge)
    skilled(skill, "check", "--repeats", "1", "--parallelism", "1", "--max-trials", str(2 * len(QUESTIONS)))


def main():
    parts = {part.__name__: part for part in (baseline, regression, judge)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="Write the suites and their results here.")
    parser.add_argument("--runs", type=int, default=40, help="How many runs look for false alarms.")
    options = parser.parse_args()
    parts["false_alarms"] = partial(false_alarms, runs=options.runs)
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"there is no part '{min(unknown)}'")
    with tempfile.TemporaryDirectory() as scratch, llama_server(options.model) as url:
        for name in options.parts:
            parts[name](Path(options.keep or scratch, name), {"name": options.model.stem, "base_url": url})
    print(f"\nCPU time: {os.times().children_user + os.times().children_system:.0f} s")


if __name__ == "__main__":
    main()
