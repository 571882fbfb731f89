"""What a sandbox on this machine cannot honour."""

from skilled.plugin import Environment


def refuse_container_settings(environment: Environment, because: str) -> None:
    """Raise ValueError for a setting that only a container can honour."""
    if given := [key for key in ("image", "entrypoint", "sandbox_timeout_seconds") if getattr(environment, key)]:
        raise ValueError(f"'{given[0]}' needs a container; {because}")
