"""The headers and body of one side of a recorded call, however its recorder wrote them down."""

import json
import re

from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text
from ctxpolicy.wire.codings import decode
from ctxpolicy.wire.frames import from_base64
from ctxpolicy.wire.parsing import Unreadable, parse_json

_BODY_KEYS = ("parsed_body", "body", "body_raw", "request_body", "postData", "content")
_PLAIN = re.compile(rb'(\xef\xbb\xbf)?\s*(\{\s*["}]|\[\s*\{|event:|data:|: ?\w)|\0.{11}.:\w+-type', re.DOTALL)
_CODINGS_BY_MAGIC = {b"\x1f\x8b": "gzip", b"\x28\xb5": "zstd"}


def headers_of(side: JsonObject) -> dict[str, str]:
    """Names in lower case, and the values of a repeated header joined."""
    stated = side.get("headers")
    pairs = [(as_object(pair).get("name"), as_object(pair).get("value")) for pair in as_list(stated)]
    headers: dict[str, list[str]] = {}
    for name, value in pairs or as_object(stated).items():
        values = value if isinstance(value, list) else [value]
        headers.setdefault(text_of(name).lower(), []).extend(map(text_of, values))
    return {name: ", ".join(values) for name, values in headers.items()}


def text_of(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(value) if isinstance(value, str | int) else ""


def body_of(side: JsonObject, headers: dict[str, str]) -> bytes:
    """The body as plain bytes; empty where none was recorded."""
    data = _bytes_of(next((side[key] for key in _BODY_KEYS if side.get(key)), b""))
    # Recorders that store a body decompressed often keep its content-encoding header, and others drop only the header.
    if _PLAIN.match(data):
        return data
    return decode(data, _CODINGS_BY_MAGIC.get(data[:2]) or headers.get("content-encoding", ""))


def was_parsed(side: JsonObject) -> bool:
    """Whether the recorder stored the body as data, in which case it may have sorted the keys."""
    return bool(side.get("parsed_body")) or "messages" in as_object(side.get("body"))


def _bytes_of(body: object) -> bytes:
    if isinstance(body, str):
        return body.encode(errors="surrogatepass")
    if isinstance(body, list) and all(isinstance(chunk, str | bytes) for chunk in body):
        return b"".join(map(_bytes_of, body))
    if isinstance(body, dict) and (unwrapped := _unwrap(body)) is not None:
        return unwrapped
    if isinstance(body, dict | list):
        return json.dumps(body, default=text_of).encode()
    return body if isinstance(body, bytes) else b""


def _unwrap(body: JsonObject) -> bytes | None:
    """None for an object that is the body itself."""
    if body.get("base64_string"):
        return from_base64(_bytes_of(body["base64_string"]))
    if "string" in body or "base64_string" in body:
        return _bytes_of(body.get("string"))
    if "state" in body and len(body) == 1:
        # A pickled BytesIO: its bytes, its position and its attributes.
        return _bytes_of(as_list(body["state"])[:1])
    if {"text", "mimeType", "size"}.isdisjoint(body):
        return None
    text = as_text(body.get("text"))
    if body.get("_isBinary"):
        return b"".join(map(_from_hex, _chunks(text)))
    if "base64" in (body.get("encoding"), body.get("_encoding")):
        return b"".join(map(from_base64, _chunks(text)))
    return _bytes_of(text)


def _chunks(text: str) -> list[str]:
    """Polly.JS writes a binary body as a JSON array of its chunks."""
    return list(map(as_text, as_list(parse_json(text)))) if text.startswith("[") else [text]


def _from_hex(text: str) -> bytes:
    try:
        return bytes.fromhex(text)
    except ValueError as error:
        raise Unreadable("damaged hexadecimal data") from error
