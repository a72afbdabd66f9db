"""What operators see: logs as JSON lines, and OpenTelemetry spans. Neither holds a prompt, a reply or a key."""

import json
import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from handrail.rules.errors import SetupFailure
from handrail.rules.stop import Stopped

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider

Attributes = dict[str, str | int | float | None]

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
_FLUSH = 0.5
_provider: "TracerProvider | None" = None


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "at": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line)


def log_as_json() -> None:
    """To standard error. A record adds keys of its own with `extra={"fields": {...}}`."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("handrail").setLevel(logging.INFO)
    logging.captureWarnings(True)


def start_tracing() -> None:
    """Does nothing, and imports nothing, unless one of OpenTelemetry's own variables names a collector."""
    global _provider
    named = next(filter(os.environ.get, _ENDPOINTS), None)
    if _provider or not named:
        return
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        # The variable may be meant for other programs, so this stops nothing.
        advice = "In handrail's source folder, run: uv tool install '.[otel]'"
        logging.getLogger(__name__).warning("%s is set, but no spans are sent. %s", named, advice)
        return
    resource = Resource.create({"service.name": os.environ.get("OTEL_SERVICE_NAME") or "handrail"})
    try:
        provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    except ValueError as error:
        raise SetupFailure(f"Cannot send spans: {error}. Check the OTEL_ variables.") from error
    _provider = provider


def flush() -> None:
    """A collector that is down must not hold up the exit."""
    if _provider:
        sender = threading.Thread(target=_provider.force_flush, name="sending spans", daemon=True)
        sender.start()
        sender.join(_FLUSH)


@contextmanager
def span(name: str, **known: str | int | float | None) -> Iterator[Attributes]:
    """Yields the span's attributes, for the block to add to. A name without a dot gets the prefix `handrail.`."""
    if _provider is None:
        yield known
        return
    from opentelemetry.trace import StatusCode

    tracer = _provider.get_tracer("handrail")
    with tracer.start_as_current_span(name, record_exception=False, set_status_on_exception=False) as current:
        try:
            yield known
        except Stopped:
            known["stopped"] = True
            raise
        except Exception as error:
            known |= {"error.type": type(error).__name__, "origin": getattr(error, "origin", None)}
            current.set_status(StatusCode.ERROR)
            raise
        finally:
            for key, value in known.items():
                if value is not None:
                    current.set_attribute(key if "." in key else f"handrail.{key}", value)
