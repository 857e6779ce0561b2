"""Repairs to tools, and to whatever names them."""

import re
from collections import defaultdict

from ctxpolicy.core.findings import Changes, Edit, Finding, Fix
from ctxpolicy.core.jsonvalue import as_list, as_object, as_text, dig
from ctxpolicy.rules.fixes import removing, setting
from ctxpolicy.rules.repairs.site import Repairs, Site, field, marker_of, outline, parent, text_block
from ctxpolicy.rules.subject import quoted

_NOT_IN_NAME = re.compile(r"[^a-zA-Z0-9_-]")
_LONGEST_NAME = 128
_SCHEME = re.compile(r"^https?://")


def _places_by_name(site: Site) -> dict[str, list[str]]:
    """Every place that spells a tool's name, the definitions first."""
    paths = [f"{tool.path}/name" for tool in site.subject.tools]
    for block in site.nested:
        if block.type in ("tool_use", "tool_reference"):
            paths.append(f"{block.path}/{'name' if block.type == 'tool_use' else 'tool_name'}")
        elif dig(block.value, "tool", "type") == "tool_reference":
            paths.append(f"{block.path}/tool/name")
        found = as_list(dig(block.value, "content", "tool_references"))
        paths += (f"{block.path}/content/tool_references/{index}/tool_name" for index in range(len(found)))
    places = defaultdict(list)
    for path in (*paths, "/tool_choice/name"):
        places[as_text(site.at(path))].append(path)
    return dict(places)


def _respelled(name: str) -> str:
    return _NOT_IN_NAME.sub("_", name)


def _names_by_spelling(site: Site) -> dict[str, set[str]]:
    names = defaultdict(set)
    for name in site.once(_places_by_name):
        names[_respelled(name)].add(name)
    return dict(names)


def invalid_name(site: Site, found: Finding) -> Fix | None:
    name = as_text(site.at(found.path))
    clean, places = _respelled(name), site.once(_places_by_name).get(name)
    if not places or clean == name or not clean.strip("_") or len(clean) > _LONGEST_NAME:
        return None
    if len(site.once(_names_by_spelling)[clean]) > 1:
        return None
    edits = tuple(Edit("replace", path, clean) for path in places)
    return Fix(f"rename the tool {quoted(clean)}, which your code must then answer to", edits, Changes.TOOL_USE)


def repeated_tool(site: Site, found: Finding) -> Fix | None:
    """Only an exact copy can go. Which of two different tools is meant, the request does not say."""
    tool = as_object(site.at(found.path))
    places = site.once(_places_by_name).get(as_text(tool.get("name")))
    if not places or parent(places[0]) == found.path:
        return None
    unmarked = {"cache_control": None}
    is_copy = site.holder(places[0]) | unmarked == tool | unmarked
    return removing(found.path, Changes.PROMPT, "remove the second copy of the tool") if is_copy else None


def stale_reference(site: Site, found: Finding) -> Fix | None:
    reference, siblings = as_object(site.at(found.path)), as_list(site.at(parent(found.path)))
    if not siblings:
        return None
    if len(siblings) > 1 or field(parent(found.path)) != "content":
        return removing(found.path, Changes.PROMPT, "remove the reference to the tool that is gone")
    note = text_block(f"The tool {as_text(reference.get('tool_name'))} is no longer available.")
    marker = marker_of(reference)
    return setting(found.path, note | marker, "say in place of the reference that the tool is gone", Changes.PROMPT)


def domain_with_scheme(site: Site, found: Finding) -> Fix | None:
    domain = as_text(site.at(found.path))
    if not (field(parent(found.path)).endswith("_domains") and _SCHEME.match(domain)):
        return None
    return setting(found.path, _SCHEME.sub("", domain), "give the domain without its scheme", Changes.TOOL_USE)


def conflicting_flag(site: Site, found: Finding) -> Fix | None:
    if outline(found.path) in ("/tools/*/strict", "/tool_choice/disable_parallel_tool_use") and not found.fix:
        return removing(found.path, Changes.TOOL_USE)
    return None


def choice_without_tools(site: Site, found: Finding) -> Fix | None:
    if found.path != "/tool_choice" or found.fix or site.request.get("tools"):
        return None
    return removing(found.path, Changes.TOOL_USE)


def idle_container(site: Site, found: Finding) -> Fix | None:
    is_only_an_id = found.path == "/container" and isinstance(site.at(found.path), str)
    return removing(found.path, Changes.TOOL_USE) if is_only_an_id else None


def wrong_example(site: Site, found: Finding) -> Fix | None:
    is_example = outline(found.path) == "/tools/*/input_examples/*"
    return removing(found.path, Changes.PROMPT, "remove the example") if is_example else None


REPAIRS: Repairs = (
    ("tool_name_invalid", invalid_name),
    ("tool_name_repeated", repeated_tool),
    ("tool_reference_unresolved", stale_reference),
    ("tool_setting_invalid", domain_with_scheme),
    ("tool_setting_invalid", conflicting_flag),
    ("tool_choice_invalid", conflicting_flag),
    ("tool_choice_invalid", choice_without_tools),
    ("tool_missing", idle_container),
    ("tool_example_invalid", wrong_example),
)
