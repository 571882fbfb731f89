"""The `tracing` observer. Every run imports this file, so the rest waits until the variables ask for a trace."""

import os

from skilled.errors import SkilledError
from skilled.plugin import Options
from skilled.run.hooks import hook

_SWITCHES = ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_TRACES_EXPORTER")


class _NoTracing:
    """The observer of a run that is not traced."""

    @hook
    def repository_started(self) -> None:
        """Having this makes it one observer for all of the Skills."""


def tracing(options: Options) -> object:
    """Sends the run to an OpenTelemetry collector as a trace, if the standard variables name one.

    The observer is for one run. Raises `SkilledError` if a trace is asked for and cannot be sent.
    """
    switch = next(filter(setting, _SWITCHES), None)
    exporters = {name.strip() for name in (setting("OTEL_TRACES_EXPORTER") or "otlp").split(",")}
    if not switch or setting("OTEL_SDK_DISABLED") == "true" or "none" in exporters:
        return _NoTracing()
    if "otlp" not in exporters:
        raise SkilledError(f"OTEL_TRACES_EXPORTER is '{setting('OTEL_TRACES_EXPORTER')}', and should be otlp or none")
    try:
        from skilled_plugins.observers.tracing.observer import Tracing

        return Tracing()
    except ModuleNotFoundError as error:
        advice = "pip install 'skilled-eval[otel]'. If it is meant for another program, set OTEL_TRACES_EXPORTER=none"
        raise SkilledError(f"{switch} is set, but tracing needs an extra: {advice}") from error


def setting(name: str) -> str:
    """A variable whose case does not matter. An empty one counts as unset."""
    return os.environ.get(name, "").strip().lower()
