"""Repairs that need more of the request than a rule has at hand. Each is chosen by a finding's code and path.

The edits of a repair name places in the request as it stands; `repair.with_edits` sees to their order.
"""

from ctxpolicy.core.findings import Finding, Fix
from ctxpolicy.rules.repairs import history, markers, ported, schemas, server_history, tools, values
from ctxpolicy.rules.repairs.site import Repairer, Site
from ctxpolicy.rules.subject import Subject

_BY_CODE: dict[str, list[Repairer]] = {}
for _module in (markers, ported, history, server_history, tools, schemas, values):
    for _code, _repairer in _module.REPAIRS:
        _BY_CODE.setdefault(_code, []).append(_repairer)


def with_repairs(subject: Subject, findings: list[Finding]) -> list[Finding]:
    """A repair from here takes the place of the rule's own. Whichever stands, it loses no marker."""
    site = Site(subject)
    offered = [_offer(site, found) for found in findings]
    # By identity, so that findings which share a repair still do.
    distinct = {id(fix): fix for fix in offered if fix}
    final = {
        key: markers.keeping_markers(site, fix)
        for key, fix in distinct.items()
        if not history.removes_the_question(site, fix)
    }
    return [found._replace(fix=final.get(id(fix))) for found, fix in zip(findings, offered, strict=True)]


def _offer(site: Site, found: Finding) -> Fix | None:
    offers = (repairer(site, found) for repairer in _BY_CODE.get(found.code, ()))
    return next(filter(None, offers), found.fix)
