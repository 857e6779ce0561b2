"""What the user's requirements are checked against in a whole log: the features in use, and the names of its tools."""

from contextlib import suppress

from ctxpolicy.core.exchange import MODEL_CALLS, Exchange
from ctxpolicy.core.jsonvalue import as_list, as_text, dig
from ctxpolicy.facts import Facts
from ctxpolicy.policy.schema import MAX_ITEMS
from ctxpolicy.policy.shape import Retention
from ctxpolicy.prompt.fingerprint import tools_named
from ctxpolicy.prompt.hash_key import default_key_file, read_key
from ctxpolicy.prompt.parts import Digests
from ctxpolicy.request.blocks import prompt_blocks
from ctxpolicy.request.features import feature_named, features_of


class Survey:
    """It looks only for what `retention` asks about."""

    def __init__(self, retention: Retention, facts: Facts) -> None:
        self._facts = facts
        self.features: set[str] = set()
        # The protected tools that no request has shown so far.
        self.unseen_tools = list(retention["tools"])
        self._protected = tuple(retention["tools"])
        self._wants_features = retention["zero_data_retention"]
        self._saw_tools = self._has_hidden_tools = False
        self._digests: Digests | None = None
        if self.unseen_tools:
            # A trace has only hashes of names. They can be compared if it was recorded under this user's key.
            with suppress(OSError, ValueError, RuntimeError):
                self._digests = Digests(read_key(default_key_file()))

    @property
    def seen_tools(self) -> list[str]:
        return [name for name in self._protected if name not in self.unseen_tools]

    @property
    def shows_every_tool(self) -> bool:
        return self._saw_tools and not self._has_hidden_tools

    def add(self, exchange: Exchange) -> None:
        if exchange.endpoint not in MODEL_CALLS:
            return
        if self._wants_features and len(self.features) < MAX_ITEMS:
            self._note_features(exchange)
        if self.unseen_tools:
            self._note_tools(exchange)

    def _note_features(self, exchange: Exchange) -> None:
        stored = as_list(dig(exchange.fingerprint, "features"))
        names = stored or [feature.name for feature in features_of(exchange.params, exchange.endpoint)]
        self.features.update(filter(None, map(as_text, names)))
        self.features.add(f"platform:{exchange.provider}")
        if exchange.model:
            # The facts' own id, since an ARN would name the user's account.
            self.features.add(feature_named("model", self._facts.model_of(exchange).id, "").name)

    def _note_tools(self, exchange: Exchange) -> None:
        tools = as_list(exchange.params.get("tools"))
        if exchange.request is not None:
            named = (
                block for block in prompt_blocks(exchange.request) if block.layer == "tools" or "tool_use" in block.type
            )
            seen: set[str] | None = {as_text(block.value.get("name")) for block in named}
        else:
            seen = tools_named(exchange.fingerprint, self.unseen_tools, self._digests)
        self.unseen_tools = [name for name in self.unseen_tools if name not in (seen or ())]
        self._saw_tools |= bool(tools)
        # A toolset's members have names that the request does not list.
        has_toolset = any("toolset" in as_text(dig(tool, "type")) for tool in tools)
        may_have_tools = bool(tools) or not exchange.params
        self._has_hidden_tools |= has_toolset or exchange.is_rebuilt or (seen is None and may_have_tools)
