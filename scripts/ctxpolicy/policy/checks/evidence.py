"""Is the policy grounded: a verified target, a strategy that its settings carry out, and real sources?"""

import re

from ctxpolicy.core.findings import finding
from ctxpolicy.core.packet import packet_json, source_url
from ctxpolicy.policy.checks.case import Case, Results
from ctxpolicy.policy.stated import MISSING, value_at
from ctxpolicy.policy.strategy import ANSWERS, mechanisms_in_use, sources_needed, topics_touched
from ctxpolicy.policy.verdict import NamedGap

_CORE_FACTS = ("window", "max_output", "price")
_SDK = re.compile(r"(?P<name>.+?)(?:[ =@/]+v?(?P<major>[0-9]{1,9})(?:\.[\w.+-]+)?)?", re.DOTALL)


def target(case: Case) -> Results:
    version = case.policy["target"]["api_version"]
    if not case.model.known:
        yield NamedGap("model", "/target/model", f"the facts do not know {case.model.id}")
    elif unverified := [name for name in _CORE_FACTS if not case.model.is_verified(name)]:
        yield case.model_gap("/target/model", ", ".join(unverified))
    if not case.facts.platform(case.provider).known:
        yield NamedGap("provider", "/target/provider", f"the facts do not know the platform {case.provider}")
    if not case.facts.api_version(version, case.provider).known:
        yield NamedGap("api_version", "/target/api_version", f"the facts do not know API version {version}")
    if age := case.facts.staleness():
        yield finding("policy_facts_stale", "/target", age)


def sdk(case: Case) -> Results:
    known, given = packet_json("knowledge/sdks.json")["entries"], _SDK.fullmatch(case.policy["target"]["sdk"].lower())
    if not given or given["name"] not in known:
        yield NamedGap("sdk", "/target/sdk", f"the facts know only {', '.join(known)}")
    elif (newest := known[given["name"]].get("newest_major")) and int(given["major"] or 0) > newest:
        yield NamedGap("sdk", "/target/sdk", f"the facts know {given['name']} only up to version {newest}")


def strategy(case: Case) -> Results:
    in_use = mechanisms_in_use(case.policy)
    if not case.policy["strategy"]:
        message = "no pressure is named; use watch if none needs an answer"
        yield finding("policy_strategy_mismatch", "/strategy", message)
    for index, choice in enumerate(case.policy["strategy"]):
        pressure, mechanism, path = choice["pressure"], choice["mechanism"], f"/strategy/{index}/mechanism"
        if mechanism == "watch":
            continue
        if mechanism not in ANSWERS[pressure]:
            message = f"{mechanism} does not answer {pressure}; {' or '.join(ANSWERS[pressure])} does"
            yield finding("policy_strategy_mismatch", path, message)
        elif mechanism not in in_use:
            yield finding("policy_strategy_mismatch", path, f"{mechanism} is chosen, but no setting turns it on")


def boundary(case: Case) -> Results:
    routed = case.policy["boundary"]["routed_elsewhere"]
    if missing := [topic for topic in topics_touched(case.policy) if topic not in routed]:
        message = f"this traffic also involves {', '.join(missing)}, which a context policy does not govern"
        yield finding("policy_boundary_unstated", "/boundary/routed_elsewhere", message)


def sources(case: Case) -> Results:
    cited = case.policy["sources"]
    for index, source in enumerate(cited):
        if source_url(source) is None:
            yield finding("policy_source_unknown", f"/sources/{index}", f"{source} is not in the source map")
    if missing := [source for source in sources_needed(case.policy) if source not in cited]:
        yield finding("policy_source_missing", "/sources", f"the features in use rest on {', '.join(missing)}")


def declared(case: Case) -> Results:
    for index, assumption in enumerate(case.policy["assumptions"]):
        if value_at(case.policy, assumption["path"]) is MISSING:
            message = f"the policy has no value at {assumption['path']}"
            yield finding("policy_assumption_path", f"/assumptions/{index}/path", message)
    for index, gap in enumerate(case.policy["gaps"]):
        yield NamedGap(gap["name"], f"/gaps/{index}", gap["detail"])


CHECKS = (target, sdk, strategy, boundary, sources, declared)
