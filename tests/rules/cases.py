"""Table-driven rule tests. A module `tests/rules/**/cases_*.py` lists `CASES`; `test_cases.py` runs them all."""

from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path

from ctxpolicy.exchange import Exchange

MODEL = "claude-sonnet-4-6"


def user(*content):
    return _message("user", content)


def assistant(*content):
    return _message("assistant", content)


def _message(role, content):
    plain = len(content) == 1 and isinstance(content[0], str)
    return {"role": role, "content": content[0] if plain else list(content)}


def text(words="Hello", **fields):
    return {"type": "text", "text": words, **fields}


def tool(name="search", **fields):
    return {"name": name, "input_schema": {"type": "object", "properties": {}}, **fields}


def call(id="toolu_1", name="search", **fields):
    return {"type": "tool_use", "id": id, "name": name, "input": {}, **fields}


def result(id="toolu_1", **fields):
    return {"type": "tool_result", "tool_use_id": id, "content": "Done", **fields}


def sent(
    body=None, /, *, day=None, provider="anthropic", api_version="2023-06-01", betas=None, endpoint="messages", **fields
):
    """A small valid request with `fields` laid over it (`...` removes one), or `body` as it is."""
    if body is None:
        merged = {"model": MODEL, "max_tokens": 2048, "messages": [user("Hello")], **fields}
        body = {key: value for key, value in merged.items() if value is not ...}
    model = body.get("model")
    return Exchange(
        request=body,
        model=model if isinstance(model, str) else MODEL,
        time=day and datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp(),
        provider=provider,
        api_version=api_version,
        betas=None if betas is None else tuple(betas),
        endpoint=endpoint,
    )


class Case:
    """`fails` draws `code` (at `path` and `severity`, where given). `passes` draws neither that code nor any error."""

    def __init__(self, code, fails, passes, path=None, severity=None):
        self.code, self.fails, self.passes, self.path, self.severity = code, fails, passes, path, severity


def all_cases():
    root = Path(__file__).parents[2]
    modules = sorted(Path(__file__).parent.rglob("cases_*.py"))
    names = (".".join(path.relative_to(root).with_suffix("").parts) for path in modules)
    return [case for name in names for case in import_module(name).CASES]
