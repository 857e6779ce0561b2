"""The signs by which a request's route is known: one for its tools, and one for each of a few sentences.

The sentences are the first and last of the system prompt. A sign is made from the lengths of words, without those that
have a capital, a figure or a symbol, so a name, a date or an id leaves it as it is. It needs no secret key, so a policy
that holds it fits on any machine.
"""

import re
from functools import lru_cache
from zlib import crc32

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text
from ctxpolicy.request.blocks import system_blocks

_SENTENCES_AT_EACH_END, _CHARACTERS_AT_EACH_END, _WORDS_OF_A_CUT_SENTENCE = 4, 1200, 8
# Shorter sentences, such as "Current time: ...", turn up in unrelated prompts.
_TELLING_WORDS = 4
# Chinese, Japanese and Thai put no spaces between words, so there a whole clause is taken for one.
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]")
_CHARACTERS_A_WORD = 3
_SENTENCE_END = re.compile(r"[.!?\u061f\u0964]\s+|[\n\u3002\uff01\uff1f]")
_WORD = re.compile(r"[^\s\u3001\uff0c\uff1a\uff1b]+")
_PUNCTUATION = ".,:;!?()[]\"'`*\u201c\u201d\u2018\u2019"
_NOT_PLAIN = re.compile(r"[\d!-&(-@\[-`{-~]")


def signs_of(exchange: Exchange) -> tuple[str, ...] | None:
    """That of the tools, then those of the sentences. A guard records those of the request as it was written."""
    if exchange.route_signs is None and exchange.request is not None:
        exchange.route_signs = (_tools_sign(exchange.request), *_sentence_signs(exchange.request))
    return exchange.route_signs


def _tools_sign(request: JsonObject) -> str:
    """From the lengths of the names of the tools and their parameters. Descriptions may hold a date or a list."""
    shapes = []
    for tool in map(as_object, as_list(request.get("tools"))):
        parameters = as_object(as_object(tool.get("input_schema")).get("properties"))
        shapes.append([len(as_text(tool.get("name"))), *sorted(len(str(name)) for name in parameters)])
    return _sign(sorted(shapes))


def _sentence_signs(request: JsonObject) -> tuple[str, ...]:
    text = "\n".join(as_text(block.value.get("text")) for block in system_blocks(request))
    start, end = text[:_CHARACTERS_AT_EACH_END], text[-_CHARACTERS_AT_EACH_END:]
    is_cut = len(text) > _CHARACTERS_AT_EACH_END
    return tuple(dict.fromkeys(_signs_at_end(start, is_cut, False) + _signs_at_end(end, is_cut, True)[::-1]))


@lru_cache(512)
def _signs_at_end(text: str, is_cut: bool, backwards: bool) -> tuple[str, ...]:
    """Of the outermost few telling sentences or, if there are none, of any."""
    sentences = _SENTENCE_END.split(text)[:: -1 if backwards else 1]
    telling: list[list[str]] = []
    short: list[list[str]] = []
    for number, sentence in enumerate(sentences, 1):
        words = _plain_words(sentence)
        if is_cut and number == len(sentences):
            # Where the cut falls depends on the length of any name or id before it.
            if telling:
                break
            words = words[-_WORDS_OF_A_CUT_SENTENCE:] if backwards else words[:_WORDS_OF_A_CUT_SENTENCE]
        if sentence.strip():
            (telling if _is_telling(words) else short).append(words)
        if len(telling) == _SENTENCES_AT_EACH_END:
            break
    return tuple(_sign(list(map(_shape, words))) for words in telling or short[:_SENTENCES_AT_EACH_END])


def _plain_words(sentence: str) -> list[str]:
    words = (word.strip(_PUNCTUATION) for word in _WORD.findall(sentence))
    return [word for word in words if word and word == word.lower() and not _NOT_PLAIN.search(word)]


def _is_telling(words: list[str]) -> bool:
    if len(words) >= _TELLING_WORDS:
        return True
    return sum(len(word) // _CHARACTERS_A_WORD if _UNSPACED.match(word) else 1 for word in words) >= _TELLING_WORDS


def _shape(word: str) -> int | tuple[int, int]:
    """Many unrelated clauses have one length, so a byte of checksum goes with it."""
    return (len(word), crc32(word.encode(errors="replace")) & 0xFF) if _UNSPACED.match(word) else len(word)


def _sign(shapes: object) -> str:
    return f"{crc32(repr(shapes).encode()) & 0xFFFFFF:06x}"
