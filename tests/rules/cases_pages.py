"""Cases for damaged media, for schemas, and for what each tool's page asks."""

import base64
import random
import struct
import zlib

from tests.rules.cases import (
    HELLO,
    MCP,
    SEARCH,
    SERVER_CALL,
    SERVER_RESULT,
    STRING,
    Case,
    case,
    closed,
    document,
    formatted,
    png,
    said,
)
from tests.traffic import assistant, text, tool, user


def chunk(kind, body=b""):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


NOISE = random.Random(1).randbytes(64 * 192)
ROWS = b"".join(b"\0" + NOISE[start : start + 192] for start in range(0, len(NOISE), 192))
HEADER = b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", struct.pack(">IIBBBBB", 64, 64, 8, 2, 0, 0, 0))
PNG = HEADER + chunk(b"IDAT", zlib.compress(ROWS, 0)) + chunk(b"IEND")
JPEG = b"\xff\xd8\xff\xc0\x00\x0b\x08\x00\x08\x00\x08\x01\x01\x11\x00\xff\xda" + bytes(40) + b"\xff\xd9"
GIF = b"GIF89a\x08\x00\x08\x00" + b"\x01" * 30 + b"\x00;"
WEBP = b"RIFF" + struct.pack("<I", 52) + b"WEBPVP8X" + bytes(44)
PDF = b"%PDF-1.7\n1 0 obj << /Type /Page >> endobj\ntrailer << /Root 2 0 R >>\n%%EOF\n"
RUNNER = {"type": "code_execution_20260120", "name": "code_execution"}
PNG_TEXT = base64.b64encode(PNG).decode()


def attached(data, media_type="image/png"):
    spelt = data if isinstance(data, str) else base64.b64encode(data).decode()
    kind = "document" if media_type == "application/pdf" else "image"
    return {"type": kind, "source": {"type": "base64", "media_type": media_type, "data": spelt}}


def answered(*content, name="read", toolset=None, after=(), **call_fields):
    member = {"toolset_name": toolset} if toolset else {}
    call = {"type": "tool_use", "id": "toolu_1", "name": name, "input": {}, **member, **call_fields}
    result = {"type": "tool_result", "tool_use_id": "toolu_1", "content": list(content), **member}
    running = {"container": "container_1", "tools": [RUNNER]} if "caller" in call else {}
    return said(HELLO, assistant(call), user(result, *after), **running)


def damaged(code, wrong, right=PNG, media_type="image/png"):
    return Case(code, answered(attached(wrong, media_type)), answered(attached(right, media_type)))


def linked(url):
    return said(user({"type": "image", "source": {"type": "url", "url": url}}))


def crowd(edge, others=20, documents=0, **fields):
    return said(user(png(edge), *[png()] * others, *[document(False)] * documents), **fields)


MEDIA = [
    damaged("media_invalid", ""),
    damaged("media_invalid", PNG[:6000]),
    damaged("media_invalid", PNG[:12]),
    damaged("media_invalid", PNG_TEXT[:8000] + "... [truncated]"),
    damaged("media_invalid", PNG_TEXT[:8001]),
    damaged("media_invalid", f"b'{PNG_TEXT}'"),
    damaged("media_invalid", f"image/png;base64,{PNG_TEXT}"),
    damaged("media_invalid", base64.urlsafe_b64encode(PNG).decode()),
    damaged("media_invalid", PNG_TEXT.encode()),
    damaged("media_invalid", b"<svg></svg>"),
    damaged("media_invalid", WEBP[:40], WEBP, "image/webp"),
    damaged("media_invalid", PDF[:30], PDF, "application/pdf"),
    damaged("media_invalid", b"PK\x03\x04", PDF, "application/pdf"),
    damaged("media_doubtful", PDF[:-6], PDF + bytes(6000), "application/pdf"),
    damaged("media_doubtful", PNG[:-12], PNG + bytes(6000)),
    damaged("media_doubtful", JPEG[:-9], JPEG + bytes(6000), "image/jpeg"),
    damaged("media_doubtful", GIF[:-9], GIF, "image/gif"),
    damaged("media_doubtful", base64.encodebytes(PNG).decode()),
    damaged("media_doubtful", base64.b64encode(GIF + bytes(1)).decode().rstrip("="), GIF, "image/gif"),
    Case("media_invalid", linked("s3://bucket/a.png"), linked("https://example.com/a.png")),
    Case("media_too_large", crowd(2001, day="2026-08-22"), crowd(2001, day="2026-11-12")),
    Case("media_too_large", crowd(3001, 19, 1, provider="vertex"), crowd(3001, 19, 1)),
]


