"""The prepared image: the suite's own, then missing programs, then set-up steps. Each is made once."""

import contextlib
import functools
import itertools
import posixpath
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import docker

from skilled.contract.file import has_any
from skilled.contract.identity import digest
from skilled.contract.report import WITH_SKILL
from skilled.errors import SkilledError
from skilled.plugin import Command, Program, Say, SetupStep
from skilled.plugin.credentials import SHORTEST, in_base64, redacted, secrets_among, secrets_handed_in, without_secrets
from skilled.plugin.files import MIB
from skilled.plugin.hosts import refusal_note
from skilled.plugin.variables import PROXIES
from skilled_plugins.sandboxes.docker import Docker, daemon, pull
from skilled_plugins.sandboxes.docker.container import Container
from skilled_plugins.sandboxes.images import RunCommand, provide, script, workspace_in_image
from skilled_plugins.sandboxes.unpacking import IN_SANDBOX, SECONDS

REPOSITORY = "skilled-prepared"
RECIPE_VERSION = 1
BUILD_SECONDS = 1800
_FIRST_TO_NAME = r"""find / \( -path /proc -o -path /sys -o -path /dev \) -prune \
-o -type f -exec grep -lF "$1" {} + 2>/dev/null | head -n 1"""


@dataclass(frozen=True)
class PreparedImage:
    """The image that trials start from, and what was built into it."""

    id: str
    identity: str
    """A digest of the base image and the programs, the same on every machine. The steps are in the suite."""
    owner: tuple[int, int]
    steps_built: int
    has_volumes: bool


class ImageBuilder:
    """Finds or makes the `PreparedImage` for a suite. Each stage is tagged with a digest of what went into it."""

    def __init__(self, settings: Docker, api: docker.APIClient, say: Say) -> None:
        self._settings, self._api, self._say = settings, api, say
        self._variables = settings.variables(PROXIES)
        from_host = {name: value for name, value in self._variables.items() if name not in settings.env}
        self._secrets = secrets_among(settings.env) | secrets_handed_in(from_host)

    def build(self, programs: Sequence[Program]) -> PreparedImage:
        base = pull.find_or_pull(self._api, str(self._settings.image), self._say)
        recipe = [RECIPE_VERSION, base["Id"], self._program_inputs(programs)]
        image = self._cached(recipe, lambda key: self._add_programs(base, programs, key))
        steps = list(itertools.takewhile(self._can_be_built_in, self._settings.setup_steps))
        # A commit leaves out what was written to a volume, or told to a service that the entrypoint starts.
        if not steps or image.has_volumes or not _is_idle(self._settings.entrypoint):
            return image
        recipe = [image.identity, [_inputs_of(step) for step in steps], self._step_inputs()]
        return replace(self._cached(recipe, lambda key: self._add_steps(image, steps, key)), identity=image.identity)

    def _cached(self, recipe: Sequence[Any], make: Callable[[str], None]) -> PreparedImage:
        key = digest(recipe)
        found = pull.find_or_make(self._api, f"{REPOSITORY}:{key}", lambda: make(key))
        labels, volumes = found["Config"]["Labels"], found["Config"].get("Volumes")
        owner = int(labels["skilled.uid"]), int(labels["skilled.gid"])
        return PreparedImage(found["Id"], key, owner, int(labels["skilled.steps"]), bool(volumes))

    def _program_inputs(self, programs: Sequence[Program]) -> Mapping[str, Any]:
        return {
            "programs": [(each.name, each.install, (file := script(each)) and file.sha256) for each in programs],
            "workspace": workspace_in_image(self._settings),
            "user": self._settings.kwargs.user,
            "path": self._variables.get("PATH"),
            "left_to_steps": bool(self._settings.setup_steps),
        }

    def _add_programs(self, base: Mapping[str, Any], programs: Sequence[Program], key: str) -> None:
        # Installing takes root, and no variable but PATH and proxies. The network policy holds here too, since the
        # installer is the image's own and that may be a stranger's.
        user = self._settings.kwargs.user or (base["Config"] or {}).get("User") or "0"
        limits = self._settings.kwargs.model_copy(update={"user": "0"})
        settings = self._settings.model_copy(update={"kwargs": limits})
        basics = {name: value for name, value in self._variables.items() if name in (*PROXIES, "PATH")}
        with contextlib.closing(Container(settings, self._api.api_version, base["Id"], basics)) as container:
            as_user = functools.partial(container.exec, user=user)
            container.owner = _ids_of(as_user)
            container.make_folders()
            for program in programs:
                try:
                    provide(program, as_user, container.exec, settings, self._say)
                except SkilledError as error:
                    if note := self._refusal_note(container):
                        raise SkilledError(f"{error}{note}") from None
                    raise
                _unpack(program, container.exec)
            if _holds_any(container, secrets_among(basics).values()):
                raise SkilledError("an installer saved the proxy's password. Use an image that has the agent.")
            _commit(container, key, steps=0, User=user)

    def _refusal_note(self, container: Container) -> str:
        if self._settings.network_policy == "deny_all":
            return " (under network_policy: deny_all, it had no network)"
        lowered = {label: value.lower() for label, value in self._credentials().items()}
        return refusal_note([redacted(host.lower(), lowered) for host in container.refused_hosts()])

    def _can_be_built_in(self, step: SetupStep) -> bool:
        """Whether a step may go into the image. One that names a credential could store it where no search finds it."""
        names = {name.partition(" ")[0] for name in self._secrets}.union(self._settings.pass_env)
        in_text = any(secret in step.run for secret in self._credentials().values())
        return step.is_same_for_all and not (in_text or names.intersection(re.findall(r"\w+", step.run)))

    def _credentials(self) -> dict[str, str]:
        passed = {name: self._variables.get(name, "") for name in self._settings.pass_env}
        return {label: value for label, value in (passed | self._secrets).items() if len(value) >= SHORTEST}

    def _step_inputs(self) -> Mapping[str, Any]:
        """What the steps' result depends on. A new key or proxy does not make a new image."""
        variables = {
            name: without_secrets(value, self._secrets) for name, value in self._settings.variables(()).items()
        }
        network = self._settings.network_policy, self._settings.kwargs.network
        return {
            "sides": self._settings.variables_for(WITH_SKILL),
            "variables": variables,
            "network": (*network, *self._settings.allowed_egress),
        }

    def _add_steps(self, image: PreparedImage, steps: Sequence[SetupStep], key: str) -> None:
        """Build in as many steps as an image can hold."""
        container = Container(self._settings, self._api.api_version, image.id, self._variables, image.owner, self._say)
        with contextlib.closing(container):
            fit = self._run_steps(container, steps)
            if fit == len(steps):
                return _commit(container, key, fit)
        return self._add_steps(image, steps[:fit], key)

    def _run_steps(self, container: Container, steps: Sequence[SetupStep]) -> int:
        """Run the steps. Returns how many of them can be kept in an image."""
        for done, step in enumerate(steps):
            self._say(f"Running set-up step {done + 1} into an image")
            with step.with_files(container):
                ran = container.exec(Command(["sh", "-c", step.run], timeout=BUILD_SECONDS))
            if ran.ended != "exited" or ran.exit_code:
                if self._may_differ_by_side(container):
                    return 0
                how = f"exited with {ran.exit_code}" if ran.ended == "exited" else f"was ended ({ran.ended})"
                message = f"set-up step {done + 1} ({step.run}) {how}: {ran.complaint}"
                raise SkilledError(redacted(message + self._refusal_note(container), self._credentials()))
            if container.has_other_processes():
                self._say(f"Set-up step {done + 1} leaves a process running, so it will run in each trial")
                return done
        if steps and self._may_differ_by_side(container):
            return 0
        if steps and _holds_any(container, self._credentials().values()):
            self._say("The set-up steps write a credential to a file, so they will run in each trial")
            return 0
        return len(steps)

    def _may_differ_by_side(self, container: Container) -> bool:
        """Whether a program in the image reads the variable that names a trial's side. Both sides share the image."""
        for name in self._settings.variables_for(WITH_SKILL):
            if found := container.exec(Command(["sh", "-c", _FIRST_TO_NAME, "sh", name], timeout=BUILD_SECONDS)).stdout:
                self._say(f"{found.decode(errors='replace').strip()} names {name}, so set-up will run in each trial")
                return True
        return False


