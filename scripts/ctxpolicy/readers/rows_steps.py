"""Rows of `recognition.FORMATS`: name, module, keys, weak keys and opening."""

_STEPS = (
    *("finishReason usage.inputTokens", "finishReason usage.promptTokens", "finishReason providerMetadata"),
    *("stepNumber model.modelId", "content.toolCallId content.toolName", "step.stepNumber", "step.finishReason"),
    *("steps.stepNumber steps.content", "steps.finishReason"),
)
_PI = (
    *("type=session cwd id", "type=message parentId message.role", "type=message message.api message.stopReason"),
    *("type=model_change modelId", "type=thinking_level_change thinkingLevel"),
)

ROWS: tuple[tuple[str, str, tuple[str, ...], tuple[str, ...], str], ...] = (
    ("Vercel AI SDK steps", "vercel_steps", _STEPS, (), ""),
    ("pi session", "pi_session", _PI, (), ""),
)
