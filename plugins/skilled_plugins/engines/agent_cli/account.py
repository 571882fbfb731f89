"""Reading the user's own agent set-up. We never write to it, and never hand on a refresh token."""

import json
import os
import shutil
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from skilled.contract.evidence import FaultError
from skilled.contract.tree import Tree
from skilled.plugin import Model
from skilled.plugin.credentials import Access, access, provider_variable, secrets_handed_in
from skilled_plugins.engines.agent_cli.preferences import Preferences

Login = dict[str, Any]
FRESH_SECONDS = 60
RENEW_SECONDS = 290
"""Both CLIs renew a token in its last five minutes."""
_lock = threading.RLock()
_outputs: dict[tuple[object, ...], tuple[float, str]] = {}
_handed_out: dict[str, str] = {}


@dataclass(frozen=True)
class Account:
    """How a CLI reaches its model. `files` go in the sandbox's home; `hidden` are the credentials in them."""

    provider: str
    model: str | None
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    files: Tree = field(default_factory=Tree, repr=False)
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)
    hidden: Mapping[str, str] = field(default_factory=dict, repr=False)
    endpoint: str | None = field(default=None, repr=False)
    has_credential: bool = True
    protocol: str | None = None
    """For a CLI that speaks more than one."""
    suite_model: str | None = None
    suite_effort: str | None = None
    """What the suite itself asks for. The user's own choices are among the `preferences`."""
    preferences: Preferences = field(default_factory=Preferences, repr=False)

    @property
    def secrets(self) -> dict[str, str]:
        return secrets_handed_in({**self.env, "endpoint": self.endpoint or ""}) | dict(self.hidden)

    @property
    def details(self) -> dict[str, str]:
        """What decides which model answers, and how. A local gateway's port changes with each run, so it is not in."""
        address = urlsplit(self.endpoint or "")
        aliases = {name: value for name, value in self.env.items() if name.endswith("_MODEL")}
        return aliases | self.preferences.details | ({"endpoint": address.hostname} if address.hostname else {})


class FirstChoices:
    """The model and preferences that a run began with. Its user may change their own while it goes on."""

    def __init__(self) -> None:
        self._first: dict[str, tuple[str | None, Preferences]] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """Another machine has a set-up of its own."""
        return type(self), ()

    def hold(self, model: Model, account: Account) -> Account:
        name, preferences = self._first.setdefault(model.model_dump_json(), (account.model, account.preferences))
        return replace(account, model=name, preferences=preferences)


def configured(model: Model, vendor: str) -> Access:
    """What the suite, the variables and skilled's credentials file say. A key only goes to its own provider."""
    found = access(model, vendor)
    if found.provider != vendor and bool(found.api_key) != bool(found.base_url):
        missing, setting = ("an address", "base_url") if found.api_key else ("a key", "api_key")
        variable = provider_variable(str(found.provider), setting)
        raise FaultError("setup", f"the provider '{found.provider}' needs {missing}: set {variable}")
    return replace(found, model=None) if found.model == "auto" else found


def look_up(find: Callable[[], Account], model: Model) -> Account:
    """Its secrets are noted, since a token may be replaced while a trial that has seen it is still running."""
    try:
        account = replace(find(), suite_effort=model.effort)
        secrets = account.secrets
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        message = f"the agent's own settings or login hold a value of an unexpected kind ({type(error).__name__})"
        raise FaultError("setup", f"{message}; check that its CLI runs") from error
    with _lock:
        _handed_out.update({value: name for name, value in secrets.items()})
    return account


def all_secrets(find: Callable[[], Account]) -> dict[str, str]:
    """The account's secrets, and those that they replaced. A broken set-up is for `check` to report."""
    try:
        current = find().secrets
    except FaultError:
        current = {}
    with _lock:
        earlier = {f"{name} {n}": value for n, (value, name) in enumerate(_handed_out.items())}
    return {name: value for name, value in earlier.items() if value not in current.values()} | current


def read_settings(path: Path, parse: Callable[[str], Any] = json.loads) -> dict[str, Any]:
    """A file of the user's, or nothing if there is none."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        return dict(parse(text)) if text.strip() else {}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, TypeError) as error:
        raise FaultError("setup", f"cannot read {path}: {error}") from None


def read_named(path: Path, setting: str) -> bytes:
    """A file that one of the user's settings or variables names."""
    try:
        return path.expanduser().read_bytes()
    except OSError as error:
        raise FaultError("setup", f"cannot read {path}, which {setting} names: {error.strerror}") from None


def output_of(argv: Sequence[str], what: str, reuse_seconds: float = FRESH_SECONDS) -> str:
    """Run one of the user's credential commands, as they would. Trials share its answer for a while.

    A run with other variables, such as those of an env file, may be meant for another account.
    """
    key = (frozenset(os.environ.items()), *argv)
    with _lock:
        made, output = _outputs.get(key, (None, ""))
        if made is None or time.monotonic() - made >= reuse_seconds:
            output = _run(argv, what)
            _outputs[key] = time.monotonic(), output
    return output


def _run(argv: Sequence[str], what: str) -> str:
    try:
        done = subprocess.run(argv, input="", capture_output=True, timeout=60, text=True, errors="replace")
    except (OSError, subprocess.TimeoutExpired) as error:
        raise FaultError("setup", f"{what} could not be run: {type(error).__name__}") from None
    if done.returncode:
        raise FaultError("setup", f"{what} exited with {done.returncode}: {done.stderr.strip()[-300:]}")
    return done.stdout.strip()


def keychain(service: str, *options: str) -> str:
    """An item of the macOS keychain, or nothing."""
    if not shutil.which("security"):
        return ""
    find = ["security", "find-generic-password", "-w", "-s", service, *options]
    return output_of(["sh", "-c", '"$@" || true', "sh", *find], "`security`", reuse_seconds=5)


def unexpired(
    read: Callable[[], Login],
    expiry: Callable[[Login], float],
    renew: Sequence[str],
    fix: str,
    variables: Sequence[str] = (),
) -> Login:
    """A login that is due is renewed by the user's own CLI, in their own home, with no model call.

    `variables` are set for that command, each as NAME=VALUE.
    """
    with _lock:
        if expiry(login := read()) < time.time() + RENEW_SECONDS:
            with suppress(FaultError):
                output_of(["env", *variables, *renew], renew[0], reuse_seconds=10)
            for key in [key for key in _outputs if "security" in key]:
                del _outputs[key]
            login = read()
    if expiry(login) < time.time():
        raise FaultError("setup", f"your login to `{renew[0]}` has expired and could not be renewed. {fix}")
    return login