def in_tool(code, wrong, right=STRING, **fields):
    return case(code, *({"tools": [tool(input_schema=closed(a=each), **fields)]} for each in (wrong, right)))


def in_output(wrong, right=STRING, code="strict_schema_unsupported"):
    return case(code, formatted(closed(a=wrong)), formatted(closed(a=right)))


def matching(pattern):
    return STRING | {"pattern": pattern}


def example(value):
    schema = closed(a={"type": "array", "items": closed(n={"type": "integer", "maximum": 5})})
    return {"tools": [tool(input_schema=schema, input_examples=[{"a": [value]}])]}


NULL, ARRAY = {"type": "null"}, {"type": "array", "items": STRING}
EITHER = {"anyOf": [STRING, NULL]}
NOT_THE_DRAFT = [
    *(None, {"type": "STRING"}, {"type": []}, {"type": ["string", "string"]}, {"description": None}),
    *({"required": ["a", "a"]}, {"required": True}, {"properties": []}, {"anyOf": []}, {"anyOf": ["string"]}),
    *({"minimum": "1"}, {"minimum": 0, "exclusiveMinimum": True}, {"maxLength": -1}, {"multipleOf": 0}),
    *({"examples": "a"}, {"$id": "#/properties/a"}, {"additionalProperties": "false"}, {"uniqueItems": 1}),
    *({"not": {"type": "any"}}, {"patternProperties": {"^a": {"type": "text"}}}),
]
SCHEMAS = [
    *(in_tool("tool_schema_invalid", wrong) for wrong in NOT_THE_DRAFT),
    in_tool("tool_schema_invalid", {"$ref": "#"}, allowed_callers=["code_execution_20260120"]),
    in_tool("schema_doubtful", {"$ref": "#/$defs/Gone"}, {"$ref": "#"}),
    in_tool("strict_schema_unsupported", {"description": "Anything"}, strict=True),
    *(case("tool_example_invalid", example(wrong), example({"n": 5})) for wrong in ({"n": 6}, {}, {"n": 1, "m": 1})),
    in_output({}, {"const": "a"}),
    in_output(ARRAY | {"items": {}}, ARRAY),
    in_output(ARRAY | {"items": [STRING]}, ARRAY),
    in_output({"type": "array", "prefixItems": [STRING]}, ARRAY),
    in_output({"type": ["string", "null"], "enum": ["a", None]}, {"anyOf": [STRING | {"enum": ["a"]}, NULL]}),
    in_output(STRING | {"enum": ["a", None]}, {"type": "number", "enum": [1, 2.5]}),
    in_output({"type": ["string", "null"], "format": "binary"}, {"type": ["string", "null"], "format": "date"}),
    in_output(EITHER | STRING, EITHER | {"description": "A name", "default": None}),
    in_output(EITHER | {"discriminator": {"propertyName": "kind"}}, EITHER),
    in_output({"oneOf": [STRING, NULL]}, EITHER),
    in_output(closed(b=STRING) | {"dependentRequired": {"b": ["c"]}}, closed(b=STRING)),
    in_output(closed() | {"unevaluatedProperties": False}, closed()),
    in_output({"$ref": "#/$defs/Gone"}),
    in_output(closed(b={"$ref": "#/properties/a"}), closed(b=STRING, c={"$ref": "#/properties/a/properties/b"})),
    in_output({"type": "str"}),
    in_output(matching(r"(?<x>a)\k<x>"), matching(r"\(?=[\b]\\1")),
    in_output(matching("a{1,5000}"), matching("a{1,20}"), "schema_doubtful"),
    in_output(matching("(a b){0,7}"), matching("(a b)+"), "schema_doubtful"),
    in_output(True, code="schema_doubtful"),
]


