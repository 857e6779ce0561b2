"""HTTP Archives, as browsers, proxies and Polly.JS write them."""

from collections.abc import Iterator, Sequence

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.readers.formats.recorded import recorded_exchanges
from ctxpolicy.readers.records import json_records
from ctxpolicy.readers.source import Source
from ctxpolicy.wire.reading import Reading


def read(sources: Sequence[Source], reading: Reading) -> Iterator[Exchange]:
    for source in sources:
        yield from recorded_exchanges(source.name, json_records(source, reading, ("log.entries",)), reading)
