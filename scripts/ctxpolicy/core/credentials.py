"""What counts as a credential, in a request and in free text. Everything printed or copied passes through here."""

import re
from functools import lru_cache
from typing import Any, NamedTuple
from zlib import crc32

from ctxpolicy.core.recent import Recent

MASK = "REDACTED"
# A shorter secret may be a password, which even a short checksum would help to guess.
_LEAST_TAGGED = 20
# How far from an excerpt a secret that reaches into it may begin. A private key is the longest.
_LONGEST_SECRET = 8192
# Most strings of a request are roles and types, too short to hold a secret and what gives it away.
_SHORTEST_TELLING = 10
# Each request of a conversation repeats the last one's text, so the hashes of texts without a key are remembered.
_known_clean: Recent[int, None] = Recent(100_000)

# A name says what it holds by how it ends. It is matched in lower case and without separators.
_SECRET_NAME = r"""(?x)
    (?: (?<!page)(?<!next)(?<!pagination)(?<!continuation)token
      | (?:secret|password|passwd|passphrase|credential|cookie)s? | authorization | auth
      | (?:db|user|admin|smtp)(?:pass|pwd)
      | (?:api|access|secret|private|auth|subscription|signing|encryption|master|license|account|client|ssh)keys?
    ) (?:value|string|header|base64|b64|pem)? \d* $
"""
_NAMES_REMEMBERED = 4096
# A server is whole without it, and a mask in its place would be sent to the server as a token.
_SERVER_TOKEN = "authorization_token"
_SCHEMA_FIELDS = ("input_schema", "output_schema")
# A mask in one of these would change what the schema accepts.
_SCHEMA_SYNTAX = ("pattern", "$ref")
_HEADER_FIELDS = ("headers", "extra_headers", "default_headers")
_PUBLIC_HEADERS = ("anthropic-", "content-type", "request-id", "retry-after", "x-should-retry", "x-amzn-requestid")


class _Shape(NamedTuple):
    """`pattern` has a group `secret`. It is tried only on text that holds one of `hints`, which is far quicker.

    A hint that is an everyday word counts only with `followed_by` after it.
    """

    hints: tuple[str, ...]
    pattern: str
    followed_by: str = ""

    def is_hinted(self, lower: str) -> bool:
        for hint in self.hints:
            if hint in lower and (not self.followed_by or re.search(hint + self.followed_by, lower)):
                return True
        return False


