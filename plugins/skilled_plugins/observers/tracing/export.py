"""Getting spans to the collector in the background, so that its troubles never become the run's."""

import logging
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from opentelemetry.metrics import NoOpMeterProvider
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

from skilled.errors import SkilledError, loggable
from skilled.plugin.credentials import redacted, secrets_among
from skilled_plugins.observers.tracing import setting
from skilled_plugins.wording import count, one_line

LAST_WAIT_MS = 3000
QUEUED_SPANS = 16384
BATCH, BATCH_WITH_CONTENT = 128, 16
"""They keep a request under the 4 MiB that collectors take over gRPC, even if agents' spans are full of events."""
_HEADER_LOGGER = "opentelemetry.util.re"
_LOGGERS = (
    _HEADER_LOGGER,
    "opentelemetry.exporter.otlp.proto.grpc.exporter",
    "opentelemetry.exporter.otlp.proto.http.trace_exporter",
    "opentelemetry.sdk._shared_internal",
)
_KEPT: ContextVar[list[logging.LogRecord] | None] = ContextVar("kept", default=None)


def _unless_kept(record: logging.LogRecord) -> bool:
    if (kept := _KEPT.get()) is not None:
        kept.append(record)
    return kept is None


@contextmanager
def _keeping_log(records: list[logging.LogRecord]) -> Iterator[None]:
    """The SDK logs every retry, and quotes headers. What it logs for a host program's own exporters is left alone."""
    token = _KEPT.set(records)
    try:
        yield
    finally:
        _KEPT.reset(token)


def _shown(complaint: str) -> str:
    return loggable(one_line(redacted(complaint, secrets_among(os.environ)), 400))


class _CountingExporter(SpanExporter):
    """The OTLP exporter that the variables describe, with a count of what arrived."""

    def __init__(self) -> None:
        specific, general = "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"
        self.protocol = setting(specific) or setting(general) or "http/protobuf"
        self.delivered, self.log = 0, list[logging.LogRecord]()
        for name in _LOGGERS:
            logging.getLogger(name).addFilter(_unless_kept)
        if self.protocol not in ("grpc", "http/protobuf"):
            variable = specific if setting(specific) else general
            raise SkilledError(f"{variable} is '{self.protocol}', and should be http/protobuf or grpc")
        try:
            with _keeping_log(self.log):
                self._exporter = _otlp_exporter(self.protocol)
        except ModuleNotFoundError:
            raise
        except Exception as error:
            raise SkilledError(f"the OTEL_EXPORTER_OTLP variables cannot be used: {_shown(str(error))}") from None
        if any(record.name == _HEADER_LOGGER for record in self.log):
            self.shutdown()
            raise SkilledError(
                "OTEL_EXPORTER_OTLP_HEADERS and OTEL_EXPORTER_OTLP_TRACES_HEADERS should be name=value,name=value"
            )
        self.log.clear()

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        del self.log[1:]  # The first complaint is the one that is shown.
        try:
            with _keeping_log(self.log):
                result = self._exporter.export(spans)
        except Exception:  # Its text may quote a header.
            return SpanExportResult.FAILURE
        self.delivered += len(spans) * (result is SpanExportResult.SUCCESS)
        return result

    def shutdown(self) -> None:
        with _keeping_log([]):  # It complains of a second call.
            self._exporter.shutdown()


def _otlp_exporter(protocol: str) -> SpanExporter:
    if protocol == "grpc":
        from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc

        return over_grpc.OTLPSpanExporter(meter_provider=NoOpMeterProvider())
    from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http

    return over_http.OTLPSpanExporter(meter_provider=NoOpMeterProvider())


class Export(SpanProcessor):
    """Queues the spans that end, and sends them from a thread of its own."""

    def __init__(self, has_content: bool) -> None:
        if not (wait := setting("OTEL_BSP_EXPORT_TIMEOUT") or str(LAST_WAIT_MS)).isdecimal():
            raise SkilledError(f"OTEL_BSP_EXPORT_TIMEOUT is '{wait}', and should be a number of milliseconds")
        self._exporter, self._ended, self._last_wait = _CountingExporter(), 0, int(wait) / 1000
        queue = None if setting("OTEL_BSP_MAX_QUEUE_SIZE") else QUEUED_SPANS
        batch = None if setting("OTEL_BSP_MAX_EXPORT_BATCH_SIZE") else BATCH_WITH_CONTENT if has_content else BATCH
        self._batches = BatchSpanProcessor(
            self._exporter, max_queue_size=queue, max_export_batch_size=batch, meter_provider=NoOpMeterProvider()
        )

    def on_end(self, span: ReadableSpan) -> None:
        self._ended += 1
        with _keeping_log([]):
            self._batches.on_end(span)

    def shutdown(self) -> None:
        """Wait a little for what is left, and warn once if anything has not arrived."""
        (sending := threading.Thread(target=self._batches.shutdown, daemon=True)).start()
        sending.join(self._last_wait)
        if not (lost := self._ended - self._exporter.delivered):
            return
        what = f"{lost:,} of the trace's {count(self._ended, 'span')} did not reach the collector"
        reason = f"It did not take them within {self._last_wait:g} s of the end of the run." * sending.is_alive()
        if log := self._exporter.log:
            reason = _shown(log[0].getMessage())
        message = f"warning: {what} over {self._exporter.protocol}. {reason}"
        logging.getLogger("skilled").warning(message.strip())
        self._exporter.shutdown()  # Or it would go on trying in a host program.