def _unpack(program: Program, run_as_root: RunCommand) -> None:
    """The folder stays writable, for a version that a set-up step installs. Each container has its own copy."""
    if program.unpacks_to:
        unpack = 'mkdir -p "$HOME"; "$1" --version; chmod -R a+rwX "$HOME"'
        variables = {"HOME": IN_SANDBOX, program.unpacks_to: IN_SANDBOX}
        run_as_root(Command(["sh", "-c", unpack, "sh", program.name], variables, "/", timeout=SECONDS))


def _inputs_of(step: SetupStep) -> object:
    return [step.run, *(each.tree.digest for each in step.files)] if step.files else step.run


def _is_idle(entrypoint: Sequence[str]) -> bool:
    return not entrypoint or posixpath.basename(entrypoint[0]) in ("sleep", "tail")


def _commit(container: Container, key: str, steps: int, **config: str) -> None:
    facts = {"prepared": "true", "uid": container.owner[0], "gid": container.owner[1], "steps": steps}
    labels = {f"skilled.{name}": str(value) for name, value in facts.items()} | {daemon.OWNER_LABEL: ""}
    container.api.timeout = BUILD_SECONDS
    container.api.commit(container.id, REPOSITORY, key, conf={"Labels": labels, **config})


def _ids_of(run: RunCommand) -> tuple[int, int]:
    found = run(Command(["sh", "-c", "id -u && id -g"], cwd="/"))
    if found.exit_code:
        raise SkilledError(f"cannot run a command in the image: {found.complaint}")
    uid, gid = found.stdout.split()
    return int(uid), int(gid)


def _holds_any(container: Container, values: Iterable[str]) -> bool:
    """Whether any is in the name or content of any file, as it is or in base64."""
    texts = (text for value in values for text in (value, *in_base64(value)))
    if not (wanted := [text.encode(errors="surrogateescape") for text in texts]):
        return False
    url = f"{container.api.base_url}/v{container.api.api_version}/containers/{container.id}/export"
    with container.api.get(url, stream=True, timeout=BUILD_SECONDS) as reply:
        reply.raise_for_status()
        return has_any(reply.iter_content(MIB), wanted)
