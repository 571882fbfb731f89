"""The files of small repositories, by their paths."""

import json
import posixpath

ENGINE = "engine: {name: stub, custom: {response_format: text, local: {command: sh, args: [-c, 'echo hi']}}}\n"
SETTINGS = f"environment: {{type: none}}\n{ENGINE}"
CASE = "input: {prompt: Hello}\nexpect: {must_contain: hi}\n"
EVALS_JSON = json.dumps([{"id": "a", "prompt": "Hello", "assertions": [{"type": "contains", "value": "hi"}]}])


def skill(folder, name=None, body="Say hi."):
    text = f"---\nname: {name or posixpath.basename(folder)}\ndescription: Greets people.\n---\n{body}\n"
    return {f"{folder}/SKILL.md": text}


def suite(folder, more="", settings=SETTINGS):
    return {f"{folder}/eval.yaml": f"{settings}{more}\n", f"{folder}/cases/a.yaml": CASE}


def lay(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root
