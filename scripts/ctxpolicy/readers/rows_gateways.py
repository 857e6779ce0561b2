"""Rows of `recognition.FORMATS`: name, module, keys, weak keys and opening."""


def _csv_header(*columns: str) -> str:
    return r"\s*(?![{\[\s])" + "".join(rf"(?=[^\n]*\b{column}\b)" for column in columns)


_LITELLM = (
    *("call_type startTime", "call_type litellm_call_id", "call_type custom_llm_provider", "call_type request_id"),
    *("data.call_type data.request_id", "standard_logging_object.call_type"),
)
_LANGSMITH = (
    *("run_type start_time", "run_type trace_id", "run_type inputs", "dotted_order trace_id"),
    *("post.run_type", "post.dotted_order", "patch.dotted_order", "runs.run_type"),
)
_MULTIPART = r'\s*--\S+\r?\n(?i:content-disposition): *form-data; *name="(?:post|patch)\.'
_LANGFUSE = (
    *(
        f"{within}type {within}{trace} {within}{start}"
        for within in ("", "data.", "observations.")
        for trace, start in (("traceId", "startTime"), ("trace_id", "start_time"))
    ),
    *("type=GENERATION", "htmlPath observations", "data.htmlPath", "trace.projectId trace.timestamp"),
)

ROWS: tuple[tuple[str, str, tuple[str, ...], tuple[str, ...], str], ...] = (
    ("LiteLLM", "litellm", _LITELLM, (), _csv_header("request_id", "call_type", "startTime")),
    ("LangSmith", "langsmith", _LANGSMITH, (), _MULTIPART),
    ("Langfuse", "langfuse", _LANGFUSE, (), _csv_header("type", "trace(?:Id|_id)", "start(?:Time|_time)")),
)