# The text may be JSON, where a line break is `\n` and a quote is `\"`. No secret takes in a quote or half an escape.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
_QUOTE = r"""\\{0,3}["'`]"""
_NAMES = (
    r"(?i:(?:api|access|secret|private|auth|subscription)[_-]?key|token|secret|password|passwd|credentials?|-key|-auth)"
)
_NAME_HINTS = ("key", "token", "secret", "password", "passwd", "credential", "credentials", "-auth")
_ASSIGNED = r"\W{0,6}[:=]"
_BARE = r"[\w+/=.~@!#%^*-]"
_SET_TO = rf"(?:{_QUOTE}\]?)? ?[:=] ?(?:{_QUOTE})?"
_COOKIE = r"""[\w.-]{1,100}=[^\s;"'`\\]+"""
_SHAPES = (
    _Shape(("sk-ant-",), r"(?P<secret>sk-ant-[\w-]{4,})"),
    _Shape(
        ("sk-", "k_live_", "k_test_"), _START + r"(?P<secret>(?:sk-|[sr]k_(?:live|test)_)(?=[\w-]{0,99}\d)[\w-]{20,})"
    ),
    _Shape(("akia", "asia"), _START + r"(?P<secret>A[KS]IA[A-Z0-9]{16})(?![A-Za-z0-9])"),
    _Shape(("absk", "bedrock-api-key-"), _START + r"(?P<secret>(?:ABSK|bedrock-api-key-)[A-Za-z0-9+/=]{40,})"),
    _Shape(("aiza", "ya29."), _START + r"(?P<secret>(?:AIza|ya29\.)[\w-]{30,})"),
    _Shape(("ghp_", "gho_", "ghs_", "ghu_", "hf_"), _START + r"(?P<secret>(?:gh[posu]|hf)_[A-Za-z0-9]{30,})"),
    _Shape(("github_pat_", "glpat-", "xox"), _START + r"(?P<secret>(?:github_pat_|glpat-|xox[abprs]-)[\w-]{16,})"),
    _Shape(("eyj",), _START + r"(?<![_-])(?P<secret>eyJ[\w-]{8,4096}+\.eyJ[\w-]{8,}\.[\w-]*)"),
    _Shape(("private key-----",), r"PRIVATE KEY-----(?P<secret>(?:[A-Za-z0-9+/=\s]|\\[nr]){20,})"),
    _Shape(("bearer ",), r"[Bb]earer +(?P<secret>(?=[\w.~+/-]{0,99}[\d_-]|\w{20})[\w.~+/=-]{8,})"),
    _Shape(("authorization",), r"(?i:authorization)\W{1,8}(?:Basic|Bearer|Token) +(?P<secret>[\w.~+/=-]{4,})"),
    _Shape(("authorization",), rf"(?i:authorization){_SET_TO}(?P<secret>(?={_BARE}{{0,99}}\d){_BARE}{{8,}}+)(?![(\[])"),
    _Shape(("cookie",), rf"(?i:cookie){_SET_TO}(?P<secret>{_COOKIE}(?:; ?{_COOKIE})*)"),
    _Shape(("://",), r"""://[^\s/:@"'\\]{0,200}:(?P<secret>[^\s/@"'\\]{1,500})@"""),
    _Shape(
        ("key=", "token=", "secret=", "sig=", "signature=", "credential=", "password=", "auth="),
        r"[?&;][\w.-]{0,40}?(?i:key|token|secret|sig|signature|credential|password|auth)=(?P<secret>[\w%+/=.~-]{4,})",
    ),
    # A quoted value under a telling name, as in source code and JSON.
    _Shape(
        _NAME_HINTS,
        rf"""(?:{_NAMES}|KEY)(?:{_QUOTE}\]?|: ?str(?:ing)?)? ?[:=] ?{_QUOTE}"""
        rf"""(?P<secret>[^\s"'`\\${{][^\s"'`\\]{{5,}})""",
        _ASSIGNED,
    ),
    # A bare value, as in a shell or YAML. A variable's name or a call is told apart by having no digit, or a bracket.
    _Shape(_NAME_HINTS, rf"(?:KEY|TOKEN|SECRET|PASSWORD)=(?P<secret>{_BARE}{{6,}}+)(?![(\[])", "="),
    _Shape(
        _NAME_HINTS,
        rf"{_NAMES} ?[:=] ?(?P<secret>(?={_BARE}{{0,99}}\d)(?=\d{{0,99}}[A-Za-z]){_BARE}{{8,}}+)(?![(\[])",
        _ASSIGNED,
    ),
)
_ANY_QUERY = _Shape(("://",), r"""://[^\s"'`?]{1,2000}+\?(?P<secret>[^\s"'`\\]+)""")


def masked(text: str) -> str:
    """The text with a mask in place of each evident key."""
    if len(text) < _SHORTEST_TELLING or hash(text) in _known_clean:
        return text
    shown = _masked_between(text, 0, len(text), _SHAPES)
    if shown == text:
        _known_clean.put(hash(text), None)
    return shown


def quotable(text: str, start: int, end: int) -> str:
    """`text[start:end]` of a prompt or of source code, without its keys or the query of any URL.

    It is masked before it is cut, because a key that has lost its beginning is no longer evident.
    """
    offset = max(0, start - _LONGEST_SECRET)
    around = text[offset : end + _LONGEST_SECRET]
    return _masked_between(around, start - offset, end - offset, (*_SHAPES, _ANY_QUERY))


def _masked_between(text: str, start: int, end: int, shapes: tuple[_Shape, ...]) -> str:
    pieces, done = [], start
    for first, last in _secret_spans(text, shapes):
        if last > done and first < end:
            pieces += [text[done:first], _mask(text[first:last])]
            done = last
    return "".join([*pieces, text[done:end]])


