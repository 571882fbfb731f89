"""Finding the suite's image, and pulling it when the engine lacks it."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import docker
from docker.errors import APIError, NotFound

from skilled.errors import SkilledError
from skilled.plugin import Say
from skilled.plugin.files import MIB

PROGRESS_SECONDS = 3
_making: dict[str, threading.Lock] = {}


def inspect(api: docker.APIClient, image: str) -> dict[str, Any]:
    return dict(api.inspect_image(image))  # type: ignore[no-untyped-call]


def find_or_make(api: docker.APIClient, image: str, make: Callable[[], None]) -> dict[str, Any]:
    """What the engine says of an image. Suites that start together and lack the same one make it once."""
    with _making.setdefault(image, threading.Lock()):
        with suppress(NotFound):
            return inspect(api, image)
        make()
        return inspect(api, image)


def find_or_pull(api: docker.APIClient, image: str, say: Say) -> dict[str, Any]:
    try:
        return find_or_make(api, image, lambda: _pull(api, image, say))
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
