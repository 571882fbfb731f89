"""Making spans on a provider of our own, so that a host program's is neither used nor replaced."""

import os
import secrets

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.metrics import NoOpMeterProvider
from opentelemetry.sdk.resources import (
    SERVICE_NAME,
    SERVICE_VERSION,
    TELEMETRY_SDK_LANGUAGE,
    OTELResourceDetector,
    Resource,
)
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.trace import NonRecordingSpan, Span, SpanContext, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

import skilled
from skilled_plugins.observers.tracing.attributes import Attributes, known


class _Ids(IdGenerator):
    """Ids that a host program's `random.seed` cannot repeat. The next span's can be chosen beforehand."""

    chosen: int | None = None

    def generate_span_id(self) -> int:
        chosen, self.chosen = self.chosen, None
        return chosen or secrets.randbits(64) or 1

    def generate_trace_id(self) -> int:
        return secrets.randbits(128) or 1


class Spans:
    """Starts the spans of one trace. Times are in seconds since 1970, and None stands for now."""

    def __init__(self, processor: SpanProcessor) -> None:
        # `Resource.create` would also load the detectors that are named for other programs, and report the machine.
        ours = {SERVICE_NAME: "skilled", SERVICE_VERSION: skilled.__version__, TELEMETRY_SDK_LANGUAGE: "python"}
        resource, self._ids = Resource(ours).merge(OTELResourceDetector().detect()), _Ids()
        provider = TracerProvider(
            resource=resource, id_generator=self._ids, shutdown_on_exit=False, meter_provider=NoOpMeterProvider()
        )
        provider.add_span_processor(processor)
        self._tracer = provider.get_tracer("skilled", skilled.__version__)

    def start(
        self, name: str, parent: Span, attributes: Attributes, at: float | None = None, span_id: int | None = None
    ) -> Span:
        self._ids.chosen, context = span_id, trace.set_span_in_context(parent, Context())
        return self._tracer.start_span(name, context, attributes=known(attributes), start_time=_nanoseconds(at))

    def reserve(self, parent: Span) -> tuple[int, dict[str, str]]:
        """The id of a child that is made later, and the variables that let another program put spans below it."""
        of_parent, span_id, carrier = parent.get_span_context(), self._ids.generate_span_id(), dict[str, str]()
        child = SpanContext(of_parent.trace_id, span_id, False, of_parent.trace_flags, of_parent.trace_state)
        TraceContextTextMapPropagator().inject(carrier, trace.set_span_in_context(NonRecordingSpan(child), Context()))
        return span_id, {name.upper(): value for name, value in carrier.items()}


def caller() -> Span:
    """The host program's current span, or else the one in TRACEPARENT. It is invalid if there is neither."""
    if (current := trace.get_current_span()).get_span_context().is_valid:
        return current
    carrier = {name: os.environ.get(name.upper(), "") for name in ("traceparent", "tracestate")}
    return trace.get_current_span(TraceContextTextMapPropagator().extract(carrier, Context()))


def add_event(span: Span, name: str, attributes: Attributes, at: float | None = None) -> None:
    span.add_event(name, known(attributes), _nanoseconds(at))


def end(span: Span, attributes: Attributes, at: float | None = None, description: str | None = None) -> None:
    """An `error.type` among the attributes makes it a failed span, which `description` explains."""
    span.set_attributes(known(attributes))
    if attributes.get("error.type"):
        span.set_status(StatusCode.ERROR, description)
    span.end(_nanoseconds(at))


def _nanoseconds(seconds: float | None) -> int | None:
    return None if seconds is None else round(seconds * 1e9)