def tools(code, wrong, right, *others):
    return case(code, {"tools": [wrong, *others]}, {"tools": [right, *others]}, model="claude-opus-5")


def browser(**configs):
    return {"type": "browser_toolset_20260801", "configs": configs}


def located(**fields):
    return SEARCH | {"user_location": {"type": "approximate", **fields}}


def state(*tabs, **fields):
    return {"type": "browser_state", "tabs": list(tabs), **fields}


def browsed(*content, name="navigate"):
    return answered(*content, name=name, toolset="browser")


def citing(*before):
    cited = {"url": "https://example.com", "title": "Home", "cited_text": "Hi", "encrypted_index": "aQ=="}
    answer = text("Hi", citations=[{"type": "web_search_result_location", **cited}])
    return said(HELLO, assistant(*before, answer), HELLO, tools=[SEARCH])


def found(words):
    return said(user({"type": "search_result", "source": "kb://1", "title": "One", "content": [text(words)]}))


TAB = {"tab_id": "1", "title": "Home", "url": "https://example.com", "active": True}
OPENED = [{"type": "tab_opened", "tab_id": "1"}]
BY_CODE = {"caller": {"type": "code_execution_20260120", "tool_id": "srvtoolu_1"}}
FINDER = {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"}
ADVISOR = {"type": "advisor_20260301", "name": "advisor", "model": "claude-opus-5"}
DEFERRED = {"defer_loading": True}
WRONG_STATES = [
    *(state(TAB | {"active": False}), state(TAB, TAB | {"active": False}), state(TAB, state_changes=[])),
    *(state(TAB | {"title": "a\nb"}), state(TAB | {"url": "a" * 4097}), state(state_changes=OPENED)),
    state(TAB, *(TAB | {"tab_id": f"t{number}", "active": False} for number in range(100))),
]
TOOLS = [
    tools("tool_setting_invalid", browser(find=DEFERRED), browser(read_console=DEFERRED)),
    tools("tool_setting_invalid", located(), located(city="Oslo")),
    tools("tool_setting_invalid", located(country="USA"), located(country="US")),
    tools("tool_search_deferred", FINDER | DEFERRED, FINDER, tool()),
    tools("max_tokens_too_high", ADVISOR | {"max_tokens": 128_001}, ADVISOR | {"max_tokens": 128_000}),
    case("tool_setting_invalid", {"mcp_servers": [MCP[0] | {"url": "http://example.com"}]}, {"mcp_servers": MCP}),
    case("mcp_server_mismatch", {"mcp_servers": MCP * 2}, {"mcp_servers": MCP}),
    tools("tool_setting_invalid", SEARCH | {"allowed_domains": []}, SEARCH | {"allowed_domains": ["example.com"]}),
    Case("citation_unresolved", citing(), citing(SERVER_CALL, SERVER_RESULT)),
    *(Case("value_out_of_range", answered(name=name), answered(name="a" * 200)) for name in ("", "a" * 201)),
    Case("content_empty", found(""), found("Hi")),
    Case("tool_result_invalid", answered(png(), **BY_CODE), answered(png())),
    Case("tool_result_invalid", answered(text("1"), after=[text("Go")], **BY_CODE), answered(text("1"), **BY_CODE)),
    Case("tool_result_invalid", browsed(document(False)), browsed(text("Done"))),
    *(Case("browser_state_invalid", browsed(wrong), browsed(state(TAB))) for wrong in WRONG_STATES),
    Case("browser_state_invalid", answered(state(TAB)), browsed(state(TAB))),
    Case("browser_state_invalid", browsed(state(TAB), state(TAB)), browsed(text("Done"), state(TAB))),
    Case("browser_state_invalid", browsed(text("Done"), name="list_tabs"), browsed(state(), name="list_tabs")),
    Case("browser_state_invalid", *(browsed(state(TAB, state_changes=c), name="new_tab") for c in (None, OPENED))),
]
CASES = MEDIA + SCHEMAS + TOOLS
