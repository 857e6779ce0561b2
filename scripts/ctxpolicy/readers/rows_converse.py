"""Rows of `recognition.FORMATS`: name, module, keys, weak keys and opening."""

# Converse bodies and replies are lines of a trace, under keys of their own.
_KEYS = (
    *("modelId messages", "modelId system", "modelId toolConfig", "modelId promptVariables"),
    *("inferenceConfig messages", "inferenceConfig system", "toolConfig messages"),
    *("request.modelId request.system", "request.inferenceConfig", "output.message stopReason usage"),
)
ROWS: tuple[tuple[str, str, tuple[str, ...], tuple[str, ...], str], ...] = (
    ("trace", "trace", _KEYS, ("inferenceConfig", "toolConfig"), ""),
)