def without_credentials(value: Any) -> Any:
    """A copy of a request, a reply or any other JSON that can be shown or saved. Its shape stays as it is."""
    if isinstance(value, str):
        return masked(value)
    if isinstance(value, list | tuple):
        return [without_credentials(item) for item in value]
    if isinstance(value, dict):
        return {key: _member(value, key) for key in value}
    return value


def _member(holder: dict[str, Any], key: str) -> Any:
    value, field = holder[key], str(key).lower().replace("-", "_")
    if isinstance(value, dict):
        if field in _SCHEMA_FIELDS or (field == "schema" and holder.get("type") == "json_schema"):
            return _schema(value)
        if field in _HEADER_FIELDS:
            return {name: _header(str(name), text) for name, text in value.items()}
    if field == "mcp_servers" and isinstance(value, list):
        return [without_credentials(_without_token(server)) for server in value]
    # Settings and headers are also written as pairs: {"name": "DB_PASSWORD", "value": ...}.
    if _names_a_secret(str(holder.get("name") or holder.get("key")) if field == "value" else key):
        return _all_masked(value)
    # The addresses that the web tools found are public, and are part of the prompt.
    if isinstance(value, str) and field.endswith("url") and not str(holder.get("type")).startswith("web_"):
        return _url(value, is_server="name" in holder or field == "mcp_server_url")
    return without_credentials(value)


@lru_cache(_NAMES_REMEMBERED)
def _names_a_secret(name: object) -> bool:
    """A `key` is mostly a lookup's, so it counts only with a word that says otherwise, or as a variable's name."""
    words = re.sub(r"[\W_]", "", str(name).lower())
    return str(name).endswith("_KEY") or re.search(_SECRET_NAME, words) is not None


def _all_masked(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_all_masked(item) for item in value]
    if isinstance(value, dict):
        return {key: without_credentials(item) if key == "type" else _all_masked(item) for key, item in value.items()}
    return _mask(value) if isinstance(value, str) and value else value


def _without_token(server: Any) -> Any:
    return {key: item for key, item in server.items() if key != _SERVER_TOKEN} if isinstance(server, dict) else server


def _schema(part: Any, keyword: str = "") -> Any:
    """A schema's names describe values and hold none, so only its free text is looked at."""
    if isinstance(part, list | tuple):
        return [_schema(item) for item in part]
    if isinstance(part, dict):
        return {key: _schema(item, key) for key, item in part.items()}
    return masked(part) if isinstance(part, str) and keyword not in _SCHEMA_SYNTAX else part


def _header(name: str, value: Any) -> Any:
    is_public = name.lower().startswith(_PUBLIC_HEADERS) or not isinstance(value, str)
    return without_credentials(value) if is_public else _mask(value)


def _url(url: str, is_server: bool) -> str:
    """Any part of a query may be a signature, and some MCP servers take their key as a step of the path."""
    url = re.sub(r"(?<=://)[^/?#]+(?=@)", lambda user: _mask(user[0]), url, count=1)
    url = re.sub(r"(?<=[?#]).+", lambda query: _mask(query[0], always_tagged=True), url, count=1)
    if is_server:
        url = re.sub(r"(?<=[^/]/)[\w=%-]{20,}+(?=[/?#]|$)", lambda step: _mask(step[0]), url)
    return masked(url)


def _mask(secret: str, always_tagged: bool = False) -> str:
    """The tag keeps two secrets apart, so that a key that changes still shows as the cause of a cache miss."""
    if secret.startswith(MASK):
        return secret
    if len(secret) < _LEAST_TAGGED and not always_tagged:
        return MASK
    return f"{MASK}-{crc32(secret.encode(errors='replace')) & 0xFFFF:04x}"


def _secret_spans(text: str, shapes: tuple[_Shape, ...]) -> list[tuple[int, int]]:
    """In order, with those that overlap joined."""
    lower = text.lower()
    hinted = (shape for shape in shapes if shape.is_hinted(lower))
    spans: list[tuple[int, int]] = []
    for start, end in sorted(found.span("secret") for shape in hinted for found in re.finditer(shape.pattern, text)):
        if spans and start <= spans[-1][1]:
            start, earlier_end = spans.pop()
            end = max(end, earlier_end)
        spans.append((start, end))
    return spans
