"""Finding the suite's image, and pulling it when the engine lacks it."""

import time
from typing import Any

import docker
from docker.errors import APIError, NotFound

from skilled.errors import SkilledError
from skilled.plugin import Say
from skilled.plugin.files import MIB

PROGRESS_SECONDS = 3


def inspect(api: docker.APIClient, image: str) -> dict[str, Any]:
    return dict(api.inspect_image(image))  # type: ignore[no-untyped-call]


def exists(api: docker.APIClient, image: str) -> bool:
    try:
        return bool(inspect(api, image))
    except NotFound:
        return False


def find_or_pull(api: docker.APIClient, image: str, say: Say) -> dict[str, Any]:
    try:
        if not exists(api, image):
            _pull(api, image, say)
        return inspect(api, image)
    except APIError as error:
        raise _cannot_pull(image, error.explanation) from error


def _pull(api: docker.APIClient, image: str, say: Say) -> None:
    say(f"Pulling {image}")
    layers: dict[str, tuple[int, int]] = {}
    said = 0.0
    for event in api.pull(image, stream=True, decode=True):
        # Once the pull has begun, a failure comes as an event.
        if failure := event.get("error") or event.get("errorDetail", {}).get("message"):
            raise _cannot_pull(image, failure)
        if event.get("status") == "Downloading" and (total := event.get("progressDetail", {}).get("total")):
            layers[event["id"]] = event["progressDetail"].get("current", 0), total
            if time.monotonic() - said > PROGRESS_SECONDS:
                done, known = (sum(sizes) / MIB for sizes in zip(*layers.values(), strict=True))
                say(f"Pulling {image}: {done:.0f} of {known:.0f} MiB")
                said = time.monotonic()


def _cannot_pull(image: str, reason: object) -> SkilledError:
    return SkilledError(f"cannot pull the image {image}: {reason}. Check its name, build it, or run `docker login`.")
