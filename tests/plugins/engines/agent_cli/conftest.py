"""Drives the engines directly, with the real CLIs, the `none` sandbox and a throwaway user."""

import os
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from skilled.contract.tree import File, Tree
from skilled.plugin import Task
from skilled_plugins.sandboxes.none import NoSandbox
from support.agents import AGENTS, ScriptedModel, each_conversation
from support.unpacked import unpacked_once  # noqa: F401

GREET = '---\nname: greet\ndescription: Greets sailors\n---\n# Greeting\n\nAlways say "AHOY".\n'


class Rig:
    def __init__(self, stack, home, model, monkeypatch):
        self._stack, self.home, self.model, self._monkeypatch = stack, home, model, monkeypatch
        self.environment = {}

    def set(self, **variables):
        """Change the user's variables. None removes one."""
        for name, value in variables.items():
            self._monkeypatch.setenv(name, value or "")
            if value is None:
                self._monkeypatch.delenv(name)

    def write(self, files, root=None):
        for name, text in files.items():
            path = Path(root or self.home, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    def program(self, name, script):
        """Put a shell script first on PATH."""
        self.write({f"bin/{name}": f"#!/bin/sh\n{script}\n"})
        (self.home / "bin" / name).chmod(0o755)
        self.set(PATH=f"{self.home}/bin:{os.environ['PATH']}")

    def engine(self, agent, **block):
        return AGENTS[agent].engine(**block)

    def open(self, *programs):
        provider = NoSandbox(type="none", **self.environment).prepare(programs, print)
        self._stack.callback(provider.close)
        self.sandbox = provider.open()
        self._stack.callback(self.sandbox.close)
        self.workspace = Path(self.sandbox.workspace)
        return self.sandbox

    def start(self, agent, script, skills=None, files=None, engine=None, **task):
        self.model.follow(script if callable(script) else each_conversation(script))
        made, skills = self.engine(agent, **(engine or {})), {"greet": GREET} if skills is None else skills
        folders = {name: made.skill_folder(name) for name in skills}
        texts = {f"{folders[name]}/SKILL.md": text for name, text in skills.items()} | (files or {})
        sandbox = self.open(*made.programs())
        sandbox.put(sandbox.workspace, Tree({path: File(text.encode()) for path, text in texts.items()}))
        return made.start(sandbox, Task(**{"case_id": "case", "skill": "greet", "skill_folders": folders} | task))

    def send(self, agent, script, prompt="Say hello", timeout=120, **options):
        return self.start(agent, script, **options).send(prompt, timeout)

    def time_out(self, agent, script, once, **options):
        """Let the time run out, with as much of it as this machine needs for `once(reply)` to hold."""
        replies = (self.send(agent, script, timeout=seconds, **options) for seconds in (2, 6, 18))
        return next(filter(once, replies))

    @property
    def seen(self):
        """All that the model was told in the last request."""
        return self.model.requests[-1].text


@pytest.fixture
def rig(tmp_path, monkeypatch, unpacked_once):  # noqa: F811
    for name in os.environ.keys() - {"PATH", "LANG", "PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    with ExitStack() as stack:
        model = stack.enter_context(ScriptedModel())
        home = Path(tempfile.mkdtemp(prefix="user-"))  # Short, since sockets are made below it.
        stack.callback(shutil.rmtree, home)
        rig = Rig(stack, home, model, monkeypatch)
        # The model refuses to act as a proxy, so nothing can leave the machine.
        rig.set(HOME=str(home), HTTPS_PROXY=model.url, NO_PROXY="127.0.0.1", **model.env)
        rig.set(AWS_EC2_METADATA_DISABLED="true")
        yield rig
