"""Hypothesis strategies for JSON that is wrong in any way."""

from copy import deepcopy

from hypothesis import strategies as st

_WORDS = st.sampled_from(
    ["", " ", "text", "type", "user", "assistant", "system", "tool_use", "content", "1h", "enabled"]
)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 10**6) | st.floats(-2, 2) | _WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_WORDS, inner, max_size=3),
    max_leaves=6,
)


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


@st.composite
def damaged(draw, document):
    """The document with one of its values replaced or removed."""
    copy = deepcopy(document)
    holder, key = draw(st.sampled_from(list(_places(copy))))
    if draw(st.integers(0, 4)):
        holder[key] = draw(json_values)
    else:
        del holder[key]
    return copy
