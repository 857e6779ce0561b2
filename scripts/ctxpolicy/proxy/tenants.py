"""An engine for each credential, so that nothing learned or held for one is used for another."""

from dataclasses import dataclass, field
from functools import partial
from itertools import count

from ctxpolicy.core.exchange import ContentKeys
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.recent import Recent
from ctxpolicy.live.flights import Flights, checking
from ctxpolicy.live.setup import Setup
from ctxpolicy.proxy.metrics import Metrics
from ctxpolicy.proxy.settings import MAX_CREDENTIALS
from ctxpolicy.wire.parsing import NOT_AN_OBJECT, TOO_DEEP, Unreadable, cause_of
from ctxpolicy.wire.recall import RecallingDecoder

_RECALLED_BYTES = 8 * 2**20


@dataclass(slots=True)
class Tenant:
    flights: Flights
    decoder: RecallingDecoder = field(default_factory=partial(RecallingDecoder, _RECALLED_BYTES))

    def parse(self, body: bytes) -> tuple[JsonObject, ContentKeys | None]:
        """Only what is new in it is decoded. For the event loop's thread alone. Raises `Unreadable`."""
        try:
            text = body.decode().strip(" \t\n\r")
            request, end, is_too_deep = self.decoder.decode(text, 0)
        except (ValueError, RecursionError) as error:
            raise Unreadable(cause_of(error)) from error
        if is_too_deep or end != len(text) or not isinstance(request, dict):
            raise Unreadable(TOO_DEEP if is_too_deep else NOT_AN_OBJECT)
        return request, self.decoder.keys


class Tenants:
    """Past the limit, the credential that has been idle longest starts afresh."""

    def __init__(self, setup: Setup, metrics: Metrics) -> None:
        self._setup, self._metrics, self._numbers = setup, metrics, count(1)
        self.checking = partial(checking, setup.terms, setup.mode)
        self._open: Recent[str, Tenant] = Recent(MAX_CREDENTIALS, on_forgotten=_stop)

    def of(self, identity: str) -> Tenant:
        if (tenant := self._open.renew(identity)) is None:
            self._open.put(identity, tenant := Tenant(self._setup.new_flights()))
            tenant.flights.on_finished = partial(self._metrics.add, next(self._numbers))
        return tenant

    def close(self) -> None:
        for tenant in self._open.values():
            _stop(tenant)


def _stop(tenant: Tenant) -> None:
    tenant.flights.keep_alives.close()
