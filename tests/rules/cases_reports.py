"""Cases for declined attempts, and for limits that held on an earlier day."""

from tests.rules.cases import HELLO, Case, case, said
from tests.traffic import assistant, call, result, text, tool, user

FALLBACK = {"type": "fallback", "from": {"model": "claude-fable-5"}, "to": {"model": "claude-opus-4-8"}}
UPLOADED = [user({"type": "document", "source": {"type": "file", "file_id": "file_1"}}, text("Sum it up."))]
LONG_NAME = {"tools": [tool("n" * 65)]}


def editor(version):
    return {"tools": [{"type": f"text_editor_{version}", "name": "str_replace_based_edit_tool"}]}


CASES = [
    Case(
        "declined_block_replayed",
        said(HELLO, assistant(call("toolu_a"), FALLBACK, call("toolu_b")), user(result("toolu_a"), result("toolu_b"))),
        said(HELLO, assistant(text("First,"), FALLBACK, call("toolu_b")), user(result("toolu_b"))),
    ),
    case("beta_missing", {"betas": []}, {"betas": ["files-api-2025-04-14"]}, day="2026-05-01", messages=UPLOADED),
    case("beta_missing", {"day": "2026-08-18"}, {"day": "2026-08-19"}, betas=[], messages=UPLOADED),
    case("tool_name_invalid", LONG_NAME, {"tools": [tool("n" * 64)]}, day="2025-06-01"),
    case("tool_name_invalid", {"day": "2025-06-01"}, {"day": "2026-03-01"}, **LONG_NAME),
    case("tool_version_unsupported", editor("20250429"), editor("20250728"), model="claude-opus-4-6"),
]
