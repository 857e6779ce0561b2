"""The way through a JSON schema: its subschemas, and where its references lead."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from urllib.parse import unquote

from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, pointer, pointer_steps
from ctxpolicy.rules.subject import UNRESOLVED

COMBINERS = ("anyOf", "oneOf", "allOf")
DEFINITIONS = ("$defs", "definitions")
# The keywords that hold schemas: by name, in a list, or one alone.
NAMED = ("properties", *DEFINITIONS, "patternProperties", "dependentSchemas")
LISTED = (*COMBINERS, "prefixItems")
SINGLE = (
    *("items", "additionalProperties", "contains", "propertyNames", "not", "if", "then", "else"),
    *("unevaluatedItems", "unevaluatedProperties", "contentSchema"),
)


def children(node: JsonObject, path: str) -> Iterator[tuple[str, str, object]]:
    """The keyword, the place and the value of each schema directly inside this one."""
    for key, held in node.items():
        if key in NAMED:
            yield from ((key, path + pointer(key, name), child) for name, child in as_object(held).items())
        elif key in LISTED:
            yield from ((key, f"{path}/{key}/{index}", child) for index, child in enumerate(as_list(held)))
        elif key in SINGLE:
            yield key, f"{path}/{key}", held


def subschemas(schema: object, path: str, without: tuple[str, ...] = ()) -> Iterator[tuple[str, JsonObject]]:
    """The schema and all inside it, except under the keywords in `without`."""
    pending = [(path, schema)]
    for place, node in pending:
        if isinstance(node, dict):
            yield place, node
            pending += ((inner, child) for key, inner, child in children(node, place) if key not in without)


def referred_to(root: object, reference: str) -> object:
    """What a reference such as `#/$defs/Name` points at; None if nothing is there."""
    node = root
    for step in pointer_steps(unquote(reference[1:])):
        if isinstance(node, list):
            node = {str(index): item for index, item in enumerate(node)}
        if node is not UNRESOLVED:
            node = as_object(node).get(step)
    return node


def dangling_references(schema: object, path: str) -> list[str]:
    """The places of the references that point into the schema and find nothing."""
    nodes = list(subschemas(schema, path))
    # An inner `$id` starts a document of its own, from which the references below it are read.
    if any("$id" in node for _, node in nodes[1:]):
        return []
    references = ((place, as_text(node.get("$ref"))) for place, node in nodes)
    return [f"{place}/$ref" for place, to in references if to.startswith("#/") and referred_to(schema, to) is None]


def is_recursive(schema: object) -> bool:
    leads_to = {}
    for path, node in subschemas(schema, "#"):
        # To hold a definition is not to use it.
        held = [place for key, place, _ in children(node, path) if key not in DEFINITIONS]
        leads_to[path] = [*held, unquote(as_text(node.get("$ref")))]
    try:
        TopologicalSorter(leads_to).prepare()
    except CycleError:
        return True
    return False
