"""Rows of `recognition.FORMATS`: name, module, keys, weak keys and opening."""

_OTLP = ("resourceSpans", "resource_spans", "resourceLogs", "resource_logs", "resourceMetrics", "resource_metrics")

ROWS: tuple[tuple[str, str, tuple[str, ...], tuple[str, ...], str], ...] = (
    ("OpenTelemetry", "otel", (*_OTLP, "context.trace_id context.span_id"), (), ""),
)
